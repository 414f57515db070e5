package frame

import (
	"bytes"
	"math/bits"
	"slices"

	"gomr/conf"
)

// lineScanner reads lines that end in LF or CRLF.
type lineScanner struct {
	separator string
	keyFields int  // 0 if the line is all key and the value is Null
	exact     bool // the line, with any CR, is all value and the key is Null
	limit     int

	searched int  // so many bytes at the front hold no LF
	short    bool // the last batch's lines were short
}

func (s *lineScanner) scan(b *Batch, data []byte, final bool) (int, error) {
	b.KeyType, b.ValueType = conf.Text, conf.Text
	if s.exact {
		b.KeyType = conf.Null
	} else if s.keyFields == 0 {
		b.ValueType = conf.Null
	}
	if bytes.IndexByte(data[s.searched:], '\n') < 0 {
		return s.scanUnended(b, data, final)
	}
	s.searched = 0

	var used int
	if s.exact {
		used = s.scanExact(b, data)
	} else {
		used = s.scanPairs(b, data)
	}
	s.short = used < shortLine*len(b.Pairs)

	if used > s.limit {
		tooLong := func(p Pair) bool { return int(p.ValueEnd-p.KeyStart) > s.limit }
		if i := slices.IndexFunc(b.Pairs, tooLong); i >= 0 {
			used, b.Pairs = int(b.Pairs[i].KeyStart), b.Pairs[:i]
			return used, &RecordLimitError{s.limit}
		}
	}
	return used, nil
}

// scanPairs adds lines as keys and values.
func (s *lineScanner) scanPairs(b *Batch, data []byte) int {
	used, regular := 0, true
	if s.short && s.keyFields == 1 && len(s.separator) == 1 {
		b.Pairs, used, regular = scanBlocks(b.Pairs, data, s.separator[0])
	}
	used, restRegular := s.scanLines(b, data, used)
	if regular && restRegular {
		b.LineSeparator = s.separator
	}
	return used
}

// scanExact adds lines as values.
func (s *lineScanner) scanExact(b *Batch, data []byte) int {
	pairs, start := b.Pairs, 0
	if s.short {
		pairs, start = scanExactBlocks(pairs, data)
	}
	for len(pairs) < batchRecords {
		length := bytes.IndexByte(data[start:], '\n')
		if length < 0 {
			break
		}
		pairs = append(pairs, Pair{uint32(start), uint32(start), uint32(start), uint32(start + length)})
		start += length + 1
	}
	b.Pairs, b.Framed = pairs, true
	return start
}

// scanUnended deals with data that holds no LF.
func (s *lineScanner) scanUnended(b *Batch, data []byte, final bool) (int, error) {
	longest := s.limit
	if !final {
		longest++ // The last byte may prove to be the CR of a CRLF.
	}
	if len(data) > longest {
		return 0, &RecordLimitError{s.limit}
	}
	if !final {
		s.searched = len(data)
		return 0, nil
	}
	var keyEnd, valueStart int
	if !s.exact {
		keyEnd, valueStart = s.cut(data)
	}
	b.Pairs = append(b.Pairs, Pair{0, uint32(keyEnd), uint32(valueStart), uint32(len(data))})
	return len(data), nil
}

// scanLines adds the lines from data[start] on, one by one. They are regular
// if each has its separator and a plain LF.
func (s *lineScanner) scanLines(b *Batch, data []byte, start int) (used int, regular bool) {
	pairs := b.Pairs
	regular = true
	for len(pairs) < batchRecords {
		length := bytes.IndexByte(data[start:], '\n')
		if length < 0 {
			break
		}
		line := data[start : start+length]
		if length > 0 && line[length-1] == '\r' {
			line, regular = line[:length-1], false
		}
		keyEnd, valueStart := s.cut(line)
		if keyEnd == valueStart {
			regular = false
		}
		pairs = append(pairs, Pair{uint32(start), uint32(start + keyEnd), uint32(start + valueStart), uint32(start + len(line))})
		start += length + 1
	}
	b.Pairs = pairs
	return start, regular
}

// cut finds the separator that ends a line's key. With none, both results are
// the line's length.
func (s *lineScanner) cut(line []byte) (keyEnd, valueStart int) {
	keyEnd, valueStart = len(line), len(line)
	for from, fields := 0, s.keyFields; fields > 0; fields-- {
		var i int
		if len(s.separator) == 1 {
			i = bytes.IndexByte(line[from:], s.separator[0])
		} else {
			i = bytes.Index(line[from:], []byte(s.separator))
		}
		if i < 0 {
			return len(line), len(line)
		}
		keyEnd = from + i
		valueStart = keyEnd + len(s.separator)
		from = valueStart
	}
	return keyEnd, valueStart
}

// scanBlocks does as scanLines for keys that end at the first of a one-byte
// separator, and leaves it the last few lines. It marks the LFs and separators
// of a block at once, so no branch depends on the length of a key or a line.
func scanBlocks(pairs []Pair, data []byte, separator byte) (_ []Pair, used int, regular bool) {
	var (
		start  int // of the current line
		cut    int // its first separator, or the block's end while there is none
		faults int // negative once a line is irregular
		marked [32]marks
	)
	for base := 0; base+blockSize <= len(data) && len(pairs)+blockSize <= batchRecords; base += blockSize {
		at := uint(base) / blockSize % uint(len(marked))
		if at == 0 {
			markBlocks(marked[:min(len(marked), (len(data)-base)/blockSize)], data[base:], separator)
		}
		ends, cuts := marked[at].ends, marked[at].cuts
		if cut == base {
			cut += bits.TrailingZeros64(cuts)
		}
		for ; ends != 0; ends &= ends - 1 {
			end := base + bits.TrailingZeros64(ends)
			next := end + 1
			if end > start && data[end-1] == '\r' {
				end, faults = end-1, -1
			}
			faults |= end - 1 - cut
			pairs = append(pairs, Pair{uint32(start), uint32(min(cut, end)), uint32(min(cut+1, end)), uint32(end)})
			cuts &^= ends ^ (ends - 1)
			start, cut = next, base+bits.TrailingZeros64(cuts)
		}
	}
	return pairs, start, faults >= 0
}

// scanExactBlocks is [scanBlocks] for lines that are all value.
func scanExactBlocks(pairs []Pair, data []byte) (_ []Pair, used int) {
	var (
		start  uint32 // of the current line
		marked [32]marks
	)
	for base := 0; base+blockSize <= len(data) && len(pairs)+blockSize <= batchRecords; base += blockSize {
		at := uint(base) / blockSize % uint(len(marked))
		if at == 0 {
			markBlocks(marked[:min(len(marked), (len(data)-base)/blockSize)], data[base:], '\n')
		}
		for ends := marked[at].ends; ends != 0; ends &= ends - 1 {
			end := uint32(base + bits.TrailingZeros64(ends))
			pairs = append(pairs, Pair{start, start, start, end})
			start = end + 1
		}
	}
	return pairs, int(start)
}
