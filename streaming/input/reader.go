package input

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"

	"gomr/conf"
	"gomr/dfs"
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

	current *pieceReader // nil for PathInput, and once err is set
	rest    []Piece
	err     error
	stats   Stats // but for the current piece's numbers

	header      *header // to be repeated
	headerGiven bool
	// lacking is what ends the last record of the previous file, and waiting is
	// the block that has been read to follow it.
	lacking, waiting []byte
	waitingRecords   int
	// origin is the offset in the current file of the latest block, or -1.
	origin int64

	batch  *frame.Batch
	asText frame.Batch
	values frame.Encoder
}

// Open starts to read a split that [Cut] made for in. A record of more than
// recordLimit bytes is a [frame.RecordLimitError].
func Open(ctx context.Context, files dfs.FileSystem, in conf.Input, split Split, recordLimit int) (*Reader, error) {
	r := &Reader{ctx: ctx, files: files, in: in, limit: recordLimit, rest: split.Pieces, origin: -1}
	if in.Format == conf.PathInput {
		return r, nil
	}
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
	r.current, err = openPiece(r.ctx, r.files, r.in, piece, r.limit, r.warn)
	if err == nil && r.in.Header == conf.RepeatHeader {
		if err = r.noteHeader(piece); err != nil {
			_ = r.closePiece()
		}
	}
	if err != nil {
		r.err = pieceError(r.ctx, r.files, piece, err)
	}
}

func (r *Reader) warn(warning string) { r.stats.Warnings = append(r.stats.Warnings, warning) }

// endPiece goes on to the next piece if err is [io.EOF], and otherwise stops.
func (r *Reader) endPiece(err error) {
	piece := r.current.piece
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
		r.err = pieceError(r.ctx, r.files, piece, err)
		return
	}
	r.openNext()
}

func (r *Reader) closePiece() error {
	r.stats = r.Stats()
	if r.current.leftOutRows() && !slices.Contains(r.stats.Warnings, emptyRowsWarning) {
		r.warn(emptyRowsWarning)
	}
	err := r.current.close()
	r.current = nil
	return err
}

// Next implements [frame.Source]. A repeated header is a batch of its own.
func (r *Reader) Next() (*frame.Batch, error) {
	for r.err == nil {
		if h := r.dueHeader(); h != nil {
			return &h.batch, nil
		}
		if r.batch == nil {
			if r.batch, _ = batches.Get().(*frame.Batch); r.batch == nil {
				r.batch = new(frame.Batch)
			}
		}
		if r.in.Format == conf.PathInput {
			if r.rest, r.err = readPaths(r.batch, r.rest); r.err != nil {
				break
			}
			return r.batch, nil
		}
		batch, err := r.current.readBatch(r.batch)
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

// NextValues is used instead of Next. It returns a block that is valid until the
// next call, or an error: [io.EOF] after the last. A block is the value and an LF
// for each record, or for DelimitedInput, WholeFileInput and MsgpackInput the
// input's own bytes. What needs no change is handed over uncopied.
//
// A repeated header is a block of one record. No record is counted for a whole
// file's later blocks, nor for the delimiter that is put between two files if
// the first does not end in one.
func (r *Reader) NextValues() (block []byte, records int, err error) {
	r.origin = -1
	if r.waiting != nil && r.err == nil {
		block, r.waiting = r.waiting, nil
		return block, r.waitingRecords, nil
	}
	for r.err == nil {
		p := r.current
		if h := r.dueHeader(); h != nil {
			return h.framed, 1, nil
		}
		if p == nil || !p.hasBlocks() {
			return r.encodeValues()
		}
		if block, records, err = p.readBlock(); err != nil {
			if p.lines != nil && p.lines.lacking != nil {
				r.lacking = p.lines.lacking
			}
			r.endPiece(err)
			continue
		}
		switch {
		case r.lacking != nil:
			r.waiting, r.waitingRecords = block, records
			block, records, r.lacking = r.lacking, 0, nil
		case p.lines != nil:
			r.origin = p.lines.blockStart
		case p.msgpack != nil:
			r.origin = p.msgpack.offset - int64(len(block))
		case p.whole != nil && len(block) > 0:
			r.origin = p.w.offset - int64(len(block))
		}
		return block, records, nil
	}
	return nil, 0, r.err
}

// Origin says where the latest lines from NextValues lie, if a local file holds
// those very bytes. The descriptor is valid as long as they are. Whoever takes
// the bytes from there must call [Split.Check] when they have been read.
func (r *Reader) Origin() (fd int, offset int64, ok bool) {
	p := r.current
	if p == nil || r.origin < 0 || p.decompressor != nil || p.piece.Expanded {
		return 0, 0, false
	}
	local, ok := p.file.File.(interface{ Fd() uintptr })
	if !ok {
		return 0, 0, false
	}
	return int(local.Fd()), r.origin, true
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
		r.endPiece(err) // paths, which have no piece open, cannot fail here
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
