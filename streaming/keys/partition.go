package keys

import (
	"math"
	"unicode/utf16"
	"unicode/utf8"

	"gomr/conf"
	"gomr/streaming/frame"
)

// Partitioner sends each key to the reducer that Hadoop would, or if the shuffle
// has Fields, each of a [Selector]'s keys to that of its group or its number. It
// is not safe for concurrent use.
type Partitioner struct {
	reducers uint32
	keyType  conf.Type
	byFields bool
	specs    []conf.KeyField
	fields   fields
	shown    []byte
	selected bool // keys are a Selector's, and not bare
	layout   layout
}

// NewPartitioner returns a shuffle's partitioner.
func NewPartitioner(s conf.Shuffle, reducers int) *Partitioner {
	if s.Fields != nil {
		l := layoutOf(s)
		return &Partitioner{reducers: uint32(reducers), keyType: conf.Text, selected: !l.bare, layout: l}
	}
	return &Partitioner{
		reducers: uint32(reducers),
		keyType:  s.KeyType,
		byFields: s.Partitioner == conf.HashFields,
		specs:    s.PartitionBy,
		fields:   newFields(s.FieldSeparator, s.PartitionBy),
	}
}

// Of returns a key's reducer, counted from 0.
func (p *Partitioner) Of(key []byte) int {
	if p.reducers <= 1 {
		return 0
	}
	return p.pick(key) // Apart, so that the test above is inlined.
}

func (p *Partitioner) pick(key []byte) int {
	var h uint32
	switch {
	case p.selected:
		h = p.hashSelected(key)
	case p.byFields:
		h = p.hashFields(key)
	case p.keyType == conf.Text, p.keyType == conf.Bytes, p.keyType == conf.Typed:
		h = hashBytes(1, key)
	case p.keyType == conf.Bool:
		h = 1 - uint32(frame.CanonicalBits(conf.Bool, key))
	default:
		h = uint32(frame.CanonicalBits(p.keyType, key))
	}
	return int(h & math.MaxInt32 % p.reducers)
}

// hashFields hashes the selected parts of a key as it prints.
func (p *Partitioner) hashFields(key []byte) (h uint32) {
	if p.keyType != conf.Text {
		p.shown = appendShown(p.shown[:0], p.keyType, key)
		key = p.shown
	}
	if len(p.specs) == 0 {
		return hashUTF16(key)
	}
	p.fields.split(key)
	for i := range p.specs {
		start, end, _ := p.fields.span(&p.specs[i], len(key))
		h = hashBytes(h, key[start:end])
	}
	return h
}

// hashBytes goes on with h = 31*h + b over signed bytes. It takes four at a
// step, since each step has to wait for the one before.
func hashBytes(h uint32, b []byte) uint32 {
	signed := func(c byte) uint32 { return uint32(int8(c)) }
	for ; len(b) >= 4; b = b[4:] {
		h = 31*31*31*31*h + (31*31*31*signed(b[0]) + 31*31*signed(b[1]) + 31*signed(b[2]) + signed(b[3]))
	}
	for _, c := range b {
		h = 31*h + signed(c)
	}
	return h
}

// hashUTF16 is the hashCode of the Java string that text decodes to.
func hashUTF16(text []byte) (h uint32) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		// Java has one U+FFFD for all the bytes of a character that is cut short.
		for r == utf8.RuneError && size < len(text) && !utf8.FullRune(text[:size+1]) {
			size++
		}
		if utf16.RuneLen(r) == 2 {
			high, low := utf16.EncodeRune(r)
			h, r = 31*h+uint32(high), low
		}
		h = 31*h + uint32(r)
		text = text[size:]
	}
	return h
}
