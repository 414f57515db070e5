package input

import (
	"context"
	"fmt"

	"gomr/conf"
	"gomr/dfs"
	"gomr/streaming/codec"
)

const (
	smallestChosenSplit = 4 << 20
	largestChosenSplit  = 256 << 20
	maxSplits           = 10_000_000
)

// Listing is a job's input, divided among its mappers.
type Listing struct {
	// Splits are in input order: by pattern, then by name, then by offset.
	Splits []Split
	// Files and Bytes count a file as often as it is named.
	Files int
	Bytes int64
	// Hidden lists the skipped names that start with _ or a dot, but for
	// _SUCCESS and .crc files.
	Hidden []string
}

// Plan finds a job's files and divides them into splits.
func Plan(ctx context.Context, files dfs.FileSystem, job *conf.Step) (*Listing, error) {
	in := job.Input
	l := lister{files: files, dir: job.Dir, subfolders: in.Subfolders, folders: map[string][]dfs.Info{}}
	for _, pattern := range in.Patterns {
		if err := l.addPattern(ctx, pattern); err != nil {
			return nil, err
		}
	}
	listing := &Listing{Files: len(l.found), Hidden: l.notableHidden()}
	for _, file := range l.found {
		listing.Bytes += file.Size
	}
	size := splitSize(in, listing.Bytes)
	pieces, err := cutFiles(ctx, files, in, l.found, size)
	if err != nil {
		return nil, err
	}
	for len(pieces) > 0 {
		n := 1
		if in.Format == conf.CombineTextInput {
			n = countFitting(pieces, size)
		}
		listing.Splits = append(listing.Splits, Split{Pieces: pieces[:n:n]})
		pieces = pieces[n:]
	}
	return listing, nil
}

// splitSize returns the size of a split for so many stored bytes of input.
//
// More splits even out the load, and each costs a process and a run to merge.
// The sum is least near the square root of the size, so their number is the
// power of two nearest to twice the root of the MiB. A power of two divides
// evenly among the usual numbers of cores.
func splitSize(in conf.Input, total int64) int64 {
	if in.SplitSize > 0 {
		return in.SplitSize
	}
	n := int64(1)
	for halfMiBs := total >> 19; n*n <= halfMiBs; {
		n *= 2
	}
	for n > 1 && total/n < smallestChosenSplit {
		n /= 2
	}
	size := min(divideUp(total, n), largestChosenSplit)
	if in.MaxSplitSize > 0 {
		size = min(size, in.MaxSplitSize)
	}
	return max(size, in.MinSplitSize, 1)
}

// divideUp returns a/b rounded up, and at least 1.
func divideUp(a, b int64) int64 { return max(a-1, 0)/b + 1 }

// countFitting returns how many of the first pieces fit in size, and at least 1.
func countFitting(pieces []Piece, size int64) int {
	for i, piece := range pieces {
		if size -= piece.Length; size < 0 {
			return max(i, 1)
		}
	}
	return len(pieces)
}

// cutFiles returns the pieces of all files. It makes none before it knows that they are not too many.
func cutFiles(ctx context.Context, files dfs.FileSystem, in conf.Input, found []entry, size int64) ([]Piece, error) {
	if in.Format != conf.NLineInput {
		var total int64
		for _, file := range found {
			if total += pieceCount(in, file, size); total > maxSplits {
				return nil, fmt.Errorf("a split size of %d bytes makes more than %d splits; set a larger one, or none", size, maxSplits)
			}
		}
	}
	starts := make([][]int64, len(found))
	total := 0
	for i, file := range found {
		var err error
		if starts[i], err = pieceStarts(ctx, files, in, file, size, maxSplits-total); err != nil {
			return nil, fileError(file.typed, err)
		}
		total += len(starts[i])
	}
	pieces := make([]Piece, 0, total)
	for i, file := range found {
		for j, start := range starts[i] {
			end := file.Size
			if j+1 < len(starts[i]) {
				end = starts[i][j+1]
			}
			pieces = append(pieces, file.piece(start, end))
		}
	}
	return pieces, nil
}

func (e entry) piece(start, end int64) Piece {
	return Piece{Path: e.path, Start: start, Length: end - start, Size: e.Size, ModTime: e.ModTime}
}

func pieceCount(in conf.Input, file entry, size int64) int64 {
	if codecOf(in, file.path) != conf.Uncompressed {
		return 1
	}
	return divideUp(file.Size, size)
}

func isSequence(in conf.Input) bool {
	return in.Format == conf.SequenceInput || in.Format == conf.SequenceAsTextInput
}

// codecOf returns the codec that covers a whole file. A SequenceFile has none, whatever its name.
func codecOf(in conf.Input, path string) conf.Codec {
	if isSequence(in) {
		return conf.Uncompressed
	}
	return codec.ForPath(path)
}
