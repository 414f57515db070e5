package bunzip

import (
	"encoding/binary"
	"io"
)

// bitReader reads bits, the highest of each byte first. Past the source's end
// it yields zeros, so that callers ask about [bitReader.overrun] only now and then.
type bitReader struct {
	// word holds count bits at its top. Below them are zeros, or the bits that come next.
	word  uint64
	count int // negative after an overrun

	source  io.Reader
	err     error // why the source has no more
	fetched int64
	unread  []byte
	buffer  [4 << 10]byte
}

func (b *bitReader) reset(source io.Reader) {
	b.word, b.count = 0, 0
	b.source, b.err, b.fetched, b.unread = source, nil, 0, nil
}

// read takes up to 24 bits.
func (b *bitReader) read(width int) int {
	if b.count < width {
		b.refill()
	}
	value := b.word >> (64 - width)
	b.word <<= width
	b.count -= width
	return int(value)
}

// refill brings count to 56 or more, unless the source ends first.
func (b *bitReader) refill() {
	if len(b.unread) >= 8 {
		size := (63 - b.count) >> 3
		b.word |= binary.BigEndian.Uint64(b.unread) >> (b.count & 63)
		b.count += 8 * size
		b.unread = b.unread[size:]
		return
	}
	for b.count < 56 && (len(b.unread) > 0 || b.fetch()) {
		b.word |= uint64(b.unread[0]) << (56 - b.count)
		b.count += 8
		b.unread = b.unread[1:]
	}
}

func (b *bitReader) fetch() bool {
	if b.err != nil {
		return false
	}
	var n int
	n, b.err = io.ReadAtLeast(b.source, b.buffer[:], 1)
	b.fetched += int64(n)
	b.unread = b.buffer[:n]
	return n > 0
}

// align drops the rest of the current byte.
func (b *bitReader) align() { b.read(b.count & 7) }

func (b *bitReader) exhausted() bool {
	b.refill()
	return b.count == 0
}

func (b *bitReader) overrun() bool { return b.count < 0 }

// offset counts the bytes of which any bit has been taken.
func (b *bitReader) offset() int64 {
	return b.fetched - int64(len(b.unread)+max(b.count, 0)/8)
}
