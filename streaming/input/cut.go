package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"gomr/conf"
	"gomr/dfs"
	"gomr/streaming/frame"
	"gomr/streaming/seqfile"
)

const (
	// maxCutSearch is how far planning reads in search of one safe cut, and
	// maxScannedRecord how long a record it holds, before it leaves the rest of
	// the file in one piece.
	maxCutSearch     = 256 << 20
	maxScannedRecord = 64 << 20
)

// exactStarts moves each of a file's wanted starts forward to where a reader can begin.
func exactStarts(ctx context.Context, files dfs.FileSystem, in conf.Input, f File, wanted []int64) ([]int64, error) {
	end := extent(in, f)
	switch {
	case in.Format == conf.MsgpackInput && len(f.Cuts) > 0:
		return movedStarts(wanted, end, func(from int64) (int64, error) {
			if i, _ := slices.BinarySearch(f.Cuts, from); i < len(f.Cuts) {
				return f.Cuts[i], nil
			}
			return 0, io.EOF
		})
	case isStrictText(in) && !cutsAnywhere(in):
		return scannedStarts(ctx, files, in, f.piece(0, end), wanted)
	}
	file, err := openStored(ctx, files, f.piece(0, f.Size))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	switch in.Format {
	case conf.LineInput:
		// Only the first piece sees what is wrong, and the mappers of the others would fail first.
		w := file.window(0, 0)
		defer w.release()
		return wanted, requireText(w, file.piece)
	case conf.MsgpackInput:
		w := file.window(0, end)
		defer w.release()
		return movedStarts(wanted, end, func(from int64) (int64, error) {
			err := passMsgpack(w, from)
			return w.offset, err
		})
	default:
		return safeStarts(file, in, wanted, end)
	}
}

// movedStarts moves each start but the first forward, until move returns [io.EOF]
// or reaches end. Starts that meet become one, so no byte is searched twice.
func movedStarts(wanted []int64, end int64, move func(from int64) (int64, error)) ([]int64, error) {
	starts := []int64{0}
	for _, from := range wanted[1:] {
		if from <= starts[len(starts)-1] {
			continue
		}
		start, err := move(from)
		if errors.Is(err, io.EOF) || err == nil && start >= end {
			break
		} else if err != nil {
			return nil, err
		}
		starts = append(starts, start)
	}
	return starts, nil
}

// scannedStarts cuts text whose records can only be told from the file's start.
func scannedStarts(ctx context.Context, files dfs.FileSystem, in conf.Input, whole Piece, wanted []int64) ([]int64, error) {
	in.Header = conf.SkipHeader // the first record stays in the first piece, whatever precedes it
	p, err := openPiece(ctx, files, in, whole, maxScannedRecord, nil)
	if errors.Is(endAtHugeRecord(err), io.EOF) {
		return []int64{0}, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = p.close() }()
	return movedStarts(wanted, whole.Length, func(from int64) (int64, error) {
		err := p.lines.passTo(from)
		return p.w.offset, endAtHugeRecord(err)
	})
}

// passTo moves on to the first record that starts at or after an offset.
func (s *lineScanner) passTo(offset int64) error {
	for s.end = offset; s.w.offset < offset; {
		if _, _, err := s.readLines(); err != nil && s.w.offset < offset {
			return err
		}
	}
	return nil
}

// endAtHugeRecord leaves a record that is too long to scan for the reader to judge.
func endAtHugeRecord(err error) error {
	if _, ok := errors.AsType[*frame.RecordLimitError](err); ok {
		return io.EOF
	}
	return err
}

func equalStarts(size, count int64) []int64 {
	starts := make([]int64, count)
	for i := range count {
		starts[i] = i*(size/count) + min(i, size%count)
	}
	return starts
}

// allLineStarts returns the offsets at which each file's pieces start, at most room in all.
func allLineStarts(ctx context.Context, files dfs.FileSystem, in conf.Input, found []File, room int) ([][]int64, error) {
	starts := make([][]int64, len(found))
	for i, f := range found {
		var err error
		if starts[i], err = lineStarts(ctx, files, in, f, room); err != nil {
			return nil, pieceError(ctx, files, f.piece(0, f.Size), err)
		}
		room -= len(starts[i])
	}
	return starts, nil
}

// lineStarts returns the offset of every LinesPerSplit-th line.
func lineStarts(ctx context.Context, files dfs.FileSystem, in conf.Input, f File, room int) ([]int64, error) {
	if codecOf(in, f.Path) != conf.Uncompressed {
		return []int64{0}, nil
	}
	file, err := openStored(ctx, files, f.piece(0, f.Size))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	w := file.window(0, file.piece.Size)
	defer w.release()
	lines, err := newLineScanner(w, in, 0, file.piece.Size, math.MaxInt32)
	var starts []int64
	for n := 0; err == nil && w.offset < extent(in, f); n++ {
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

// safeStarts moves each start but the first forward to a safe cut before end.
func safeStarts(file *storedFile, in conf.Input, wanted []int64, end int64) ([]int64, error) {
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
	for i := range wanted {
		wanted[i] = max(wanted[i], floor)
	}
	return movedStarts(wanted, end, func(from int64) (int64, error) {
		w := file.window(from, from)
		defer w.release()
		err := cut(w, from+maxCutSearch)
		return w.offset, err
	})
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
