package packed

import (
	"encoding/binary"
	"math"
	"unicode/utf8"
)

// AppendNil appends nil.
func AppendNil(dst []byte) []byte { return append(dst, codeNil) }

// AppendBool appends a boolean.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, codeFalse+1)
	}
	return append(dst, codeFalse)
}

// AppendInt appends an integer in its shortest form.
func AppendInt(dst []byte, n int64) []byte {
	switch {
	case -32 <= n && n <= math.MaxInt8:
		return append(dst, byte(n))
	case 0 < n && n <= math.MaxUint32:
		return appendUnsigned(dst, codeUint8, uint32(n))
	case 0 < n:
		return binary.BigEndian.AppendUint64(append(dst, codeUint8+3), uint64(n))
	case math.MinInt8 <= n:
		return append(dst, codeInt8, byte(n))
	case math.MinInt16 <= n:
		return binary.BigEndian.AppendUint16(append(dst, codeInt8+1), uint16(n))
	case math.MinInt32 <= n:
		return binary.BigEndian.AppendUint32(append(dst, codeInt8+2), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(dst, codeInt8+3), uint64(n))
	}
}

// AppendFloat appends a float, given as its four or eight big-endian bytes.
func AppendFloat(dst, bits []byte) []byte {
	if len(bits) == 4 {
		return append(append(dst, codeFloat32), bits...)
	}
	return append(append(dst, codeFloat64), bits...)
}

// AppendText appends a String or, since unpackers refuse one that is not
// UTF-8, a Binary.
func AppendText(dst, text []byte) []byte {
	switch {
	case !utf8.Valid(text):
		return AppendBinary(dst, text)
	case len(text) < codeNil-codeFixString:
		return append(append(dst, codeFixString+byte(len(text))), text...)
	default:
		return append(appendUnsigned(dst, codeString8, uint32(len(text))), text...)
	}
}

// AppendBinary appends a Binary.
func AppendBinary(dst, content []byte) []byte {
	return append(appendUnsigned(dst, codeBinary8, uint32(len(content))), content...)
}

// appendUnsigned appends n in one byte after code, or in two or four after the
// codes that follow it.
func appendUnsigned(dst []byte, code byte, n uint32) []byte {
	switch {
	case n <= math.MaxUint8:
		return append(dst, code, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, code+1), uint16(n))
	default:
		return binary.BigEndian.AppendUint32(append(dst, code+2), n)
	}
}
