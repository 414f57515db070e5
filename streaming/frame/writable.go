package frame

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"gomr/conf"
)

// AppendWritable appends a value in Hadoop's serialised form.
func AppendWritable(dst []byte, t conf.Type, value []byte) []byte {
	switch t {
	case conf.Text:
		return append(AppendVLong(dst, int64(len(value))), value...)
	case conf.Bytes, conf.Typed:
		return appendSized(dst, value)
	case conf.VInt, conf.VLong:
		return AppendVLong(dst, Bits(value))
	default:
		return append(dst, value...)
	}
}

// ParseWritable appends the value whose serialised form is all of stored.
func ParseWritable(dst []byte, t conf.Type, stored []byte) ([]byte, error) {
	switch t {
	case conf.Text:
		length, size, err := ParseVLong(stored)
		if err != nil {
			return dst, err
		}
		return appendContent(dst, t, length, stored[size:])
	case conf.Bytes, conf.Typed:
		if len(stored) < lengthSize {
			return dst, fmt.Errorf("a value of type %v ends inside its length", t)
		}
		return appendContent(dst, t, readLength(stored), stored[lengthSize:])
	case conf.VInt, conf.VLong:
		return appendWidened(dst, t, stored)
	default:
		if err := checkSize(t, stored); err != nil {
			return dst, err
		}
		return append(dst, stored...), nil
	}
}

func appendContent(dst []byte, t conf.Type, declared int64, content []byte) ([]byte, error) {
	if declared != int64(len(content)) {
		return dst, fmt.Errorf("a value of type %v declares %d bytes, but has %d", t, declared, len(content))
	}
	return append(dst, content...), nil
}

// appendWidened appends a stored VInt or VLong at its full size.
func appendWidened(dst []byte, t conf.Type, stored []byte) ([]byte, error) {
	n, size, err := ParseVLong(stored)
	switch {
	case err != nil:
		return dst, err
	case size != len(stored):
		return dst, fmt.Errorf("a value of type %v has %d bytes, not %d", t, len(stored), size)
	case t == conf.VLong:
		return binary.BigEndian.AppendUint64(dst, uint64(n)), nil
	case n != int64(int32(n)):
		return dst, fmt.Errorf("%d does not fit in a value of type %v", n, t)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(n)), nil
}

// A variable-length integer is its own first byte from vlongPositive up.
// Otherwise the first byte lies as far below one of these marks as there are
// big-endian bytes to follow, which for a negative number hold its complement.
const (
	vlongPositive = -112
	vlongNegative = -120
)

// AppendVLong appends n as Hadoop's variable-length integer.
func AppendVLong(dst []byte, n int64) []byte {
	if vlongPositive <= n && n <= 127 {
		return append(dst, byte(n))
	}
	mark := vlongPositive
	if n < 0 {
		mark, n = vlongNegative, ^n
	}
	size := (bits.Len64(uint64(n)) + 7) / 8
	dst = append(dst, byte(mark-size))
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

// ParseVLong reads Hadoop's variable-length integer from the front of b, and
// returns how many bytes it takes. It fails only if b is too short.
func ParseVLong(b []byte) (n int64, size int, err error) {
	if len(b) == 0 {
		return 0, 0, errors.New("a variable-length integer is missing")
	}
	first := int(int8(b[0]))
	if first >= vlongPositive {
		return int64(first), 1, nil
	}
	mark, complement := vlongPositive, int64(0)
	if first < vlongNegative {
		mark, complement = vlongNegative, -1
	}
	size = 1 + mark - first
	if len(b) < size {
		return 0, 0, errors.New("a variable-length integer is cut short")
	}
	for _, c := range b[1:size] {
		n = n<<8 | int64(c)
	}
	return n ^ complement, size, nil
}
