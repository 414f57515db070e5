package shuffle

import (
	"encoding/binary"
	"hash/crc32"

	"gomr/streaming/frame"
)

// Digest sums up a series of records in their order, however they are batched.
// It tells a map that wrote other records when it ran again. Its zero value is ready for use.
type Digest struct {
	frames, keys uint32 // CRC-32C
	records      uint32
	scratch      []byte
}

// Add takes the frames of the next records.
func (d *Digest) Add(frames *frame.Frames) {
	d.frames = crc32.Update(d.frames, crc32.MakeTable(crc32.Castagnoli), frames.Data)
	d.records += uint32(len(frames.Ends))
}

// AddKeys takes their keys too, for frames from which those do not follow.
func (d *Digest) AddKeys(batch *frame.Batch) {
	keys := d.scratch[:0]
	for i := range batch.Pairs {
		key := batch.Key(i)
		keys = append(binary.AppendUvarint(keys, uint64(len(key))), key...)
	}
	d.keys, d.scratch = crc32.Update(d.keys, crc32.MakeTable(crc32.Castagnoli), keys), keys
}

// Sum returns the digest of all so far.
func (d *Digest) Sum() uint64 { return uint64(d.frames)<<32 | uint64(d.keys^d.records) }
