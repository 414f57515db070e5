package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"gomr/conf"
	"gomr/dfs"
	"gomr/streaming/seqfile"
)

// maxCutSearch is how far planning reads in search of one safe cut, before it
// leaves the rest of the file in one piece.
const maxCutSearch = 256 << 20

// pieceStarts returns the offsets at which a file's pieces start. Counting
// lines may give at most room of them.
func pieceStarts(ctx context.Context, files dfs.FileSystem, in conf.Input, e entry, size int64, room int) ([]int64, error) {
	count := pieceCount(in, e, size)
	switch {
	case codecOf(in, e.path) != conf.Uncompressed:
		return []int64{0}, nil
	case in.Format != conf.NLineInput && (count == 1 || cutsAnywhere(in)):
		return equalStarts(e.Size, count), nil
	}
	file, err := openStored(ctx, files, e.piece(0, e.Size))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if in.Format == conf.NLineInput {
		return lineStarts(file, in, room)
	}
	return safeStarts(file, in, equalStarts(e.Size, count))
}

// cutsAnywhere reports whether a reader can find the next record from any byte.
func cutsAnywhere(in conf.Input) bool {
	return !isSequence(in) && in.Format != conf.XMLInput && in.Delimiter == ""
}

func equalStarts(size, count int64) []int64 {
	starts := make([]int64, count)
	for i := range count {
		starts[i] = i*(size/count) + min(i, size%count)
	}
	return starts
}

// lineStarts returns the offset of every LinesPerSplit-th line.
func lineStarts(file *storedFile, in conf.Input, room int) ([]int64, error) {
	w := file.window(0, file.piece.Size)
	defer w.release()
	lines, err := newLineScanner(w, in, 0, file.piece.Size, math.MaxInt32)
	var starts []int64
	for n := 0; err == nil && w.offset < file.piece.Size; n++ {
		if n%max(in.LinesPerSplit, 1) == 0 {
			if len(starts) >= room {
				return nil, fmt.Errorf("its lines make more than %d splits; raise -D mapreduce.input.lineinputformat.linespermap", maxSplits)
			}
			starts = append(starts, lines.keyAt(w.offset))
		}
		err = lines.skipLine(file.piece.Size)
	}
	return starts, err
}

// A cutter moves a window forward to a place at which no record is open, and
// which a reader of the whole file would pass through. It returns [io.EOF] if
// it finds none before stop.
type cutter func(w *window, stop int64) error

// safeStarts moves each start but the first forward to a safe cut. Starts
// that meet become one, so no byte is searched twice.
func safeStarts(file *storedFile, in conf.Input, wanted []int64) ([]int64, error) {
	cut, floor := afterDelimiter([]byte(in.Delimiter)), int64(len(byteOrderMark))
	switch {
	case in.Format == conf.XMLInput:
		cut = afterEnd([]byte(in.Begin), []byte(in.End))
	case isSequence(in):
		header, err := seqfile.ReadHeader(file, file.piece.Size)
		if err != nil {
			return nil, err
		}
		// A sync point straight after the header would leave the first piece empty.
		cut, floor = func(w *window, stop int64) error { return w.seek(header.Sync, stop) }, header.Size+1
	}
	starts := []int64{0}
	for _, from := range wanted[1:] {
		if from = max(from, floor); from <= starts[len(starts)-1] {
			continue
		}
		w := file.window(from, from)
		err := cut(w, from+maxCutSearch)
		w.release()
		if errors.Is(err, io.EOF) || err == nil && w.offset == file.piece.Size {
			break
		} else if err != nil {
			return nil, err
		}
		starts = append(starts, w.offset)
	}
	return starts, nil
}

// afterDelimiter cuts after a delimiter that no earlier one overlaps. In a run
// such as "aaa", which "aa" counts depends on where the run began.
func afterDelimiter(delimiter []byte) cutter {
	return func(w *window, stop int64) error {
		for previous := w.offset - 1; ; w.advance(1) { // one may start just out of sight
			if err := w.seek(delimiter, stop); err != nil {
				return err
			}
			if w.offset-previous >= int64(len(delimiter)) {
				w.advance(len(delimiter))
				return nil
			}
			previous = w.offset
		}
	}
}

// afterEnd cuts after an end mark within which no begin mark starts. Any record
// that began earlier has then ended. Cutting before a begin mark would be
// wrong, since one can lie inside a record.
func afterEnd(begin, end []byte) cutter {
	return func(w *window, stop int64) error {
		reach := len(end) - 1 + len(begin)
		for ; ; w.advance(1) {
			if err := w.seek(end, stop); err != nil {
				return err
			}
			if err := w.require(reach); err != nil {
				return err
			}
			if !bytes.Contains(w.data[1:min(reach, len(w.data))], begin) {
				w.advance(len(end))
				return nil
			}
		}
	}
}
