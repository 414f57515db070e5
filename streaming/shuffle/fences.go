package shuffle

import (
	"bytes"
	"encoding/binary"
	"io"

	"gomr/dfs/chunk"
)

// A run that is to be read by ranges of keys is followed by its fences: for an
// item about every fenceStep bytes, its offset in the run and the length of its
// sort key as uvarints, then that key.
const (
	fenceStep    = 64 << 10
	longestFence = 1 << 10
)

// Range is the sort keys from Low on and, if it is Bounded, below High.
type Range struct {
	Low, High []byte
	Bounded   bool
}

// RangeOf returns a partition's range, given the cuts from [ChooseCuts].
func RangeOf(cuts [][]byte, partition int) *Range {
	r := &Range{Bounded: partition < len(cuts)}
	if partition > 0 {
		r.Low = cuts[partition-1]
	}
	if r.Bounded {
		r.High = cuts[partition]
	}
	return r
}

func (r *Range) endsBefore(key []byte) bool { return r.Bounded && bytes.Compare(key, r.High) >= 0 }

// fence notes the item that is about to be added, if one is due.
func (w *runWriter) fence(key []byte) {
	offset := w.size() - w.current.offset
	if offset >= w.lastFence+fenceStep && len(key) <= longestFence {
		w.fences = binary.AppendUvarint(binary.AppendUvarint(w.fences, uint64(offset)), uint64(len(key)))
		w.fences, w.lastFence = append(w.fences, key...), offset
	}
}

// narrow returns the part of a run, from fence to fence, that holds a range.
func narrow(c *chunk.Chunk, whole run, keys *Range) (run, error) {
	stored, err := c.Range(whole.offset+whole.length, whole.fencesLength)
	if err != nil {
		return run{}, err
	}
	fences, err := io.ReadAll(stored)
	if err != nil {
		return run{}, err
	}
	part, start, end := whole, int64(0), whole.length
	for r := (runReader{unread: fences}); len(r.unread) > 0; {
		offset, length := int64(r.number()), r.number()
		if offset < start || offset >= end || length < 0 || length > len(r.unread) {
			return run{}, errBadItem
		}
		key := r.unread[:length]
		r.unread = r.unread[length:]
		if keys.endsBefore(key) {
			end = offset
			break
		}
		if bytes.Compare(key, keys.Low) < 0 {
			start, part.firstKey = offset, key
		}
	}
	part.firstKey = bytes.Clone(part.firstKey)
	part.offset, part.length = whole.offset+start, end-start
	part.records = int64(float64(whole.records) * float64(part.length) / float64(whole.length))
	return part, nil
}
