package bunzip

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
)

// checksum is bzip2's CRC-32. That is the mirror image of the IEEE one, so
// mirroring each byte lets the processor's own instructions compute it.
type checksum struct {
	ieee     uint32
	mirrored [4 << 10]byte
}

func (c *checksum) reset() { c.ieee = 0 }

func (c *checksum) value() uint32 { return bits.Reverse32(c.ieee) }

func (c *checksum) add(p []byte) {
	for len(p) > 0 {
		n := copy(c.mirrored[:], p)
		for i := 0; i < n; i += 8 {
			word := c.mirrored[i : i+8]
			binary.BigEndian.PutUint64(word, bits.Reverse64(binary.LittleEndian.Uint64(word)))
		}
		c.ieee = crc32.Update(c.ieee, crc32.IEEETable, c.mirrored[:n])
		p = p[n:]
	}
}
