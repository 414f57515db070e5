package shuffle

import (
	"bytes"
	"hash/maphash"
	"math"
	"slices"
	"unsafe"

	"gomr/streaming/frame"
	"gomr/streaming/keys"
)

// buffer holds unsorted records in one pointer-free block of memory.
//
// While keys repeat, it groups records by a hash of the key. Then only the first
// of each group, its head, is ranked, partitioned and sorted, and a record that
// equals the one before it in its group takes no room at all.
type buffer struct {
	memory []byte // nodes from its start, and the heads' entries from its end
	used   int
	heads  int
	order  *keys.Order
	// keyApart is set if frames do not start with their key.
	keyApart bool
	rank     []byte // scratch

	seed  maphash.Seed
	table []slot // nil once grouping has stopped paying
	// joined counts the records that found their group since the table last grew.
	joined int
}

// node precedes a record's bytes. A head's are its rank, its key if keyApart,
// and its frame; a follower's are its frame alone.
type node struct {
	size      uint32 // of the bytes
	rank, key uint32 // lengths, in a head
	repeat    uint32 // how many equal records in a row this stands for
	next      uint32 // the group's next node, or 0
	last      uint32 // in a head, the group's last node
}

type slot struct {
	hash, head uint32 // head 0 is free
}

const (
	nodeSize = int(unsafe.Sizeof(node{}))
	// firstNode leaves offset 0 to mean no node.
	firstNode = 8
	entrySize = int(unsafe.Sizeof(entry{}))
	// sortRoom is what sorting needs for each head.
	sortRoom = 2 * entrySize

	cacheLine = 64
	// lookAhead is how many records' memory is asked for before it is needed.
	lookAhead = 32

	firstTableSlots = 1 << 10
	// Grouping is judged from this table size on, and stops if fewer than one
	// record joined a group for every joinedPerHead new keys.
	judgedTableSlots = 1 << 14
	joinedPerHead    = 8
)

func (b *buffer) reset() {
	b.used, b.heads, b.joined = firstNode, 0, 0
	b.table = b.newTable(firstTableSlots)
}

func (b *buffer) node(at uint32) *node { return (*node)(unsafe.Pointer(&b.memory[at])) }

// body returns the bytes that follow a node.
func (b *buffer) body(at uint32) []byte {
	start := int(at) + nodeSize
	return b.memory[start : start+int(b.node(at).size)]
}

// key returns a head's key.
func (b *buffer) key(at uint32) []byte {
	head := b.node(at)
	start := int(at) + nodeSize + int(head.rank)
	return b.memory[start : start+int(head.key)]
}

// frame returns a head's or a follower's frame.
func (b *buffer) frame(at uint32) []byte {
	n, start := b.node(at), at+uint32(nodeSize)
	skip := n.rank
	if b.keyApart {
		skip += n.key
	}
	return b.memory[start+skip : start+n.size]
}

func nodeRoom(size int) int { return nodeSize + (size+7)&^7 }

// allocate adds a node of size bytes and returns its offset, or 0 if it does not fit.
func (b *buffer) allocate(size int) uint32 {
	at, end := b.used, b.used+nodeRoom(size)
	if end+(b.heads+1)*sortRoom > len(b.memory) {
		return 0
	}
	b.used = end
	*b.node(uint32(at)) = node{size: uint32(size), repeat: 1}
	return uint32(at)
}

// addBatch stores the records of a batch from number first, and returns the
// number of the first that did not fit, or else how many the batch has.
//
// A look-up misses the cache twice, at the slot and at the group. So both are
// fetched for a few records at once, before any of them is added.
func (b *buffer) addBatch(batch *frame.Batch, frames *frame.Frames, first int) int {
	var hashes [lookAhead]uint32
	start := uint32(0)
	if first > 0 {
		start = frames.Ends[first-1]
	}
	for ; first < len(batch.Pairs); first += lookAhead {
		pairs := batch.Pairs[first:min(first+lookAhead, len(batch.Pairs))]
		if b.table != nil {
			for i, pair := range pairs {
				hashes[i] = uint32(maphash.Bytes(b.seed, batch.Data[pair.KeyStart:pair.KeyEnd]))
				prefetch(unsafe.Pointer(&b.table[b.home(hashes[i])]), 0)
			}
			for _, hash := range hashes[:len(pairs)] {
				prefetch(unsafe.Pointer(b.node(b.table[b.home(hash)].head)), 2*nodeSize)
			}
		}
		for i, pair := range pairs {
			end := frames.Ends[first+i]
			key, framed := batch.Data[pair.KeyStart:pair.KeyEnd], frames.Data[start:end]
			if b.table == nil {
				if b.addHead(key, framed) == 0 {
					return first + i
				}
			} else if !b.addToGroup(hashes[i], key, framed) {
				return first + i
			}
			start = end
		}
	}
	return len(batch.Pairs)
}

// home returns where the search for a hash starts. That it follows the hash's
// top bits lets the table grow in one sequential pass.
func (b *buffer) home(hash uint32) int { return int(uint64(hash) * uint64(len(b.table)) >> 32) }

func (b *buffer) addToGroup(hash uint32, key, framed []byte) bool {
	for at := b.home(hash); ; at++ {
		s := &b.table[at&(len(b.table)-1)]
		if s.head == 0 {
			*s = slot{hash, b.addHead(key, framed)}
			added := s.head != 0
			if 2*b.heads > len(b.table) {
				b.growTable()
			}
			return added
		}
		if s.hash != hash {
			continue
		}
		// A frame that starts with its key settles both questions in one comparison.
		head := b.node(s.head)
		if head.last == s.head && !b.keyApart && int(head.key) == len(key) && b.repeats(s.head, framed) {
			return true
		}
		if bytes.Equal(b.key(s.head), key) {
			return b.repeats(head.last, framed) || b.join(head, framed)
		}
	}
}

// repeats counts a record in the node at, if that holds the same frame.
func (b *buffer) repeats(at uint32, framed []byte) bool {
	n := b.node(at)
	if n.repeat == math.MaxUint32 || !bytes.Equal(b.frame(at), framed) {
		return false
	}
	n.repeat++
	b.joined++
	return true
}

func (b *buffer) addHead(key, framed []byte) uint32 {
	b.rank = b.rank[:0]
	if !b.order.Plain() {
		b.rank = b.order.Append(b.rank, key)
	}
	before := len(b.rank)
	if b.keyApart {
		before += len(key)
	}
	at := b.allocate(before + len(framed))
	if at == 0 {
		return 0
	}
	head, body := b.node(at), b.body(at)
	head.rank, head.key, head.last = uint32(len(b.rank)), uint32(len(key)), at
	if before > 0 {
		copy(body[copy(body, b.rank):before], key)
	}
	copy(body[before:], framed)
	b.heads++
	*b.entry(b.heads) = entry{start: at + uint32(nodeSize), length: head.rank + head.key}
	return at
}

func (b *buffer) join(head *node, framed []byte) bool {
	b.joined++
	at := b.allocate(len(framed))
	if at == 0 {
		return false
	}
	copy(b.body(at), framed)
	b.node(head.last).next = at
	head.last = at
	return true
}

// growTable makes room for more groups, or stops grouping until the next reset.
// Later records of a known key then become heads, which the stable sort puts
// after their group.
func (b *buffer) growTable() {
	old := b.table
	if len(old) >= judgedTableSlots && b.joined*joinedPerHead < b.heads {
		b.table = nil
		return
	}
	b.joined = 0
	if b.table = b.newTable(2 * len(old)); b.table == nil {
		return
	}
	mask := len(b.table) - 1
	for _, s := range old {
		if s.head != 0 {
			i := b.home(s.hash)
			for b.table[i].head != 0 {
				i = (i + 1) & mask
			}
			b.table[i] = s
		}
	}
}

// newTable takes an empty table from the buffer's own memory, as a node of no
// group. It returns nil if there is no room.
func (b *buffer) newTable(slots int) []slot {
	at := b.allocate(slots * int(unsafe.Sizeof(slot{})))
	if at == 0 {
		return nil
	}
	table := unsafe.Slice((*slot)(unsafe.Pointer(&b.body(at)[0])), slots)
	clear(table)
	return table
}

// entry returns the nth entry from the end of memory.
func (b *buffer) entry(n int) *entry {
	return (*entry)(unsafe.Pointer(&b.memory[len(b.memory)-n*entrySize]))
}

// entries lists the heads in the order in which they came, and returns as much
// spare room again.
func (b *buffer) entries() (entries, spare []entry) {
	if b.heads == 0 {
		return nil, nil
	}
	entries = unsafe.Slice(b.entry(b.heads), b.heads)
	slices.Reverse(entries)
	return entries, unsafe.Slice((*entry)(unsafe.Pointer(&b.memory[b.used])), b.heads)
}
