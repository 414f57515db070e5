package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"gomr/conf"
	"gomr/dfs"
	"gomr/streaming/codec"
	"gomr/streaming/frame"
)

// maxPooledBatch keeps the memory of a huge record from being held on to.
const maxPooledBatch = 4 * blockSize

var batches sync.Pool // of *frame.Batch

// Stats is what a [Reader] has met so far.
type Stats struct {
	StoredBytes      int64
	LongLinesDropped int64
	Warnings         []string
}

// Reader gives a split's records. It is a [frame.Source], and is not safe for
// concurrent use. Its errors name the file.
type Reader struct {
	ctx   context.Context
	files dfs.FileSystem
	in    conf.Input
	limit int

	current *pieceReader // nil once err is set
	rest    []Piece
	err     error
	stats   Stats // but for the current piece's numbers

	batch  *frame.Batch
	asText frame.Batch
	values frame.Encoder
}

// Open starts to read a split that [Plan] made for in. A record of more than
// recordLimit bytes is a [frame.RecordLimitError].
func Open(ctx context.Context, files dfs.FileSystem, in conf.Input, split Split, recordLimit int) (*Reader, error) {
	r := &Reader{ctx: ctx, files: files, in: in, limit: recordLimit, rest: split.Pieces}
	if r.openNext(); r.err != nil && !errors.Is(r.err, io.EOF) {
		return nil, r.err
	}
	return r, nil
}

func (r *Reader) openNext() {
	if len(r.rest) == 0 {
		r.err = io.EOF
		return
	}
	piece := r.rest[0]
	r.rest = r.rest[1:]
	var err error
	if r.current, err = openPiece(r.ctx, r.files, r.in, piece, r.limit); err != nil {
		r.err = pieceError(piece, err)
	} else if r.current.warning != "" {
		r.stats.Warnings = append(r.stats.Warnings, r.current.warning)
	}
}

// endPiece goes on to the next piece if err is [io.EOF], and otherwise stops.
func (r *Reader) endPiece(err error) {
	piece := r.current.file.piece
	if changed := r.current.file.finish(); changed != nil {
		err = changed // which also explains any damage
	}
	if errors.Is(err, io.EOF) {
		r.stats.StoredBytes += piece.Length - r.current.storedBytes()
		err = nil
	}
	if closeErr := r.closePiece(); err == nil {
		err = closeErr
	}
	if err != nil {
		r.err = pieceError(piece, err)
		return
	}
	r.openNext()
}

func (r *Reader) closePiece() error {
	r.stats = r.Stats()
	err := r.current.close()
	r.current = nil
	return err
}

func pieceError(piece Piece, err error) error {
	if _, ok := errors.AsType[*codec.DamageError](err); ok {
		err = fmt.Errorf("%w; replace the file, or leave it out", err)
	}
	return fileError(piece.Path, err)
}

// Next implements [frame.Source].
func (r *Reader) Next() (*frame.Batch, error) {
	for r.err == nil {
		if r.batch == nil {
			if r.batch, _ = batches.Get().(*frame.Batch); r.batch == nil {
				r.batch = new(frame.Batch)
			}
		}
		batch, err := r.batch, r.current.records.Read(r.batch)
		if err == nil && r.in.Format == conf.SequenceAsTextInput {
			batch, err = r.showAsText(batch)
		}
		if err == nil {
			return batch, nil
		}
		r.endPiece(err)
	}
	return nil, r.err
}

func (r *Reader) showAsText(b *frame.Batch) (text *frame.Batch, err error) {
	if b.KeyType == conf.Text && b.ValueType == conf.Text {
		return b, nil
	}
	text = &r.asText
	text.Reset(conf.Text, conf.Text)
	for i := range b.Pairs {
		start := uint32(len(text.Data))
		if text.Data, err = frame.AppendText(text.Data, b.KeyType, b.Key(i)); err != nil {
			return nil, err
		}
		middle := uint32(len(text.Data))
		if text.Data, err = frame.AppendText(text.Data, b.ValueType, b.Value(i)); err != nil {
			return nil, err
		}
		text.Pairs = append(text.Pairs, frame.Pair{KeyStart: start, KeyEnd: middle, ValueStart: middle, ValueEnd: uint32(len(text.Data))})
	}
	return text, nil
}

// NextValues is used instead of Next. It returns the value and an LF for each
// of at least one record, valid until the next call, or an error: [io.EOF]
// after the last. Plain lines are handed over as they were read, uncopied.
func (r *Reader) NextValues() (lines []byte, records int, err error) {
	for r.err == nil {
		if r.current.lines == nil || r.current.lines.keyed {
			return r.encodeValues()
		}
		if lines, records, err = r.current.lines.readLines(); err == nil {
			return lines, records, nil
		}
		r.endPiece(err)
	}
	return nil, 0, r.err
}

// Origin says where the latest lines from NextValues lie, if a local file holds
// those very bytes. The descriptor is valid as long as they are. Whoever takes
// the bytes from there must call [Split.Check] when they have been read.
func (r *Reader) Origin() (fd int, offset int64, ok bool) {
	p := r.current
	if p == nil || p.lines == nil || p.lines.blockStart < 0 || p.decompressor != nil {
		return 0, 0, false
	}
	local, ok := p.file.File.(interface{ Fd() uintptr })
	if !ok {
		return 0, 0, false
	}
	return int(local.Fd()), p.lines.blockStart, true
}

func (r *Reader) encodeValues() (lines []byte, records int, err error) {
	batch, err := r.Next()
	if err != nil {
		return nil, 0, err
	}
	if r.values == nil {
		r.values = frame.NewEncoder(conf.Framing{Protocol: conf.ValueLines})
	}
	frames, err := r.values.Encode(batch)
	if err != nil {
		r.endPiece(err)
		return nil, 0, r.err
	}
	return frames.Data, len(batch.Pairs), nil
}

// Stats returns the totals so far. It may be called after Close.
func (r *Reader) Stats() Stats {
	stats := r.stats
	if r.current != nil {
		stats.StoredBytes += r.current.storedBytes()
		stats.LongLinesDropped += r.current.dropped()
	}
	return stats
}

// Close ends the reading, and with it the life of what Next or NextValues returned.
func (r *Reader) Close() error {
	if r.batch != nil && cap(r.batch.Data) <= maxPooledBatch {
		batches.Put(r.batch)
	}
	r.batch, r.err = nil, fs.ErrClosed
	if r.current == nil {
		return nil
	}
	return r.closePiece()
}
