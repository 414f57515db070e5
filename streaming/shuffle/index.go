package shuffle

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"gomr/dfs/chunk"
)

// A map's chunk is its runs, then an index of little-endian 64-bit words:
//
//	offset, length, records, largest item and length of fences of each run, by partition and then by age
//	for each partition and one more, the offset at which its list of runs starts
//	the number of partitions, and formatVersion
//
// so that a reducer reads only its own part of the index.
const (
	formatVersion = 1
	wordSize      = 8
	wordsPerRun   = 5
)

type partitionRun struct {
	partition int
	run
}

func writeIndex(w *runWriter, runs []partitionRun, partitions int) {
	var word [wordSize]byte
	put := func(words ...int64) {
		for _, n := range words {
			binary.LittleEndian.PutUint64(word[:], uint64(n))
			w.write(word[:])
		}
	}
	slices.SortStableFunc(runs, func(a, b partitionRun) int { return cmp.Compare(a.partition, b.partition) })
	start := w.endRun().offset
	for _, r := range runs {
		put(r.offset, r.length, r.records, r.largestItem, r.fencesLength)
	}
	before := 0
	for partition := range partitions + 1 {
		for before < len(runs) && runs[before].partition < partition {
			before++
		}
		put(start + int64(before*wordsPerRun*wordSize))
	}
	put(int64(partitions), formatVersion)
}

// readIndex returns a chunk's runs of one partition, oldest first, narrowed
// to keys unless that is nil.
func readIndex(c *chunk.Chunk, id chunk.ID, partition int, keys *Range) ([]run, error) {
	end := c.Size() - 2*wordSize
	trailer, err := readWords(c, end, c.Size())
	if err != nil {
		return nil, err
	}
	partitions, version := trailer[0], trailer[1]
	if version != formatVersion || partition < 0 || int64(partition) >= partitions {
		return nil, fmt.Errorf("%w %s: it is not map output of version %d with a partition %d", chunk.ErrCorrupt, id, formatVersion, partition)
	}
	at := end - (partitions+1-int64(partition))*wordSize
	bounds, err := readWords(c, at, at+2*wordSize)
	if err != nil {
		return nil, err
	}
	words, err := readWords(c, bounds[0], bounds[1])
	if err != nil {
		return nil, err
	}
	var runs []run
	for ; len(words) >= wordsPerRun; words = words[wordsPerRun:] {
		r := run{chunk: id, offset: words[0], length: words[1], records: words[2], largestItem: words[3], fencesLength: words[4]}
		if keys != nil {
			if r, err = narrow(c, r, keys); err != nil {
				return nil, err
			}
		}
		runs = append(runs, r)
	}
	return runs, nil
}

func readWords(c *chunk.Chunk, start, end int64) ([]int64, error) {
	r, err := c.Range(start, end-start)
	if err != nil {
		return nil, err
	}
	words := make([]int64, (end-start)/wordSize)
	if err := binary.Read(r, binary.LittleEndian, words); err != nil {
		return nil, err
	}
	return words, nil
}
