package shuffle

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"gomr/dfs/chunk"
)

// fetchTries allows for a way to the holder that breaks, and for the one that replaces it.
const fetchTries = 3

var errBadNote = errors.New("it does not send the map output that was asked for")

// fetch receives what one holder has of a query.
type fetch struct {
	query  Query
	holder chunk.Holder
	// wanted are the holder's places in query.Chunks, and so in shares. Of
	// these the first few are settled: they have arrived, or are in unread.
	wanted  []int
	settled int
	shares  [][]run
	unread  []*chunk.UnreadError

	writer runWriter
	landed chunk.ID
	note   []byte // scratch
}

// land puts the holder's runs in one new chunk.
func (f *fetch) land(ctx context.Context, store *chunk.Store, buffer []byte) error {
	to, err := store.Create()
	if err != nil {
		return err
	}
	defer to.Discard()
	f.writer = runWriter{to: to, buffer: buffer}
	for try := 1; ; try++ {
		err := f.request(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case f.writer.err != nil:
			return f.writer.err
		case err == nil:
			return f.commit()
		case try == fetchTries:
			return chunk.UnreadFrom(f.holder, err, f.ids(f.wanted)...)
		}
	}
}

func (f *fetch) commit() (err error) {
	if len(f.unread) > 0 {
		return chunk.JoinUnread(f.unread)
	}
	f.landed, err = f.writer.commit()
	for _, place := range f.wanted {
		for i := range f.shares[place] {
			f.shares[place][i].chunk = f.landed
		}
	}
	return err
}

func (f *fetch) ids(places []int) []chunk.ID {
	ids := make([]chunk.ID, len(places))
	for i, place := range places {
		ids[i] = f.query.Chunks[place]
	}
	return ids
}

// request asks for the chunks that are not settled.
func (f *fetch) request(ctx context.Context) error {
	ids := f.ids(f.wanted[f.settled:])
	stream, err := f.query.Fetch(ctx, f.holder, Request{Chunks: ids, Partition: f.query.Partition, Range: f.query.Range})
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	for _, id := range ids {
		if f.shares[f.wanted[f.settled]], err = f.receiveChunk(stream, id); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		f.settled++
	}
	// Reading the end leaves the connection fit for another call.
	switch _, err := f.readNote(stream, 1); {
	case err == nil:
		return errBadNote
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

// receiveChunk returns one chunk's runs, which lack the chunk that they land in.
func (f *fetch) receiveChunk(stream io.Reader, id chunk.ID) (runs []run, err error) {
	var left int64 // of the last run
	for {
		head, err := f.readNote(stream, noteHeadSize)
		if err != nil {
			return nil, err
		}
		kind, size := head[0], int64(binary.LittleEndian.Uint32(head[1:]))
		if kind == dataNote && size <= left {
			if err := f.writer.readFrom(stream, size); err != nil {
				return nil, err
			}
			left -= size
			continue
		}
		if size > longestNote {
			return nil, errBadNote
		}
		switch body, err := f.readNote(stream, int(size)); {
		case err != nil:
			return nil, err
		case kind == unreadNote:
			f.unread = append(f.unread, chunk.UnreadFrom(f.holder, errors.New(string(body)), id))
			return nil, nil
		case kind == doneNote && left == 0 && string(body) == string(id):
			return runs, nil
		case kind == runNote && left == 0:
			r, err := parseRunNote(body)
			if err != nil {
				return nil, err
			}
			r.offset, left = f.writer.size(), r.length
			runs = append(runs, r)
		default:
			return nil, errBadNote
		}
	}
}

// readNote returns bytes that are valid until its next call.
func (f *fetch) readNote(stream io.Reader, size int) ([]byte, error) {
	f.note = slices.Grow(f.note[:0], size)[:size]
	_, err := io.ReadFull(stream, f.note)
	return f.note, err
}

func parseRunNote(body []byte) (run, error) {
	var words [runNoteWords]int64
	size, err := binary.Decode(body, binary.LittleEndian, words[:])
	if err != nil || words[1] <= 0 || words[2] < 0 || words[3] < 0 || words[3] >= 1<<40 {
		return run{}, errBadNote
	}
	if words[0] != formatVersion {
		return run{}, fmt.Errorf("it sends map output of version %d, not %d", words[0], formatVersion)
	}
	return run{length: words[1], records: words[2], largestItem: words[3], firstKey: bytes.Clone(body[size:])}, nil
}

// readFrom writes so many bytes of r, which it reads straight into the buffer.
func (w *runWriter) readFrom(r io.Reader, size int64) error {
	for size > 0 && w.err == nil {
		room := w.buffer[len(w.buffer):cap(w.buffer)]
		n, err := io.ReadFull(r, room[:min(int64(len(room)), size)])
		if w.buffer = w.buffer[:len(w.buffer)+n]; n == len(room) {
			w.flush()
		}
		if size -= int64(n); err != nil {
			return err
		}
	}
	return w.err
}
