package keys

import (
	"encoding/binary"

	"gomr/conf"
)

// layout is the form of a [Selector]'s keys. In general a key is the terms of
// its group, the source if there are both a group and an order, the terms of
// that order, and under NumberField the partition. No two records of one
// partition differ in that, so it leaves their order alone.
//
// A key that would be one group term alone is bare: it needs no end, and so no
// escapes. For a line it is the field's own bytes, for a msgpack string its tag
// and bytes, and for another value its term and [spread]. Those of lines and
// strings differ, so the keys of a join are never bare.
type layout struct {
	groupTerms int
	sorted     bool
	numbered   bool
	bare       bool
}

const partitionSize = 4

func layoutOf(s conf.Shuffle) layout {
	l := layout{groupTerms: len(s.Fields.GroupBy), sorted: len(s.Fields.SortBy) > 0, numbered: s.Partitioner == conf.NumberField}
	if s.Fields.WholeKey {
		l.groupTerms = 1
	}
	l.bare = l.groupTerms == 1 && l.allGroup() && len(s.Fields.Quoted) <= 1
	return l
}

func (l layout) allGroup() bool { return !l.sorted && !l.numbered }

func (l layout) group(key []byte) []byte {
	if l.allGroup() {
		return key
	}
	return key[:skipTerms(key, l.groupTerms)]
}

// GroupOf returns a function that gives the start of a [Selector]'s key that is
// its group, or nil if that is always the whole key.
func GroupOf(s conf.Shuffle) func(key []byte) []byte {
	if s.Fields == nil {
		return nil
	}
	if l := layoutOf(s); !l.allGroup() {
		return l.group
	}
	return nil
}

// hashSelected hashes a Selector's key. A group has the same hash in every
// layout, and one of a single field or string has Hadoop's.
func (p *Partitioner) hashSelected(key []byte) uint32 {
	switch {
	case p.layout.numbered:
		return binary.BigEndian.Uint32(key[len(key)-partitionSize:])
	case p.layout.groupTerms != 1:
		return mix(hashBytes(0, p.layout.group(key)))
	}
	term := p.layout.group(key)
	if term[0] != tagString {
		return hashBytes(hashBytes(1, term), []byte{spread(term)})
	}
	text := term[1 : len(term)-1]
	if needsEscapes(text) {
		p.shown = appendUnescaped(p.shown[:0], text)
		text = p.shown
	}
	return hashBytes(1, text)
}

// spread returns a byte that evens out Hadoop's hash of a term. Without
// it, for one, all numbers of a length would have hashes of one parity.
func spread(term []byte) byte { return byte(mix(hashBytes(1, term))) }

// mix makes the low bits of a hash depend on all of them.
func mix(h uint32) uint32 {
	const goldenRatio = 0x9e3779b97f4a7c15
	product := uint64(h) * goldenRatio
	return uint32((product ^ product>>32) * goldenRatio >> 32)
}
