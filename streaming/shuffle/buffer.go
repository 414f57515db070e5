package shuffle

import (
	"bytes"
	"hash/maphash"
	"math"
	"unsafe"

	"gomr/streaming/keys"
)

// buffer holds unsorted records in one pointer-free block of memory.
//
// While keys repeat, it groups records by a hash of the key. Then only the first
// of each group, its head, is ranked, partitioned and sorted, and a record that
// equals the one before it in its group takes no room at all.
type buffer struct {
	memory []byte // nodes, and at sorting time their entries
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
	last      uint32 // in a head, the group's last node; elsewhere 0
}

type slot struct {
	hash, head uint32 // head 0 is free
}

const (
	nodeSize = int(unsafe.Sizeof(node{}))
	// firstNode leaves offset 0 to mean no node.
	firstNode = 8
	// sortRoom is what sorting needs for each head.
	sortRoom = 2 * int(unsafe.Sizeof(entry{}))
	// slack allows for aligning the entries, and for reading a word past any key.
	slack = 16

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
	n := b.node(at)
	if b.keyApart {
		return b.body(at)[n.rank+n.key:]
	}
	return b.body(at)[n.rank:]
}

func nodeRoom(size int) int { return nodeSize + (size+7)&^7 }

// allocate adds a node of size bytes and returns its offset, or 0 if it does not fit.
func (b *buffer) allocate(size int) uint32 {
	at, end := b.used, b.used+nodeRoom(size)
	if end+(b.heads+1)*sortRoom+slack > len(b.memory) {
		return 0
	}
	b.used = end
	*b.node(uint32(at)) = node{size: uint32(size), repeat: 1}
	return uint32(at)
}

// add stores a record, or reports that it does not fit.
func (b *buffer) add(key, frame []byte) bool {
	if b.table == nil {
		return b.addHead(key, frame) != 0
	}
	hash := uint32(maphash.Bytes(b.seed, key))
	mask := uint32(len(b.table) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		s := &b.table[i]
		if s.head == 0 {
			*s = slot{hash, b.addHead(key, frame)}
			added := s.head != 0
			if 2*b.heads > len(b.table) {
				b.growTable()
			}
			return added
		}
		if s.hash == hash && bytes.Equal(b.key(s.head), key) {
			return b.join(b.node(s.head), frame)
		}
	}
}

func (b *buffer) addHead(key, frame []byte) uint32 {
	b.rank = b.rank[:0]
	if !b.order.Plain() {
		b.rank = b.order.Append(b.rank, key)
	}
	before := len(b.rank)
	if b.keyApart {
		before += len(key)
	}
	at := b.allocate(before + len(frame))
	if at == 0 {
		return 0
	}
	head, body := b.node(at), b.body(at)
	head.rank, head.key, head.last = uint32(len(b.rank)), uint32(len(key)), at
	if before > 0 {
		copy(body[copy(body, b.rank):before], key)
	}
	copy(body[before:], frame)
	b.heads++
	return at
}

func (b *buffer) join(head *node, frame []byte) bool {
	b.joined++
	last := b.node(head.last)
	if last.repeat < math.MaxUint32 && bytes.Equal(b.frame(head.last), frame) {
		last.repeat++
		return true
	}
	at := b.allocate(len(frame))
	if at == 0 {
		return false
	}
	copy(b.body(at), frame)
	last.next, head.last = at, at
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
	if b.table = b.newTable(4 * len(old)); b.table == nil {
		return
	}
	mask := uint32(len(b.table) - 1)
	for _, s := range old {
		if s.head != 0 {
			i := s.hash & mask
			for b.table[i].head != 0 {
				i = (i + 1) & mask
			}
			b.table[i] = s
		}
	}
}

// newTable takes an empty table from the buffer's own memory, as a node that no
// group links to. It returns nil if there is no room.
func (b *buffer) newTable(slots int) []slot {
	at := b.allocate(slots * int(unsafe.Sizeof(slot{})))
	if at == 0 {
		return nil
	}
	table := unsafe.Slice((*slot)(unsafe.Pointer(&b.body(at)[0])), slots)
	clear(table)
	return table
}

// entries lists the heads in the order in which they came, and returns as much
// spare room again.
func (b *buffer) entries() (entries, spare []entry) {
	all := unsafe.Slice((*entry)(unsafe.Pointer(&b.memory[b.used])), 2*b.heads)
	entries = all[:0:b.heads]
	for at := firstNode; at < b.used; {
		n := b.node(uint32(at))
		if n.last != 0 {
			entries = append(entries, entry{start: uint32(at + nodeSize), length: n.rank + n.key})
		}
		at += nodeRoom(int(n.size))
	}
	return entries, all[b.heads:]
}
