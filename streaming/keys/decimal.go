package keys

import (
	"encoding/binary"
	"errors"
	"math"
)

// A number other than zero is ±0.DIGITS times ten to the power of its point.
// Its term is the tag, the point unless the tag's scale gives it, and the digits
// in pairs. All but the tag is inverted if the number is negative.
const (
	lowestPoint, highestPoint = -4, 20 // of those that have a scale of their own

	scaleTiny     = 1
	scaleHuge     = scaleTiny + 1 + highestPoint - lowestPoint + 1
	scaleInfinite = scaleHuge + 1

	maxExponentDigits = 18
)

var (
	errNotNumber = errors.New("is not a number")
	errExponent  = errors.New("has an exponent of more than 18 digits")
)

// decimal is a number as its significant digits. They are in two parts, as the
// text has them on either side of its decimal point, and zero has none.
type decimal struct {
	negative    bool
	first, rest []byte
	point       int64
}

// parse reads [+-]digits[.digits][e[+-]digits], where one side of the point may
// be empty. Blanks may surround it, and a CR may follow.
func (d *decimal) parse(text []byte) error {
	text = trimCR(text)
	d.negative, text = cutSign(text[skipBlanks(text, 0):])
	whole := leadingDigits(text)
	text = text[len(whole):]
	var fraction []byte
	if len(text) > 0 && text[0] == '.' {
		fraction = leadingDigits(text[1:])
		text = text[1+len(fraction):]
	}
	if len(whole)+len(fraction) == 0 {
		return errNotNumber
	}
	d.point = 0
	if skipBlanks(text, 0) < len(text) {
		var err error
		if d.point, err = parseExponent(text); err != nil {
			return err
		}
	}

	whole = trimLeadingZeros(whole)
	if len(whole) == 0 {
		whole = trimLeadingZeros(fraction)
		d.point -= int64(len(fraction))
		fraction = nil
	}
	d.point += int64(len(whole))
	if d.first, d.rest = whole, trimTrailingZeros(fraction); len(d.rest) == 0 {
		d.first = trimTrailingZeros(whole)
	}
	return nil
}

// parseExponent reads all that follows a number's digits.
func parseExponent(text []byte) (int64, error) {
	if text[0] != 'e' && text[0] != 'E' {
		return 0, errNotNumber
	}
	negative, text := cutSign(text[1:])
	digits := leadingDigits(text)
	if len(digits) == 0 || skipBlanks(text, len(digits)) < len(text) {
		return 0, errNotNumber
	}
	if digits = trimLeadingZeros(digits); len(digits) > maxExponentDigits {
		return 0, errExponent
	}
	if negative {
		return -valueOf(digits), nil
	}
	return valueOf(digits), nil
}

func valueOf(digits []byte) (n int64) {
	for _, c := range digits {
		n = 10*n + int64(c-'0')
	}
	return n
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

// index returns the number if it is whole, and from 0 to below limit.
func (d *decimal) index(limit int) (n int64, ok bool) {
	const maxDigits = 10
	digits := int64(len(d.first) + len(d.rest))
	if digits == 0 {
		return 0, true
	}
	if d.negative || d.point < digits || d.point > maxDigits {
		return 0, false
	}
	n = valueOf(d.first)*int64(math.Pow10(len(d.rest))) + valueOf(d.rest)
	n *= int64(math.Pow10(int(d.point - digits)))
	return n, n < int64(limit)
}

func (d *decimal) appendTerm(dst []byte) []byte {
	if len(d.first) == 0 {
		return append(dst, tagZero)
	}
	scale := byte(min(max(d.point-lowestPoint+scaleTiny+1, scaleTiny), scaleHuge))
	dst = append(dst, numberTag(d.negative, scale))
	from := len(dst)
	switch scale {
	case scaleTiny:
		dst = appendCount(dst, uint64(-d.point))
		invert(dst[from:])
	case scaleHuge:
		dst = appendCount(dst, uint64(d.point))
	}
	dst = appendDigits(dst, d.first, d.rest)
	if d.negative {
		invert(dst[from:])
	}
	return dst
}

func numberTag(negative bool, scale byte) byte {
	if negative {
		return tagZero - scale
	}
	return tagZero + scale
}

// locateDigits reads what follows a tag, which may have been cut short. It
// returns the number's point, and where its digits start and end: at 0 if the
// tag has none.
func locateDigits(tag byte, body []byte) (point int64, start, end int) {
	scale, sign := int(tag)-tagZero, byte(0)
	if scale < 0 {
		scale, sign = -scale, 0xff
	}
	switch {
	case scale == 0, scale > scaleHuge:
		return 0, 0, 0
	case scale == scaleTiny:
		point, start = readCount(body, ^sign)
		point = -point
	case scale == scaleHuge:
		point, start = readCount(body, sign)
	default:
		point = int64(scale - scaleTiny - 1 + lowestPoint)
	}
	for end = start; end < len(body); {
		if end++; (body[end-1]^sign)%2 == 0 {
			break
		}
	}
	return point, start, end
}

// readCount undoes [appendCount], given the mask by which its bytes were inverted.
func readCount(body []byte, mask byte) (n int64, size int) {
	switch {
	case len(body) > 0 && body[0]^mask < math.MaxUint8:
		return int64(body[0] ^ mask), 1
	case len(body) > 8:
		return int64(binary.BigEndian.Uint64(body[1:])) ^ int64(int8(mask)), 9
	default:
		return 0, len(body)
	}
}
