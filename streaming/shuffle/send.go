package shuffle

import (
	"context"
	"encoding/binary"
	"io"
	"sync"

	"gomr/dfs/chunk"
)

// Request names one holder's share of a merge.
type Request struct {
	Chunks    []chunk.ID
	Partition int
	Range     *Range
}

// Fetcher returns what a holder's [Send] writes.
type Fetcher func(ctx context.Context, from chunk.Holder, request Request) (io.ReadCloser, error)

// What Send writes is a series of notes: each a kind, the size of its body in
// four little-endian bytes, and the body. For each chunk of the request in turn,
// there is a runNote and its dataNotes for every run, and then a doneNote. An
// unreadNote ends a chunk's notes early.
const (
	// runNote has formatVersion and the run's length, records and largest item as words, then its first key.
	runNote byte = iota + 1
	// dataNote has more of the run.
	dataNote
	// doneNote has the chunk's id.
	doneNote
	// unreadNote has the reason why the chunk cannot be read.
	unreadNote

	noteHeadSize = 5
	runNoteWords = 4
	// longestNote bounds the body of all but a dataNote.
	longestNote = 8 << 10
	// leastRoom is more than any such note, and enough for a chunk to be read with no buffer of its own.
	leastRoom = 32 << 10
)

var sendBuffers = sync.Pool{New: func() any { return new([writeBufferSize]byte) }}

// Send writes each requested chunk's runs as they are stored. What is wrong with
// a chunk is told in the stream, so its error is only ever w's or ctx's.
func Send(ctx context.Context, store *chunk.Store, request Request, w io.Writer) error {
	buffer := sendBuffers.Get().(*[writeBufferSize]byte)
	defer sendBuffers.Put(buffer)
	s := sender{ctx: ctx, to: w, buffer: buffer[:0]}
	for _, id := range request.Chunks {
		if err := s.sendChunk(store, id, request); err != nil {
			s.note(unreadNote, []byte(err.Error()))
		} else {
			s.note(doneNote, []byte(id))
		}
		if s.err != nil {
			return s.err
		}
	}
	s.flush()
	return s.err
}

// sender gathers notes into large writes. Its first error sticks.
type sender struct {
	ctx    context.Context
	to     io.Writer
	buffer []byte
	err    error
}

// sendChunk returns the chunk's error, and not the sender's.
func (s *sender) sendChunk(store *chunk.Store, id chunk.ID, request Request) error {
	c, err := store.Open(id)
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	runs, err := readIndex(c, id, request.Partition, request.Range)
	if err != nil {
		return err
	}
	var body []byte
	for _, r := range runs {
		stored, err := c.Range(r.offset, r.length)
		if err != nil {
			return err
		}
		body = body[:0]
		for _, word := range [runNoteWords]int64{formatVersion, r.length, r.records, r.largestItem} {
			body = binary.LittleEndian.AppendUint64(body, uint64(word))
		}
		s.note(runNote, append(body, r.firstKey...))
		for left := r.length; left > 0 && s.err == nil; {
			n, err := stored.Read(s.room())
			if err != nil {
				return err
			}
			s.seal(dataNote, n)
			left -= int64(n)
		}
	}
	return nil
}

func (s *sender) note(kind byte, body []byte) { s.seal(kind, copy(s.room()[:longestNote], body)) }

// room returns the place for the next note's body.
func (s *sender) room() []byte {
	if cap(s.buffer)-len(s.buffer) < leastRoom {
		s.flush()
	}
	return s.buffer[len(s.buffer)+noteHeadSize : cap(s.buffer)]
}

// seal makes a note of so many bytes of the room.
func (s *sender) seal(kind byte, size int) {
	s.buffer = binary.LittleEndian.AppendUint32(append(s.buffer, kind), uint32(size))
	s.buffer = s.buffer[:len(s.buffer)+size]
}

func (s *sender) flush() {
	if s.err == nil {
		s.err = s.ctx.Err()
	}
	if s.err == nil {
		_, s.err = s.to.Write(s.buffer)
	}
	s.buffer = s.buffer[:0]
}
