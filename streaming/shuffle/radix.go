package shuffle

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// entry stands for one sort key while it is sorted, so that most steps touch
// neither the key nor its record.
type entry struct {
	// word is seven bytes of the key from the current depth, padded with
	// zeros, and then how many bytes the key has from there, up to eight.
	word          uint64
	start, length uint32
}

const (
	wordBytes    = 7
	maxDigitBits = 11
	// At most so many entries are sorted by insertion: on their words, or on
	// their whole keys.
	fewWords = 24
	fewKeys  = 4
)

// radixSorter is a stable most-significant-digit radix sort.
type radixSorter struct {
	memory []byte  // holds the keys, and at least eight bytes after each
	spare  []entry // as many as are sorted
	counts [1 << maxDigitBits]uint32
}

func (s *radixSorter) key(e entry, depth int) []byte {
	return s.memory[int(e.start)+depth : e.start+e.length]
}

// sort orders entries whose keys agree in their first depth bytes.
func (s *radixSorter) sort(entries []entry, depth int) {
	if len(entries) <= fewKeys {
		s.insertByKey(entries, depth)
		return
	}
	for {
		diff := s.loadWords(entries, depth)
		if diff != 0 {
			s.sortWords(entries, diff, depth)
			return
		}
		if keyEnds(entries[0].word) {
			return
		}
		depth += s.sharedBytes(entries, depth)
	}
}

func keyEnds(word uint64) bool { return uint8(word) <= wordBytes }

// loadWords sets the entries' words, and returns the bits in which they differ.
func (s *radixSorter) loadWords(entries []entry, depth int) uint64 {
	some, all := uint64(0), ^uint64(0)
	for i := range entries {
		if i+lookAhead < len(entries) {
			prefetch(unsafe.Pointer(&s.memory[int(entries[i+lookAhead].start)+depth]), 0)
		}
		e := &entries[i]
		left := min(uint64(e.length)-uint64(depth), wordBytes+1)
		padding := ^uint64(0) >> (8 * min(left, wordBytes) & 63)
		e.word = binary.BigEndian.Uint64(s.memory[int(e.start)+depth:])&^padding | left
		some, all = some|e.word, all&e.word
	}
	return some ^ all
}

// sharedBytes returns for how many bytes from depth all keys agree, given that
// they do for a whole word.
func (s *radixSorter) sharedBytes(entries []entry, depth int) int {
	shared := s.key(entries[0], depth+wordBytes)
	for i := 1; i < len(entries) && len(shared) > 0; i++ {
		shared = shared[:commonPrefix(shared, s.key(entries[i], depth+wordBytes))]
	}
	return wordBytes + len(shared)
}

// sortWords orders entries whose words differ in the bits of diff.
func (s *radixSorter) sortWords(entries []entry, diff uint64, depth int) {
	if len(entries) <= fewWords {
		insertByWord(entries)
		s.breakTies(entries, depth)
		return
	}
	width := min(bits.Len(uint(len(entries)))+1, maxDigitBits)
	shift := uint(max(bits.Len64(diff)-width, 0)) & 63
	s.distribute(entries, shift, width)

	for len(entries) > 0 {
		first, n := entries[0].word, 1
		diff = 0
		for ; n < len(entries) && (entries[n].word^first)>>shift == 0; n++ {
			diff |= entries[n].word ^ first
		}
		if diff != 0 {
			s.sortWords(entries[:n], diff, depth)
		} else if n > 1 && !keyEnds(first) {
			s.sort(entries[:n], depth+wordBytes)
		}
		entries = entries[n:]
	}
}

// distribute orders entries by one digit of their words.
func (s *radixSorter) distribute(entries []entry, shift uint, width int) {
	mask := (uint64(1)<<width - 1) & (1<<maxDigitBits - 1)
	counts := &s.counts
	clear(counts[:mask+1])
	for i := range entries {
		counts[entries[i].word>>(shift&63)&mask]++
	}
	var total uint32
	for digit, count := range counts[:mask+1] {
		counts[digit] = total
		total += count
	}
	spare := s.spare[:len(entries)]
	for _, e := range entries {
		digit := e.word >> (shift & 63) & mask
		spare[counts[digit]] = e
		counts[digit]++
	}
	copy(entries, spare)
}

// breakTies orders, by the rest of their keys, neighbours with equal words.
func (s *radixSorter) breakTies(entries []entry, depth int) {
	for start := 0; start < len(entries); {
		end := start + 1
		for end < len(entries) && entries[end].word == entries[start].word {
			end++
		}
		if end-start > 1 && !keyEnds(entries[start].word) {
			s.sort(entries[start:end], depth+wordBytes)
		}
		start = end
	}
}

func insertByWord(entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1].word > e.word; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}

func (s *radixSorter) insertByKey(entries []entry, depth int) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && bytes.Compare(s.key(entries[j-1], depth), s.key(e, depth)) > 0; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}
