package frame

import (
	"encoding/binary"
	"fmt"

	"gomr/conf"
)

// The type codes of typedbytes.
const (
	codeBytes  = 0
	codeByte   = 1
	codeBool   = 2
	codeInt    = 3
	codeLong   = 4
	codeFloat  = 5
	codeDouble = 6
	codeString = 7
	codeVector = 8
	codeList   = 9
	codeMap    = 10

	// Codes in this range are an application's own, and are laid out as bytes.
	// The first is what Hadoop gives a Writable that has no code.
	codeFirstCustom = 50
	codeLastCustom  = 200

	codeListEnd = 255
)

const (
	// maxDepth is how deeply vectors, lists and maps may nest.
	maxDepth = 256
	// smallestTyped is the size of a byte, a boolean or an empty list.
	smallestTyped = 2
	// untilListEnd is the number of items in a list.
	untilListEnd = -1
)

func tooDeep() error { return fmt.Errorf("values nest deeper than the limit of %d levels", maxDepth) }

// headSize returns how many bytes a value with the given code takes, leaving
// aside its items and whatever its length covers; 0 if no value starts so.
func headSize(code byte) int {
	switch code {
	case codeList:
		return 1
	case codeByte, codeBool:
		return 1 + 1
	case codeBytes, codeString, codeVector, codeMap, codeInt, codeFloat:
		return 1 + 4
	case codeLong, codeDouble:
		return 1 + 8
	}
	if isCustom(code) {
		return 1 + lengthSize
	}
	return 0
}

func isCustom(code byte) bool { return codeFirstCustom <= code && code <= codeLastCustom }

// appendTyped appends one key or value in typedbytes.
func appendTyped(dst []byte, t conf.Type, value []byte) []byte {
	switch t {
	case conf.Text:
		return appendSized(append(dst, codeString), value)
	case conf.Bytes, conf.Packed:
		return appendSized(append(dst, codeBytes), value)
	case conf.Null:
		const class = "org.apache.hadoop.io.NullWritable"
		dst = binary.BigEndian.AppendUint32(append(dst, codeFirstCustom), uint32(lengthSize+len(class)))
		return appendSized(dst, []byte(class))
	case conf.Bool:
		dst = append(dst, codeBool)
	case conf.Byte:
		dst = append(dst, codeByte)
	case conf.Int, conf.VInt:
		dst = append(dst, codeInt)
	case conf.Long, conf.VLong:
		dst = append(dst, codeLong)
	case conf.Float:
		dst = append(dst, codeFloat)
	case conf.Double:
		dst = append(dst, codeDouble)
	case conf.Typed:
	}
	return append(dst, value...)
}

// typedScanner reads typedbytes. It keeps its place in an incomplete record,
// so each byte is looked at once however the reads fall.
type typedScanner struct {
	limit int

	at     int     // where the next type code is, from the record's start; maybe not yet read
	keyEnd int     // 0 until the key is complete
	end    int     // 0 until the value is
	open   []int64 // the items to come in each unfinished vector, list or map
}

func (s *typedScanner) scan(b *Batch, data []byte, final bool) (used int, err error) {
	b.KeyType, b.ValueType = conf.Typed, conf.Typed
	for used < len(data) && len(b.Pairs) < batchRecords {
		record := data[used:]
		needed, err := s.advance(record)
		switch {
		case err != nil:
			return used, badStream("typedbytes", data, used+s.at, err)
		case needed <= len(record):
			middle := uint32(used + s.keyEnd)
			b.Pairs = append(b.Pairs, Pair{uint32(used), middle, middle, uint32(used + s.end)})
			used += s.end
			s.at, s.keyEnd, s.end = 0, 0, 0
		case final:
			return used, badStream("typedbytes", data, used, cutRecord(len(record), needed))
		default:
			return used, nil
		}
	}
	return used, nil
}

// advance goes on through a record, and returns its size or, if that is more
// than is present, the least that it can be. A fault is at record[s.at].
func (s *typedScanner) advance(record []byte) (needed int, err error) {
	for s.end == 0 {
		if s.at >= len(record) {
			return s.at + 1, nil
		}
		code := record[s.at]
		size := headSize(code)
		if code == codeListEnd && len(s.open) > 0 && s.open[len(s.open)-1] == untilListEnd {
			size = 1
		}
		switch {
		case size == 0:
			return 0, fmt.Errorf("no value has the type code %d", code)
		case s.at+size > s.limit:
			return 0, &RecordLimitError{s.limit}
		case s.at+size > len(record):
			return s.at + size, nil
		}
		if err := s.step(record[s.at : s.at+size]); err != nil {
			return 0, err
		}
	}
	return s.end, nil
}

// step passes over the head of a value, and the bytes that its length covers.
func (s *typedScanner) step(head []byte) error {
	var length, items, content int64
	switch code := head[0]; {
	case code == codeBytes, code == codeString, isCustom(code):
		length = readLength(head[1:])
		content = length
	case code == codeVector:
		length = readLength(head[1:])
		items = length
	case code == codeMap:
		length = readLength(head[1:])
		items = 2 * length
	case code == codeList:
		items = untilListEnd
	case code == codeListEnd:
		s.open = s.open[:len(s.open)-1]
	}
	if length < 0 || content+smallestTyped*items > int64(s.limit-s.at-len(head)) {
		return badLength(length, s.limit)
	}
	if codeVector <= head[0] && head[0] <= codeMap && len(s.open) == maxDepth {
		return tooDeep()
	}
	s.at += len(head) + int(content)
	if items != 0 {
		s.open = append(s.open, items)
	} else {
		s.complete()
	}
	return nil
}

// complete notes that a value ends at s.at, with all whose last item it is.
func (s *typedScanner) complete() {
	for len(s.open) > 0 {
		items := &s.open[len(s.open)-1]
		if *items == untilListEnd {
			return
		}
		if *items--; *items > 0 {
			return
		}
		s.open = s.open[:len(s.open)-1]
	}
	if s.keyEnd == 0 {
		s.keyEnd = s.at
	} else {
		s.end = s.at
	}
}
