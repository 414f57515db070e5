package input

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"gomr/conf"
	"gomr/streaming/frame"
)

// header is a copy of a file's first record.
type header struct {
	file   string
	batch  frame.Batch // as Next gives it
	framed []byte      // as NextValues does
}

// takeHeader passes the first record of a file, and returns it unless there is none.
func (p *pieceReader) takeHeader() (*header, error) {
	h := &header{file: p.piece.Shown()}
	var err error
	switch {
	case p.msgpack != nil:
		err = h.takeMsgpack(p.msgpack)
	case p.lines != nil:
		err = h.takeText(p.lines)
	default:
		err = io.EOF
	}
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return h, err
}

func (h *header) takeMsgpack(s *msgpackScanner) error {
	first, err := s.next(1)
	if err != nil {
		return err
	}
	h.batch, h.framed = *first, bytes.Clone(first.Data)
	h.batch.Data, h.batch.Pairs = h.framed, slices.Clone(first.Pairs)
	return nil
}

func (h *header) takeText(s *lineScanner) error {
	// Empty rows may put the header past the piece's end.
	defer func(end int64) { s.end = end }(s.end)
	s.end = math.MaxInt64
	first, offset, err := s.next()
	if err != nil {
		return err
	}
	h.batch.Reset(conf.Long, conf.Text)
	h.batch.Append(binary.BigEndian.AppendUint64(nil, uint64(s.keyAt(offset))), first)
	h.framed = slices.Concat(first, s.endingAfter(first))
	return nil
}

// noteHeader makes the header of the first file that has one the split's, and
// makes sure that those of the other files, which are left out, say the same.
func (r *Reader) noteHeader(piece Piece) error {
	h := r.current.header
	if piece.Start > 0 {
		piece = piece.whole()
		piece.Length = 1
		first, err := openPiece(r.ctx, r.files, r.in, piece, r.limit, nil)
		if err != nil {
			return err
		}
		h = first.header
		if err := first.close(); err != nil {
			return err
		}
	}
	switch {
	case h == nil:
	case r.header == nil:
		r.header = h
	case !bytes.Equal(h.framed, r.header.framed):
		return fmt.Errorf("its header, %.80q, differs from %.80q of %s, with which it shares a mapper; make them the same, or leave out `split: pack`",
			h.batch.Value(0), r.header.batch.Value(0), r.header.file)
	}
	return nil
}

// dueHeader returns the split's header once, as soon as it is known.
func (r *Reader) dueHeader() *header {
	if r.header == nil || r.headerGiven {
		return nil
	}
	r.headerGiven = true
	return r.header
}
