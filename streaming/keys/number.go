package keys

import "encoding/binary"

// A positive number's rank is the count of its whole digits, then its digits
// in pairs. A negative one's is its magnitude's, inverted, which puts it
// between rankMissing and numberZero.
const (
	// numberZero starts zero and text that is no number. One more byte follows.
	numberZero = 0x80
	// numberSmall plus the count of whole digits starts a positive number...
	numberSmall = 0x81
	// ...unless that reaches numberLarge, which four bytes of count follow.
	numberLarge = 0xfe
)

// appendNumber appends the rank of the -?digits[.digits] with which text
// starts. Equal values get equal ranks however they are spelled.
//
// Other text lies around zero, in the order of the signed byte lead, with zero
// itself at '0'. As in Hadoop, lead is the key's byte where text starts, which
// for an empty field is the separator.
func appendNumber(dst, text []byte, lead byte) []byte {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	whole, fraction := significantDigits(text)
	if len(whole)+len(fraction) == 0 {
		if isDigit(lead) || lead == '-' || lead == '.' {
			lead = '0'
		}
		return append(dst, numberZero, lead^0x80)
	}

	from := len(dst)
	if len(whole) < numberLarge-numberSmall {
		dst = append(dst, byte(numberSmall+len(whole)))
	} else {
		dst = binary.BigEndian.AppendUint32(append(dst, numberLarge), uint32(len(whole)))
	}
	dst = appendDigits(dst, whole, fraction)
	if negative {
		invert(dst[from:])
	}
	return dst
}

// significantDigits returns the digits before the point without leading zeros,
// and those after it without trailing zeros.
func significantDigits(text []byte) (whole, fraction []byte) {
	text = trimLeadingZeros(text)
	whole = leadingDigits(text)
	if len(whole) < len(text) && text[len(whole)] == '.' {
		fraction = trimTrailingZeros(leadingDigits(text[len(whole)+1:]))
	}
	return whole, fraction
}

func trimLeadingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}

func trimTrailingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}

func leadingDigits(text []byte) []byte {
	for i, c := range text {
		if !isDigit(c) {
			return text[:i]
		}
	}
	return text
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// appendDigits appends the digits of first and then rest, at least one, in pairs.
func appendDigits(dst, first, rest []byte) []byte {
	dst = appendPairs(dst, first)
	if len(first)%2 == 1 && len(rest) > 0 {
		dst[len(dst)-1] += 2 * (rest[0] - '0')
		rest = rest[1:]
	}
	dst = appendPairs(dst, rest)
	dst[len(dst)-1]-- // The even byte ends the number, and sorts before any longer one.
	return dst
}

// appendPairs appends 2n+1 for each pair of digits n, filling the last with a zero.
func appendPairs(dst, digits []byte) []byte {
	for ; len(digits) >= 2; digits = digits[2:] {
		dst = append(dst, 20*(digits[0]-'0')+2*(digits[1]-'0')+1)
	}
	if len(digits) == 1 {
		dst = append(dst, 20*(digits[0]-'0')+1)
	}
	return dst
}
