package frame

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"

	"gomr/conf"
)

// AppendText appends a value as Java's toString shows it. Text, and a string
// inside a Typed value, keep their bytes even where those are not UTF-8. A
// Packed string with no line end is itself, and any other Packed value is JSON.
func AppendText(dst []byte, t conf.Type, value []byte) ([]byte, error) {
	switch t {
	case conf.Text:
		return append(dst, value...), nil
	case conf.Typed:
		return appendTypedText(dst, value)
	case conf.Packed:
		return appendPackedText(dst, value)
	case conf.Bytes:
		for i := range value {
			if i > 0 {
				dst = append(dst, ' ')
			}
			dst = hex.AppendEncode(dst, value[i:i+1])
		}
		return dst, nil
	}
	if err := checkSize(t, value); err != nil {
		return dst, err
	}
	switch n := Bits(value); t {
	case conf.Null:
		return append(dst, "(null)"...), nil
	case conf.Bool:
		return strconv.AppendBool(dst, n != 0), nil
	case conf.Float:
		return appendJavaFloat(dst, float64(math.Float32frombits(uint32(n))), 32), nil
	case conf.Double:
		return appendJavaFloat(dst, math.Float64frombits(uint64(n)), 64), nil
	default:
		return strconv.AppendInt(dst, n, 10), nil
	}
}

// FixedSize returns how many bytes every value of a type has, if they all agree.
func FixedSize(t conf.Type) (size int, fixed bool) {
	switch t {
	case conf.Null:
		return 0, true
	case conf.Bool, conf.Byte:
		return 1, true
	case conf.Int, conf.VInt, conf.Float:
		return 4, true
	case conf.Long, conf.VLong, conf.Double:
		return 8, true
	default:
		return 0, false
	}
}

func checkSize(t conf.Type, value []byte) error {
	if size, _ := FixedSize(t); len(value) != size {
		return fmt.Errorf("a value of type %v has %d bytes, not %d", t, len(value), size)
	}
	return nil
}

// Bits reads a value of a fixed size as a signed big-endian integer.
func Bits(value []byte) int64 {
	if len(value) == 0 {
		return 0
	}
	n := int64(int8(value[0]))
	for _, c := range value[1:] {
		n = n<<8 | int64(c)
	}
	return n
}

// CanonicalBits is [Bits], but gives 1 for any true Bool and, as Java does,
// one pattern for every NaN.
func CanonicalBits(t conf.Type, value []byte) int64 {
	n := Bits(value)
	switch {
	case t == conf.Bool && n != 0:
		return 1
	case t == conf.Float && math.IsNaN(float64(math.Float32frombits(uint32(n)))):
		return 0x7fc00000
	case t == conf.Double && math.IsNaN(math.Float64frombits(uint64(n))):
		return 0x7ff8000000000000
	}
	return n
}

// Ordinal maps a value of a fixed size to a signed integer of that size which
// sorts as Java sorts the value: -0.0 before 0.0, and NaN last.
func Ordinal(t conf.Type, value []byte) int64 {
	n := CanonicalBits(t, value)
	switch {
	case t == conf.Float && n < 0:
		return n ^ math.MaxInt32
	case t == conf.Double && n < 0:
		return n ^ math.MaxInt64
	}
	return n
}

// CompareUTF16 orders UTF-8 texts as Java orders strings. Bytes that are not
// UTF-8 have a place in the order too, so only equal texts tie.
func CompareUTF16(a, b []byte) int {
	// UTF-16 differs from byte order only in that U+E000 to U+FFFF, which
	// start with these two bytes, come after the characters beyond them.
	weight := func(c byte) int {
		if c == 0xee || c == 0xef {
			return int(c) + 0x100
		}
		return int(c)
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(weight(a[i]), weight(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}

// AppendJavaDouble appends f as Java's Double.toString is specified: the fewest
// digits that identify it, with an exponent below 0.001 and from 10,000,000 up.
func AppendJavaDouble(dst []byte, f float64) []byte { return appendJavaFloat(dst, f, 64) }

func appendJavaFloat(dst []byte, f float64, bitSize int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0, 1e-3 <= size && size < 1e7:
		dst = strconv.AppendFloat(dst, f, 'f', -1, bitSize)
		if f == math.Trunc(f) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	var room [32]byte
	text := strconv.AppendFloat(room[:0], f, 'E', -1, bitSize)
	if bytes.IndexByte(text, '.') < 0 {
		// The second digit is not always 0: the least double is 4.9E-324.
		text = strconv.AppendFloat(room[:0], f, 'E', 1, bitSize)
	}
	sign := bytes.IndexByte(text, 'E') + 1
	dst = append(dst, text[:sign]...)
	if text[sign] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimPrefix(text[sign+1:], []byte("0"))...)
}
