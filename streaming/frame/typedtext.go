package frame

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"gomr/conf"
)

// appendTypedText shows one whole typedbytes value. The value may come from a
// file and not through a scanner, so nothing in it is trusted.
func appendTypedText(dst, value []byte) ([]byte, error) {
	p := typedPrinter{text: dst, rest: value}
	err := p.value(0)
	if err == nil && len(p.rest) > 0 {
		err = errors.New("more bytes follow the value")
	}
	if err != nil {
		return dst, badStream("typedbytes", value, len(value)-len(p.rest), err)
	}
	return p.text, nil
}

// typedPrinter moves values from the front of rest to the end of text.
type typedPrinter struct {
	text, rest []byte
}

// scalarType returns the type of the bytes behind a code of fixed size.
func scalarType(code byte) (conf.Type, bool) {
	if code < codeByte || code > codeDouble {
		return 0, false
	}
	return [...]conf.Type{conf.Byte, conf.Bool, conf.Int, conf.Long, conf.Float, conf.Double}[code-codeByte], true
}

func (p *typedPrinter) value(depth int) (err error) {
	if len(p.rest) == 0 || len(p.rest) < headSize(p.rest[0]) {
		return errors.New("the value is cut short")
	}
	code := p.rest[0]
	size := headSize(code)
	if size == 0 {
		return fmt.Errorf("no value has the type code %d", code)
	}
	head, body := p.rest[1:size], p.rest[size:]
	if t, ok := scalarType(code); ok {
		p.rest = body
		p.text, err = AppendText(p.text, t, head)
		return err
	}

	length := int64(untilListEnd)
	if code != codeList {
		if length = readLength(head); length < 0 || length > int64(len(body)) {
			return fmt.Errorf("it declares the length %d, but %d bytes follow", length, len(body))
		}
	}
	if codeVector <= code && code <= codeMap && depth == maxDepth {
		return tooDeep()
	}
	p.rest = body
	switch code {
	case codeVector, codeList:
		return p.sequence(length, depth+1)
	case codeMap:
		return p.mapping(length, depth+1)
	case codeString:
		p.text = append(p.text, body[:length]...)
	default:
		p.text = hex.AppendEncode(p.text, body[:length])
	}
	p.rest = body[length:]
	return nil
}

func (p *typedPrinter) sequence(items int64, depth int) error {
	p.text = append(p.text, '[')
	for i := int64(0); i != items; i++ {
		if items == untilListEnd && len(p.rest) > 0 && p.rest[0] == codeListEnd {
			p.rest = p.rest[1:]
			break
		}
		if i > 0 {
			p.text = append(p.text, ", "...)
		}
		if err := p.value(depth); err != nil {
			return err
		}
	}
	p.text = append(p.text, ']')
	return nil
}

// mapEntry is a map's encoded key, and where the printer's text has "key=value".
type mapEntry struct {
	key        []byte
	start, end int
}

// mapping shows a map as Java's TreeMap does: in order of key, and with the
// last value of a key that repeats.
func (p *typedPrinter) mapping(pairs int64, depth int) error {
	p.text = append(p.text, '{')
	entries, ordered := make([]mapEntry, 0, 8), true
	for i := range pairs {
		if i > 0 {
			p.text = append(p.text, ", "...)
		}
		entry := mapEntry{key: p.rest, start: len(p.text)}
		if err := p.value(depth); err != nil {
			return err
		}
		entry.key = entry.key[:len(entry.key)-len(p.rest)]
		p.text = append(p.text, '=')
		if err := p.value(depth); err != nil {
			return err
		}
		entry.end = len(p.text)
		ordered = ordered && (i == 0 || compareEntries(entries[i-1], entry) < 0)
		entries = append(entries, entry)
	}
	if !ordered {
		p.reorder(entries)
	}
	p.text = append(p.text, '}')
	return nil
}

// reorder rewrites the entries with which the text ends.
func (p *typedPrinter) reorder(entries []mapEntry) {
	start, end := entries[0].start, len(p.text)
	slices.SortFunc(entries, func(a, b mapEntry) int { return cmp.Or(compareEntries(a, b), a.start-b.start) })
	for i, entry := range entries {
		if i+1 == len(entries) || compareEntries(entry, entries[i+1]) != 0 {
			p.text = append(append(p.text, p.text[entry.start:entry.end]...), ", "...)
		}
	}
	p.text = append(p.text[:start], p.text[end:len(p.text)-len(", ")]...)
}

// compareEntries orders keys as Java does. Those that Java refuses to compare,
// containers and keys of different types, go by their encoding.
func compareEntries(x, y mapEntry) int {
	a, b := x.key, y.key
	if a[0] != b[0] {
		return cmp.Compare(a[0], b[0])
	}
	t, scalar := scalarType(a[0])
	switch code := a[0]; {
	case scalar:
		return cmp.Compare(Ordinal(t, a[1:]), Ordinal(t, b[1:]))
	case code == codeString:
		return CompareUTF16(a[1+lengthSize:], b[1+lengthSize:])
	case code == codeBytes, isCustom(code):
		return bytes.Compare(a[1+lengthSize:], b[1+lengthSize:])
	}
	return bytes.Compare(a, b)
}
