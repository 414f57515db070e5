package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"

	"gomr/conf"
	"gomr/dfs"
	"gomr/dfs/chunk"
)

// Observer follows an expansion. Its methods are called from different goroutines.
type Observer interface {
	// Progress gives the share of the file that has been read.
	Progress(share float64)
	// Piece gives the next piece, whose Copy is complete.
	Piece(piece Piece)
}

// Expand decompresses the file of a split that has ExpandBy, and stores each piece
// in a chunk of its own as soon as its end is known. A piece ends where a record does,
// soon after a multiple of ExpandBy, so the pieces depend only on the job and the
// decompressed bytes. There is at least one. From a bad record on, the rest is one
// piece, whose reader reports it. After an error the pieces so far stay.
func Expand(ctx context.Context, files dfs.FileSystem, chunks *chunk.Store, in conf.Input, split Split, recordLimit int, observer Observer) error {
	whole := split.Pieces[0]
	file, err := openStored(ctx, files, whole)
	if err != nil {
		return fileError(whole.Shown(), err)
	}
	defer func() { _ = file.Close() }()

	most := int64(math.MaxInt64)
	if split.ExpandTo > 0 {
		// A reader has refused any record of the sample before it gets so far.
		most = split.ExpandTo + int64(recordLimit) + 4*blockSize
	}
	e := &expansion{text: decompressAhead(file, most, observer.Progress), chunks: chunks, observer: observer, piece: whole}
	e.piece.Expanded, e.piece.Length = true, 0
	e.w = &window{source: e, until: usualRatio * whole.Size, most: maxScannedRecord}
	defer e.release()

	followed, err := e.cutAll(in, split)
	if e.text.stop(); e.storeErr != nil {
		return e.storeErr
	}
	if err := cmp.Or(file.finish(), err); err != nil { // a change also explains any damage
		return pieceError(ctx, files, whole, err)
	}
	return e.yield(followed)
}

// expansion deals a file's text to pieces. It is the source of the window in which their
// ends are found, and holds each byte until its piece is known: scanners change their window.
type expansion struct {
	text     *textAhead
	chunks   *chunk.Store
	observer Observer
	w        *window

	// piece is the one in hand, as far as it is stored, and lines counts the LFs in that.
	piece  Piece
	lines  int64
	stored *chunk.Writer
	// storeErr is the first error of the chunk store, and ends all reading.
	storeErr error
	// target is an offset before which the piece does not end.
	target int64

	// held is the text that follows what is stored. The window has had all before given.
	held  bytes.Buffer
	given int64
}

// cutAll yields every piece but the last, which it stores, and says whether text follows that.
func (e *expansion) cutAll(in conf.Input, split Split) (followed bool, err error) {
	if isStrictText(in) {
		if err := requireText(e.w, e.piece); err != nil {
			return false, err
		}
	}
	pass, stop := passerOf(e.w, in), cmp.Or(split.ExpandTo, math.MaxInt64)
	for range maxSplits {
		e.target = min(e.piece.Start-e.piece.Start%split.ExpandBy+split.ExpandBy, stop)
		if pass(e.target) != nil || e.w.require(1) != nil || len(e.w.data) == 0 {
			return false, e.storeRest() // which meets any error that is not a record's
		}
		if e.store(e.w.offset); e.storeErr != nil || e.w.offset >= stop {
			return true, e.storeErr
		}
		if e.storeErr = e.yield(true); e.storeErr != nil {
			return false, e.storeErr
		}
	}
	return false, tooManySplits(split.ExpandBy)
}

// passerOf returns a function that moves a window, which is at a file's start or where the
// last call left it, to a record's start at or soon after an offset. An error means that there is none.
func passerOf(w *window, in conf.Input) func(to int64) error {
	switch {
	case in.Format == conf.MsgpackInput:
		return func(to int64) error { return passMsgpack(w, to) }
	case isStrictText(in) && !cutsAnywhere(in):
		lines, err := newLineScanner(w, in, 0, math.MaxInt64, maxScannedRecord)
		if err == nil {
			_, _, err = lines.next() // the first record stays in the first piece, whatever precedes it
		}
		if err != nil {
			return func(int64) error { return err }
		}
		return lines.passTo
	}
	cut := afterDelimiter([]byte{'\n'})
	if in.Format == conf.DelimitedInput {
		cut = afterDelimiter([]byte(in.Delimiter))
	}
	return func(to int64) error {
		if err := w.skipTo(to - 1); err != nil {
			return err
		}
		return cut(w, math.MaxInt64)
	}
}

// Read gives the window its next bytes.
func (e *expansion) Read(p []byte) (int, error) {
	if e.given == e.storedEnd()+int64(e.held.Len()) {
		if err := e.receive(min(max(e.target, e.w.offset), e.given)); err != nil {
			return 0, err
		}
	}
	n := copy(p, e.held.Bytes()[e.given-e.storedEnd():])
	e.given += int64(n)
	return n, nil
}

func (e *expansion) storedEnd() int64 { return e.piece.Start + e.piece.Length }

// receive stores what is held before an offset, and holds the next block.
func (e *expansion) receive(storeTo int64) error {
	if e.store(storeTo); e.storeErr != nil {
		return e.storeErr
	}
	return e.text.addTo(&e.held)
}

// store adds what is held before an offset to the piece in hand, or sets storeErr.
func (e *expansion) store(to int64) {
	if e.stored == nil && e.storeErr == nil {
		e.stored, e.storeErr = e.chunks.Create()
	}
	if e.storeErr == nil && to > e.storedEnd() {
		text := e.held.Next(int(to - e.storedEnd()))
		e.piece.Length += int64(len(text))
		e.lines += int64(bytes.Count(text, []byte{'\n'}))
		_, e.storeErr = e.stored.Write(text)
	}
}

func (e *expansion) storeRest() error {
	for {
		if err := e.receive(e.storedEnd() + int64(e.held.Len())); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// yield completes the piece in hand, and starts the next.
func (e *expansion) yield(followed bool) error {
	id, err := e.stored.Commit()
	if err != nil {
		return err
	}
	done := e.piece
	done.Copy, done.Followed = id.Path(), followed
	e.observer.Piece(done)
	e.piece.Start, e.piece.Length, e.piece.Lines = e.storedEnd(), 0, e.piece.Lines+e.lines
	e.stored, e.lines = nil, 0
	return nil
}

func (e *expansion) release() {
	if e.stored != nil {
		e.stored.Discard()
	}
	e.w.release()
}
