package keys

import (
	"bytes"
	"encoding/binary"
	"math"
)

// A term is one field's value as bytes that compare as the values do. Equal
// values have equal terms. No term is a prefix of another, so terms can be
// joined, and inverting one reverses its order. A line's field has the term of
// the msgpack string with the same bytes.
//
// A term starts with its tag. No tag but tagString can start a UTF-8 character,
// and that one cannot where UTF-8 follows it.
const (
	tagEnd = 0 // closes an array or a map

	tagNil   = 0x80
	tagFalse = 0x81
	tagTrue  = 0x82

	// A number's tag lies its scale above or below tagZero.
	tagZero = 0xa0
	tagNaN  = tagZero + scaleInfinite + 1

	// tagString is the one byte that Hadoop's hash passes over at the start of
	// a key: 31*1 - 30 is 1 again.
	tagString = 0xe2 // text
	tagBinary = 0xf5 // text
	tagArray  = 0xf6 // terms, tagEnd
	tagMap    = 0xf7 // pairs of terms in ascending order, tagEnd
	tagExt    = 0xf8 // text: the type and the data
	tagTime   = 0xf9 // timeSize bytes: biased seconds, then nanoseconds

	timeSize = 8 + 4
)

func appendString(dst, text []byte) []byte { return appendText(append(dst, tagString), text) }

// appendCount appends a number so that it sorts, in one byte if it is small.
func appendCount(dst []byte, n uint64) []byte {
	if n < math.MaxUint8 {
		return append(dst, byte(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, math.MaxUint8), n)
}

// skipTerms returns the size of the n terms with which key starts, or of key
// if it ends first.
func skipTerms(key []byte, n int) int {
	at := 0
	for depth := 0; n > 0 && at < len(key); {
		tag := key[at]
		switch at++; tag {
		case tagString, tagBinary, tagExt:
			at += textSize(key[at:])
		case tagArray, tagMap:
			depth++
		case tagEnd:
			depth--
		case tagTime:
			at += timeSize
		default:
			_, _, size := locateDigits(tag, key[at:])
			at += size
		}
		if depth == 0 {
			n--
		}
	}
	return min(at, len(key))
}

// textSize returns how many bytes at the front of rank [appendText] wrote.
func textSize(rank []byte) int {
	for at := 0; ; {
		i := bytes.IndexByte(rank[at:], textEnd)
		if i < 0 {
			return len(rank)
		}
		at += i + 1
		escapes := 0
		for escapes < at-1 && rank[at-2-escapes] == textEscape {
			escapes++
		}
		if escapes%2 == 0 {
			return at
		}
	}
}

// appendUnescaped undoes [appendText], whose result may have been cut short.
func appendUnescaped(dst, rank []byte) []byte {
	for i := 0; i < len(rank) && rank[i] != textEnd; i++ {
		if rank[i] == textEscape {
			if i++; i == len(rank) {
				break
			}
		}
		dst = append(dst, rank[i])
	}
	return dst
}
