package builtin

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"slices"
)

const (
	pageBits = 20
	pageSize = 1 << pageBits

	// A slot is 0, or holds a place in its low placeBits and, above them, part
	// of the item's hash, which spares most looks at items that are not equal.
	placeBits  = 44
	placeMask  = 1<<placeBits - 1
	firstSlots = 8
)

// place locates an entry: its page's number above pageBits, its offset below.
type place uint64

// itemSet holds distinct items in the order of their arrival, each with a note
// of a fixed size. It takes a fraction of the memory of a map of strings, holds
// no pointer for each item, and serves group after group without allocating.
type itemSet struct {
	// pages hold entries: a uvarint length, the item, its note. A page is
	// closed once it reaches pageSize, so growth never copies more than that.
	pages    [][]byte
	slots    []uint64 // a hash table with linear probing
	seed     maphash.Seed
	noteSize int
	count    int
	cursor   place
}

// reset empties the set.
func (s *itemSet) reset(noteSize int) {
	if s.pages == nil {
		s.pages, s.seed = make([][]byte, 1), maphash.MakeSeed()
	}
	clear(s.pages[1:])
	s.pages = append(s.pages[:0], s.pages[0][:0])
	s.noteSize, s.count, s.cursor = noteSize, 0, 0
	s.index(firstSlots)
}

// add returns an item's note, which is zeros if the item is new. It is valid
// until the next call.
func (s *itemSet) add(item []byte) (note []byte) {
	if s.count >= len(s.slots)/4*3 {
		s.index(2 * len(s.slots))
	}
	slot, tag := s.find(item)
	if *slot == 0 {
		*slot = tag | uint64(s.store(item))
		s.count++
	}
	_, note, _ = s.entry(place(*slot & placeMask))
	return note
}

// find returns an item's slot, or the free one where it belongs, and its part
// of the hash, which is never 0.
func (s *itemSet) find(item []byte) (slot *uint64, tag uint64) {
	hash := maphash.Bytes(s.seed, item)
	tag = hash&^placeMask | 1<<placeBits
	for i := hash; ; i++ {
		slot = &s.slots[i&uint64(len(s.slots)-1)]
		if *slot == 0 {
			return slot, tag
		}
		if *slot&^placeMask == tag {
			if other, _, _ := s.entry(place(*slot & placeMask)); bytes.Equal(item, other) {
				return slot, tag
			}
		}
	}
}

// index builds the table anew, with a power of two of slots.
func (s *itemSet) index(size int) {
	s.slots = slices.Grow(s.slots[:0], size)[:size]
	clear(s.slots)
	var at place
	for range s.count {
		item, _, next := s.entry(at)
		slot, tag := s.find(item)
		*slot, at = tag|uint64(at), next
	}
}

func (s *itemSet) store(item []byte) place {
	if len(s.pages[len(s.pages)-1]) >= pageSize {
		// The slack lets the entry that closes the page fit, as a rule.
		s.pages = append(s.pages, make([]byte, 0, pageSize+pageSize/64))
	}
	last := len(s.pages) - 1
	at := place(last)<<pageBits | place(len(s.pages[last]))
	page := append(binary.AppendUvarint(s.pages[last], uint64(len(item))), item...)
	s.pages[last] = append(page, make([]byte, s.noteSize)...)
	return at
}

// entry returns what is at a place, and the place after it.
func (s *itemSet) entry(at place) (item, note []byte, next place) {
	number, offset := at>>pageBits, int(at%pageSize)
	page := s.pages[number]
	length, size := binary.Uvarint(page[offset:])
	itemEnd := offset + size + int(length)
	end := itemEnd + s.noteSize
	return page[offset+size : itemEnd], page[itemEnd:end], number<<pageBits + place(min(end, pageSize))
}

// current returns the first item of a set that is not empty, or the one that
// advance has moved on to.
func (s *itemSet) current() (item, note []byte) {
	item, note, _ = s.entry(s.cursor)
	return item, note
}

// advance moves on to the next item, and reports whether there is one.
func (s *itemSet) advance() bool {
	_, _, s.cursor = s.entry(s.cursor)
	number := int(s.cursor >> pageBits)
	return number < len(s.pages) && int(s.cursor%pageSize) < len(s.pages[number])
}
