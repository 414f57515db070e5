package keys

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"gomr/streaming/frame/packed"
)

// valueRanker makes the terms of msgpack values.
type valueRanker struct {
	digits  []byte
	entries []span // of the maps that are open
}

// appendTerm appends the term of the value at the front of data, which lies
// inside depth others, and returns what follows that value.
func (r *valueRanker) appendTerm(dst, data []byte, depth int) (_, rest []byte, err error) {
	h, content, rest, err := packed.Next(data)
	if err != nil {
		return dst, nil, err
	}
	switch h.Kind {
	case packed.String:
		dst = appendString(dst, content)
	case packed.Nil:
		dst = append(dst, tagNil)
	case packed.Bool:
		dst = append(dst, tagFalse+byte(h.N))
	case packed.Binary:
		dst = appendText(append(dst, tagBinary), content)
	case packed.Ext:
		dst = appendExt(dst, content)
	case packed.Array, packed.Map:
		if depth == packed.MaxDepth {
			return dst, nil, packed.TooDeep()
		}
		if h.Kind == packed.Map {
			return r.appendMap(dst, rest, h.N, depth+1)
		}
		dst, rest, err = r.appendTerms(append(dst, tagArray), rest, h.N, depth+1)
		dst = append(dst, tagEnd)
	default:
		dst = r.appendNumber(dst, h)
	}
	return dst, rest, err
}

func (r *valueRanker) appendTerms(dst, data []byte, n uint64, depth int) (_, rest []byte, err error) {
	for ; n > 0 && err == nil; n-- {
		dst, data, err = r.appendTerm(dst, data, depth)
	}
	return dst, data, err
}

func (r *valueRanker) appendMap(dst, data []byte, n uint64, depth int) (_, rest []byte, err error) {
	dst = append(dst, tagMap)
	start, outer := len(dst), len(r.entries)
	for ; n > 0 && err == nil; n-- {
		from := len(dst)
		dst, data, err = r.appendTerms(dst, data, 2, depth)
		r.entries = append(r.entries, span{from, len(dst)})
	}
	entries, end := r.entries[outer:], len(dst)
	compare := func(a, b span) int { return bytes.Compare(dst[a.start:a.end], dst[b.start:b.end]) }
	if !slices.IsSortedFunc(entries, compare) {
		slices.SortFunc(entries, compare)
		for _, entry := range entries {
			dst = append(dst, dst[entry.start:entry.end]...)
		}
		dst = append(dst[:start], dst[end:]...)
	}
	r.entries = r.entries[:outer]
	return append(dst, tagEnd), data, err
}

// appendExt ranks a timestamp by its moment, whichever width it has.
func appendExt(dst, content []byte) []byte {
	seconds, nanoseconds, ok := packed.Time(content)
	if !ok {
		return appendText(append(dst, tagExt), content)
	}
	dst = binary.BigEndian.AppendUint64(append(dst, tagTime), uint64(seconds)^(1<<63))
	return binary.BigEndian.AppendUint32(dst, nanoseconds)
}

func (r *valueRanker) appendNumber(dst []byte, h packed.Head) []byte {
	var d decimal
	switch {
	case d.parse(r.numberText(h)) == nil:
		return d.appendTerm(dst)
	case math.IsNaN(h.Float()):
		return append(dst, tagNaN)
	default:
		return append(dst, numberTag(h.Float() < 0, scaleInfinite))
	}
}

// numberText returns a number in decimal, valid until the next call, and
// nothing for any other value.
//
// A float's shortest digits lie nearer to it than to any other float, so they
// keep its place among all numbers but the integers that no float equals.
// Where there are such, it gets its exact digits.
func (r *valueRanker) numberText(h packed.Head) []byte {
	r.digits = r.digits[:0]
	switch h.Kind {
	case packed.Uint:
		r.digits = strconv.AppendUint(r.digits, h.N, 10)
	case packed.Int:
		r.digits = strconv.AppendInt(r.digits, int64(h.N), 10)
	case packed.Float32, packed.Float64:
		if f := h.Float(); 1<<53 <= math.Abs(f) && math.Abs(f) <= 1<<64 {
			r.digits = strconv.AppendFloat(r.digits, f, 'f', 0, 64)
		} else {
			r.digits = strconv.AppendFloat(r.digits, f, 'e', -1, 64)
		}
	default:
	}
	return r.digits
}
