package frame

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"gomr/conf"
	"gomr/streaming/frame/packed"
)

const msgpackName = "msgpack"

// SkipMsgpack returns the size of the [key, value] record at the front of data,
// or 0 if data ends first. An error is a [BadStreamError] whose Offset counts
// from the start of data.
func SkipMsgpack(data []byte, limit int) (size int, err error) {
	if _, end := shortRecord(data, 0, limit); end > 0 {
		return end, nil
	}
	s := msgpackScanner{limit: limit}
	size, err = s.advance(data)
	if err != nil {
		return 0, s.fault(data, 0, err)
	}
	if size > len(data) {
		return 0, nil
	}
	return size, nil
}

// msgpackScanner reads [key, value] arrays. It keeps its place in an incomplete
// record, so each byte is looked at once however the reads fall.
type msgpackScanner struct {
	limit int

	// These count from the record's start, and are 0 until they are known.
	keyStart, keyEnd, end int
	at                    int     // where the next head is; maybe not yet read
	open                  []int64 // the items to come in each unfinished array or map
}

func (s *msgpackScanner) scan(b *Batch, data []byte, final bool) (used int, err error) {
	b.KeyType, b.ValueType, b.Framed = conf.Packed, conf.Packed, true
	for {
		if s.at == 0 {
			b.Pairs, used = scanShortRecords(b.Pairs, data, used, s.limit)
		}
		if used == len(data) || len(b.Pairs) == batchRecords {
			return used, nil
		}
		record := data[used:]
		needed, err := s.advance(record)
		switch {
		case err != nil && s.at == 0 && !final && isUnfinishedText(record):
			return used, nil // The message is to show all of a stray line.
		case err != nil:
			return used, s.fault(data, used, err)
		case needed <= len(record):
			middle := uint32(used + s.keyEnd)
			b.Pairs = append(b.Pairs, Pair{uint32(used + s.keyStart), middle, middle, uint32(used + s.end)})
			used += s.end
			s.keyStart, s.keyEnd, s.end, s.at = 0, 0, 0, 0
		case final:
			return used, badStream(msgpackName, data, used, cutRecord(len(record), needed))
		default:
			return used, nil
		}
	}
}

// scanShortRecords adds records from data[used] on, for as long as they are short.
func scanShortRecords(pairs []Pair, data []byte, used, limit int) ([]Pair, int) {
	for len(pairs) < batchRecords {
		keyEnd, end := shortRecord(data, used, limit)
		if end == 0 {
			break
		}
		pairs = append(pairs, Pair{uint32(used + 1), uint32(keyEnd), uint32(keyEnd), uint32(end)})
		used = end
	}
	return pairs, used
}

// shortRecord locates the usual record, a whole one of two short scalars, at
// data[start]. For anything else it returns zeros.
func shortRecord(data []byte, start, limit int) (keyEnd, end int) {
	if start+2 >= len(data) || data[start] != packed.PairCode {
		return 0, 0
	}
	key := packed.ShortSize(data[start+1], data[start+2])
	if keyEnd = start + 1 + key; key == 0 || keyEnd+1 >= len(data) {
		return 0, 0
	}
	value := packed.ShortSize(data[keyEnd], data[keyEnd+1])
	if end = keyEnd + value; value == 0 || end > len(data) || key+value > limit {
		return 0, 0
	}
	return keyEnd, end
}

// advance goes on through a record, and returns its size or, if that is more
// than is present, the least that it can be. A fault is at record[s.at].
func (s *msgpackScanner) advance(record []byte) (needed int, err error) {
	for s.end == 0 {
		if s.at >= len(record) {
			return s.at + 1, nil
		}
		h := packed.ReadHead(record[s.at:])
		switch {
		case s.at == 0 && h.Kind != packed.Array:
			err = notRecord(h)
		case s.at+h.Size > len(record):
			return s.at + h.Size, nil
		case s.at > 0:
			err = s.step(h)
		case h.N == 2:
			s.keyStart, s.at = h.Size, h.Size
		default:
			err = notRecord(h)
		}
		if err != nil {
			return 0, err
		}
	}
	return s.end, nil
}

// step passes over the head of a value, and its content.
func (s *msgpackScanner) step(h packed.Head) error {
	room := int64(s.limit - (s.at + h.Size - s.keyStart))
	content, items := h.Content(), h.Items()
	switch {
	case h.Kind == packed.Invalid:
		return packed.ErrCode
	case room < 0:
		return &RecordLimitError{s.limit}
	case content+items > room:
		return badLength(int64(h.N), s.limit)
	case len(s.open) == packed.MaxDepth && (h.Kind == packed.Array || h.Kind == packed.Map):
		return packed.TooDeep()
	}
	s.at += h.Size + int(content)
	if items > 0 {
		s.open = append(s.open, items)
		return nil
	}
	for last := len(s.open) - 1; last >= 0; last-- {
		if s.open[last]--; s.open[last] > 0 {
			return nil
		}
		s.open = s.open[:last]
	}
	if s.keyEnd == 0 {
		s.keyEnd = s.at
	} else {
		s.end = s.at
	}
	return nil
}

// notRecord says what stands where a record should start.
func notRecord(h packed.Head) error {
	var found string
	switch h.Kind {
	case packed.Array:
		found = fmt.Sprintf("an array of %d", h.N)
	case packed.Map:
		found = "a map"
	case packed.String:
		found = "a bare string"
	default:
		return errors.New("it is not a [key, value] array; " + printAdvice)
	}
	return fmt.Errorf("it is %s, not a [key, value] array; pack each record as one array of two", found)
}

const printAdvice = "if a program printed it, have that print to stderr, since stdout is for records alone"

// fault returns the error for the record at data[start]. Text in place of a
// record is shown without the frames that follow it.
func (s *msgpackScanner) fault(data []byte, start int, err error) error {
	if text := leadingText(data[start:]); s.at == 0 && len(text) > 0 {
		data, err = data[:start+len(text)], errors.New("it is text, not a [key, value] array; "+printAdvice)
	}
	return badStream(msgpackName, data, start+s.at, err)
}

// leadingText returns the UTF-8 with which an excerpt of data starts. No frame
// starts with a character.
func leadingText(data []byte) []byte {
	end := 0
	for end < min(len(data), excerptSize) {
		r, size := utf8.DecodeRune(data[end:])
		if r == utf8.RuneError && size == 1 || r < '\a' {
			break
		}
		end += size
	}
	return data[:end]
}

// isUnfinishedText reports whether data is the start of a short line of text.
func isUnfinishedText(data []byte) bool {
	return len(data) < excerptSize && bytes.IndexByte(data, '\n') < 0 && !utf8.FullRune(data[len(leadingText(data)):])
}

// msgpackEncoder writes [key, value] arrays.
type msgpackEncoder struct {
	framer
	separator []byte
}

func (e *msgpackEncoder) Encode(b *Batch) (*Frames, error) {
	if b.Framed && b.ValueType == conf.Packed {
		return e.alias(b, 0, false), nil
	}
	data, ends := e.begin(b)
	keyless := b.KeyType == conf.Null && b.ValueType == conf.Text
	for i := range b.Pairs {
		data = append(data, packed.PairCode)
		if keyless {
			key, value := e.cut(b.Value(i))
			data = packed.AppendText(packed.AppendText(data, key), value)
		} else {
			data = appendPacked(appendPacked(data, b.KeyType, b.Key(i)), b.ValueType, b.Value(i))
		}
		ends[i] = uint32(len(data))
	}
	return e.finish(data, false)
}

// cut parts a line's first field from the rest. With no separator, blanks part fields.
func (e *msgpackEncoder) cut(line []byte) (key, value []byte) {
	if len(e.separator) > 0 {
		key, value, _ = bytes.Cut(line, e.separator)
		return key, value
	}
	const blanks = " \t"
	line = bytes.TrimLeft(line, blanks)
	if end := bytes.IndexAny(line, blanks); end >= 0 {
		return line[:end], bytes.TrimLeft(line[end:], blanks)
	}
	return line, nil
}

// appendPacked appends one key or value in msgpack.
func appendPacked(dst []byte, t conf.Type, value []byte) []byte {
	switch t {
	case conf.Packed:
		return append(dst, value...)
	case conf.Text:
		return packed.AppendText(dst, value)
	case conf.Bytes, conf.Typed:
		return packed.AppendBinary(dst, value)
	case conf.Null:
		return packed.AppendNil(dst)
	case conf.Bool:
		return packed.AppendBool(dst, Bits(value) != 0)
	case conf.Float, conf.Double:
		return packed.AppendFloat(dst, value)
	default:
		return packed.AppendInt(dst, Bits(value))
	}
}
