// Package packed reads and writes single msgpack values in place, with no
// allocation and no trust in the lengths that they declare.
package packed

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// MaxDepth is how deeply arrays and maps may nest in a key or a value.
const MaxDepth = 256

// The ways in which bytes fail to be a value.
var (
	ErrCut  = errors.New("the value is cut short")
	ErrCode = errors.New("no value starts with the byte 0xc1")
)

// TooDeep returns the error for nesting past [MaxDepth].
func TooDeep() error { return fmt.Errorf("values nest deeper than the limit of %d levels", MaxDepth) }

// Kind is what sort of value a [Head] starts.
type Kind uint8

// The kinds, each with what its head's N holds.
const (
	Invalid Kind = iota
	Nil
	Bool    // 0 or 1
	Uint    // the number
	Int     // the number as an int64, of either sign
	Float32 // the bits
	Float64 // the bits
	String  // the length
	Binary  // the length
	Array   // the number of elements
	Map     // the number of entries
	Ext     // the length, without the type byte that comes first
)

// Head is the start of a value: all but its content and its items.
type Head struct {
	Kind Kind
	// Size is how many bytes the head takes.
	Size int
	N    uint64
}

// The first bytes of values. Wider forms follow the one that is named.
const (
	codeFixMap    = 0x80
	codeFixArray  = 0x90
	codeFixString = 0xa0
	codeNil       = 0xc0
	codeFalse     = 0xc2
	codeBinary8   = 0xc4
	codeFloat32   = 0xca
	codeFloat64   = 0xcb
	codeUint8     = 0xcc
	codeInt8      = 0xd0
	codeString8   = 0xd9
	codeNegative  = 0xe0

	// PairCode is the usual head of an array of two.
	PairCode = codeFixArray + 2
)

// forms describes the codes from codeNil up to codeNegative: how many bytes
// hold N, or else N itself.
var forms = [codeNegative - codeNil]struct {
	kind     Kind
	width, n uint8
}{
	{Nil, 0, 0}, {Invalid, 0, 0}, {Bool, 0, 0}, {Bool, 0, 1},
	{Binary, 1, 0}, {Binary, 2, 0}, {Binary, 4, 0},
	{Ext, 1, 0}, {Ext, 2, 0}, {Ext, 4, 0},
	{Float32, 4, 0}, {Float64, 8, 0},
	{Uint, 1, 0}, {Uint, 2, 0}, {Uint, 4, 0}, {Uint, 8, 0},
	{Int, 1, 0}, {Int, 2, 0}, {Int, 4, 0}, {Int, 8, 0},
	{Ext, 0, 1}, {Ext, 0, 2}, {Ext, 0, 4}, {Ext, 0, 8}, {Ext, 0, 16},
	{String, 1, 0}, {String, 2, 0}, {String, 4, 0},
	{Array, 2, 0}, {Array, 4, 0},
	{Map, 2, 0}, {Map, 4, 0},
}

// ReadHead reads the head at the front of data. If data ends first, the Size
// is more than its length.
func ReadHead(data []byte) Head {
	if len(data) == 0 {
		return Head{Size: 1}
	}
	code := data[0]
	switch {
	case code < codeFixMap:
		return Head{Uint, 1, uint64(code)}
	case code < codeFixArray:
		return Head{Map, 1, uint64(code - codeFixMap)}
	case code < codeFixString:
		return Head{Array, 1, uint64(code - codeFixArray)}
	case code < codeNil:
		return Head{String, 1, uint64(code - codeFixString)}
	case code >= codeNegative:
		return Head{Int, 1, uint64(int8(code))}
	}
	form := forms[code-codeNil]
	h := Head{form.kind, 1 + int(form.width), uint64(form.n)}
	if h.Size > len(data) {
		return h
	}
	for _, c := range data[1:h.Size] {
		h.N = h.N<<8 | uint64(c)
	}
	if h.Kind == Int {
		unused := 64 - 8*form.width
		h.N = uint64(int64(h.N<<unused) >> unused)
	}
	return h
}

// Content returns how many bytes follow the head of a String, Binary or Ext.
func (h Head) Content() int64 {
	switch h.Kind {
	case String, Binary:
		return int64(h.N)
	case Ext:
		return int64(h.N) + 1
	default:
		return 0
	}
}

// Items returns how many values follow the head of an Array or a Map.
func (h Head) Items() int64 {
	switch h.Kind {
	case Array:
		return int64(h.N)
	case Map:
		return 2 * int64(h.N)
	default:
		return 0
	}
}

// Float returns the value of a Float32 or a Float64.
func (h Head) Float() float64 {
	if h.Kind == Float32 {
		return float64(math.Float32frombits(uint32(h.N)))
	}
	return math.Float64frombits(h.N)
}

// Next takes a head and its content from the front of data. Its items, if it
// has any, start rest.
func Next(data []byte) (h Head, content, rest []byte, err error) {
	h = ReadHead(data)
	switch end := int64(h.Size) + h.Content(); {
	case end+h.Items() > int64(len(data)):
		return h, nil, data, ErrCut
	case h.Kind == Invalid:
		return h, nil, data, ErrCode
	default:
		return h, data[h.Size:end], data[end:], nil
	}
}

// Cut takes one whole value from the front of data.
func Cut(data []byte) (value, rest []byte, err error) {
	rest = data
	for pending := int64(1); pending > 0; pending-- {
		var h Head
		if h, _, rest, err = Next(rest); err != nil {
			return nil, data, err
		}
		pending += h.Items()
	}
	return data[:len(data)-len(rest)], rest, nil
}

// ShortSize returns the size of the value that starts with these two bytes, if
// it is a scalar or has up to 255 bytes of content, and otherwise 0.
func ShortSize(code, next byte) int {
	if code == codeString8 || code == codeBinary8 {
		return 2 + int(next)
	}
	return int(fixedSizes[code])
}

// fixedSizes holds the size of each value that its code alone settles.
const fixedSizes = ones + ones + ones + ones + ones + ones + ones + ones + // small numbers
	zeros + zeros + // small maps and arrays
	"\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f\x10" + // short strings
	"\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f\x20" +
	"\x01\x00\x01\x01\x00\x00\x00\x00\x00\x00\x05\x09\x02\x03\x05\x09" + // as in forms
	"\x02\x03\x05\x09\x03\x04\x06\x0a\x12\x00\x00\x00\x00\x00\x00\x00" +
	ones + ones // small negative numbers

const (
	ones  = "\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01"
	zeros = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
)

// TimeType is the type byte of the Ext that is a timestamp.
const TimeType = 0xff

// Time reads an Ext's content as a timestamp, in any of its three widths.
func Time(content []byte) (seconds int64, nanoseconds uint32, ok bool) {
	if content[0] != TimeType {
		return 0, 0, false
	}
	switch body := content[1:]; len(body) {
	case 4:
		return int64(binary.BigEndian.Uint32(body)), 0, true
	case 8:
		both := binary.BigEndian.Uint64(body)
		return int64(both & (1<<34 - 1)), uint32(both >> 34), true
	case 12:
		return int64(binary.BigEndian.Uint64(body[4:])), binary.BigEndian.Uint32(body), true
	default:
		return 0, 0, false
	}
}

// ShortString returns the content of a whole value that is a String of up to 31 bytes.
func ShortString(value []byte) (content []byte, ok bool) {
	if len(value) == 0 || value[0]-codeFixString >= codeNil-codeFixString {
		return nil, false
	}
	return value[1:], true
}
