package keys

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"gomr/conf"
)

// Show returns a group, which may have been cut short, as the user wrote its
// fields. A msgpack value other than a string looks much like JSON.
func Show(s conf.Shuffle, group []byte) string {
	l := layoutOf(s)
	if l.bare {
		return showBare(group)
	}
	p := termPrinter{rest: group}
	for i := 0; i < l.groupTerms && len(p.rest) > 0; i++ {
		if i > 0 {
			p.text = append(p.text, cmp.Or(s.Fields.Separator, " ")...)
		}
		p.term(false)
	}
	return string(p.text)
}

// showBare tells a line's field from a msgpack value by its start, since a tag
// is no UTF-8.
func showBare(group []byte) string {
	if r, size := utf8.DecodeRune(group); r != utf8.RuneError || size != 1 {
		return string(group)
	}
	tag := group[0]
	if tag == tagString {
		return string(group[1:])
	}
	isTag := tagNil <= tag && tag <= tagNaN || tagBinary <= tag && tag <= tagTime
	size := skipTerms(group, 1)
	whole := size == len(group)-1 && group[size] == spread(group[:size])
	if cut := size == len(group) && size >= quotedSize; !isTag || !whole && !cut {
		return string(group)
	}
	p := termPrinter{rest: group}
	p.term(false)
	return string(p.text)
}

// termPrinter moves terms from the front of rest to the end of text.
type termPrinter struct {
	text, rest []byte
}

func (p *termPrinter) take(size int) []byte {
	taken := p.rest[:min(size, len(p.rest))]
	p.rest = p.rest[len(taken):]
	return taken
}

func (p *termPrinter) takeText() []byte { return appendUnescaped(nil, p.take(textSize(p.rest))) }

func (p *termPrinter) term(nested bool) {
	switch tag := p.take(1)[0]; tag {
	case tagNil:
		p.text = append(p.text, "null"...)
	case tagFalse, tagTrue:
		p.text = strconv.AppendBool(p.text, tag == tagTrue)
	case tagString:
		if text := p.takeText(); nested {
			p.text = strconv.AppendQuote(p.text, string(text))
		} else {
			p.text = append(p.text, text...)
		}
	case tagBinary:
		p.text = fmt.Appendf(p.text, "bin(%q)", p.takeText())
	case tagExt:
		p.text = fmt.Appendf(p.text, "ext(%x)", p.takeText())
	case tagTime:
		if body := p.take(timeSize); len(body) == timeSize {
			seconds, nanoseconds := binary.BigEndian.Uint64(body)^(1<<63), binary.BigEndian.Uint32(body[8:])
			p.text = time.Unix(int64(seconds), int64(nanoseconds)).UTC().AppendFormat(p.text, time.RFC3339Nano)
		}
	case tagArray:
		p.items('[', ",,", ']')
	case tagMap:
		p.items('{', ",:", '}')
	default:
		p.number(tag)
	}
}

// items puts between[0] before the third, fifth and so on, and between[1] before the others.
func (p *termPrinter) items(opening byte, between string, closing byte) {
	p.text = append(p.text, opening)
	for i := 0; len(p.rest) > 0; i++ {
		if p.rest[0] == tagEnd {
			p.text, p.rest = append(p.text, closing), p.rest[1:]
			return
		}
		if i > 0 {
			p.text = append(p.text, between[i%2])
		}
		p.term(true)
	}
}

func (p *termPrinter) number(tag byte) {
	var sign byte
	if tag < tagZero {
		p.text, sign = append(p.text, '-'), 0xff
	}
	point, start, end := locateDigits(tag, p.rest)
	var digits []byte
	for _, pair := range p.take(end)[start:] {
		digits = fmt.Appendf(digits, "%02d", (pair^sign)/2)
	}
	zeros := func(n int64) []byte { return bytes.Repeat([]byte{'0'}, int(n)) }
	switch digits = trimTrailingZeros(digits); {
	case tag == tagZero:
		p.text = append(p.text, '0')
	case tag == tagNaN:
		p.text = append(p.text, "NaN"...)
	case tag == tagZero+scaleInfinite, tag == tagZero-scaleInfinite:
		p.text = append(p.text, "Infinity"...)
	case len(digits) == 0: // cut short
	case point < lowestPoint, point > highestPoint:
		mantissa := bytes.TrimSuffix(fmt.Appendf(nil, "%c.%s", digits[0], digits[1:]), []byte{'.'})
		p.text = fmt.Appendf(p.text, "%se%d", mantissa, point-1)
	case point <= 0:
		p.text = fmt.Appendf(p.text, "0.%s%s", zeros(-point), digits)
	case point < int64(len(digits)):
		p.text = fmt.Appendf(p.text, "%s.%s", digits[:point], digits[point:])
	default:
		p.text = append(append(p.text, digits...), zeros(point-int64(len(digits)))...)
	}
}
