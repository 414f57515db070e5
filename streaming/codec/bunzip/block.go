package bunzip

import (
	"encoding/binary"
	"slices"
)

const (
	minCodes = 2
	maxCodes = 6
	// groupSize is how many symbols in a row use the same code.
	groupSize = 50
	// The symbols up to runB are the digits 1 and 2 of a run's length, in base
	// 2 and lowest first. Any other symbol n stands for the nth most recent byte.
	runB = 1

	errBlockSize FormatError = "a block is larger than the header allows"
)

// block is a block with its Huffman and move-to-front coding undone.
type block struct {
	randomised bool
	// column has the last byte of each of the text's rotations, in their sorted
	// order. The text itself is the rotation at origin.
	column []byte
	origin int
	counts [256]uint32 // of each byte in column

	recent    [256]byte // the bytes in use, the latest first
	codes     [maxCodes]code
	selectors []uint8 // the code of each group
}

// read takes all that follows a block's checksum.
func (b *block) read(in *bitReader, limit int) error {
	b.randomised = in.read(1) == 1
	b.origin = in.read(24)
	used := b.readUsedBytes(in)
	if used == 0 {
		return FormatError("a block uses no bytes")
	}
	codes := in.read(3)
	if codes < minCodes || codes > maxCodes {
		return FormatError("a block has too few or too many Huffman codes")
	}
	if err := b.readSelectors(in, codes); err != nil {
		return err
	}
	last := used + 1 // the symbol that ends the block
	for i := range codes {
		if err := b.codes[i].read(in, last+1); err != nil {
			return err
		}
	}
	if err := b.readColumn(in, uint16(last), limit); err != nil {
		return err
	}
	if b.origin >= len(b.column) {
		return FormatError("a block's text starts past its end")
	}
	return nil
}

// readUsedBytes takes a bitmap of 16 rows, of which the empty ones are left out.
func (b *block) readUsedBytes(in *bitReader) (used int) {
	rows := in.read(16)
	for row := range 16 {
		if rows&(0x8000>>row) == 0 {
			continue
		}
		cells := in.read(16)
		for cell := range 16 {
			if cells&(0x8000>>cell) != 0 {
				b.recent[used] = byte(16*row + cell)
				used++
			}
		}
	}
	return used
}

// readSelectors takes, in unary, each group's place in a move-to-front list of the codes.
func (b *block) readSelectors(in *bitReader, codes int) error {
	count := in.read(15)
	b.selectors = slices.Grow(b.selectors[:0], count)[:count]
	recent := [256]byte{0, 1, 2, 3, 4, 5}
	for i := range b.selectors {
		var place uint8
		for in.read(1) == 1 {
			if place++; int(place) == codes {
				return FormatError("a block selects a Huffman code that it lacks")
			}
		}
		b.selectors[i] = moveToFront(&recent, place)
	}
	return nil
}

func (b *block) readColumn(in *bitReader, last uint16, limit int) error {
	if cap(b.column) < limit+unsortSlack {
		b.column = make([]byte, limit+unsortSlack)
	}
	clear(b.counts[:])
	var (
		column = b.column[:limit]
		size   int
		weight = 1 // of a run's next digit
		group  [groupSize]uint16
	)
	for _, selector := range b.selectors {
		n, err := b.codes[selector].decode(in, &group, last)
		if err != nil {
			return err
		}
		for _, symbol := range group[:n] {
			if symbol > runB {
				if size >= len(column) {
					return errBlockSize
				}
				value := moveToFront(&b.recent, uint8(symbol-1))
				column[size] = value
				b.counts[value]++
				size++
				weight = 1
				continue
			}
			length := weight << symbol
			if length > len(column)-size {
				return errBlockSize
			}
			fill(column[size:], length, b.recent[0])
			b.counts[b.recent[0]] += uint32(length)
			size += length
			weight *= 2
		}
		if n < groupSize {
			b.column = column[:size]
			return nil
		}
	}
	return FormatError("a block has no end")
}

// moveToFront returns the byte at a place, and makes it the list's first.
func moveToFront(list *[256]byte, place uint8) byte {
	value := list[place]
	if place >= 8 {
		copy(list[1:], list[:place])
		list[0] = value
		return value
	}
	head := binary.LittleEndian.Uint64(list[:])
	kept := ^uint64(0xff) << (8 * place)
	binary.LittleEndian.PutUint64(list[:], head&kept|head<<8&^kept|uint64(value))
	return value
}

// fill sets the first n bytes of p, and may spoil those after them.
func fill(p []byte, n int, value byte) {
	i := 0
	for ; i < n && i+8 <= len(p); i += 8 {
		binary.LittleEndian.PutUint64(p[i:], uint64(value)*0x0101010101010101)
	}
	for ; i < n; i++ {
		p[i] = value
	}
}
