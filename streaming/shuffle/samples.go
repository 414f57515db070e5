package shuffle

import (
	"bytes"
	"slices"

	"gomr/streaming/frame"
)

// longestSample bounds a sampled key. Any start of a key serves as a cut.
const longestSample = 256

// Samples are some of a Sorter's keys, spread evenly over the bytes of its
// records. Which they are depends on the records alone, not on any limit.
type Samples struct {
	Keys [][]byte
	// Stride is how many bytes of frames each key stands for.
	Stride int64
}

// sampler takes the key of the frame at each multiple of a stride, which it
// doubles whenever it has too many.
type sampler struct {
	Samples
	most    int // even
	groupOf func(key []byte) []byte
	seen    int64 // bytes of frames
}

func (s *sampler) add(batch *frame.Batch, frames *frame.Frames) {
	for {
		next := int64(len(s.Keys))*s.Stride - s.seen
		if next >= int64(len(frames.Data)) {
			break
		}
		record, _ := slices.BinarySearch(frames.Ends, uint32(next)+1)
		key := batch.Key(record)
		if s.groupOf != nil {
			key = s.groupOf(key)
		}
		if s.Keys = append(s.Keys, bytes.Clone(key[:min(len(key), longestSample)])); len(s.Keys) == s.most {
			for i := range s.most / 2 {
				s.Keys[i] = s.Keys[2*i]
			}
			s.Keys, s.Stride = s.Keys[:s.most/2], 2*s.Stride
		}
	}
	s.seen += int64(len(frames.Data))
}

// ChooseCuts returns the keys at which each partition but the first starts, so
// that all have about the same number of bytes.
func ChooseCuts(samples []Samples, partitions int) [][]byte {
	type weighted struct {
		key    []byte
		weight int64
	}
	var all []weighted
	var total int64
	for _, s := range samples {
		for _, key := range s.Keys {
			all = append(all, weighted{key, s.Stride})
			total += s.Stride
		}
	}
	slices.SortStableFunc(all, func(a, b weighted) int { return bytes.Compare(a.key, b.key) })
	cuts := make([][]byte, partitions-1)
	var before int64
	for i := range cuts {
		for len(all) > 1 && float64(before) < float64(total)*float64(i+1)/float64(partitions) {
			before, all = before+all[0].weight, all[1:]
		}
		if len(all) > 0 {
			cuts[i] = all[0].key
		}
	}
	return cuts
}
