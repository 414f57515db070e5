package shuffle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unsafe"

	"gomr/dfs/chunk"
)

// A run is a sequence of items in order of sort key. An item is stored as
//
//	shared    bytes of the sort key that the item before it has too
//	length    of the sort key
//	rank<<2 | keyApart<<1 | many
//	size      of the frames
//	records, repeat    only if many
//	the sort key from shared, up to where it goes on in the frames
//	frames
//
// with every number a uvarint.

// item is one or more records that have the same key.
type item struct {
	sortKey []byte
	rank    int // the length of the rank that sortKey starts with
	// keyApart is set if frames does not start with the rest of sortKey.
	keyApart bool
	frames   []byte
	// frames holds records records, and stands for repeat copies of itself.
	records, repeat int
}

const (
	manyFlag     = 1
	keyApartFlag = 2
	flagBits     = 2
	maxHeader    = 6 * binary.MaxVarintLen32
	// A group is cut into items of about this size, so that a merge never
	// holds a whole one.
	itemSize = 16 << 10
	// writeBufferSize fits the processor's second-level cache.
	writeBufferSize = 256 << 10
)

// run locates a run in a chunk.
type run struct {
	chunk          chunk.ID
	offset, length int64
	records        int64
	largestItem    int64 // in bytes, with its whole sort key
	fencesLength   int64
	// firstKey is the first item's sort key, if the run starts at a fence.
	firstKey []byte
}

// runWriter writes runs one after another into a chunk. Its first error sticks.
type runWriter struct {
	to        *chunk.Writer
	buffer    []byte
	flushed   int64
	current   run
	fences    []byte // of current
	lastFence int64
	err       error
}

// add appends an item, given the sort key of the one before it in the run.
func (w *runWriter) add(it *item, previous []byte) {
	shared := commonPrefix(previous, it.sortKey)
	flags, stored := it.rank<<flagBits, it.rank
	if it.keyApart {
		flags, stored = flags|keyApartFlag, len(it.sortKey)
	}
	many := it.records > 1 || it.repeat > 1
	if many {
		flags |= manyFlag
	}
	if !many && shared|len(it.sortKey)|flags|len(it.frames) < 0x80 && cap(w.buffer)-len(w.buffer) >= 4 {
		w.buffer = append(w.buffer, byte(shared), byte(len(it.sortKey)), byte(flags), byte(len(it.frames)))
	} else {
		header := make([]byte, 0, maxHeader)
		for _, n := range [...]int{shared, len(it.sortKey), flags, len(it.frames)} {
			header = binary.AppendUvarint(header, uint64(n))
		}
		if many {
			header = binary.AppendUvarint(binary.AppendUvarint(header, uint64(it.records)), uint64(it.repeat))
		}
		w.write(header)
	}
	if shared < stored {
		w.write(it.sortKey[shared:stored])
	}
	w.write(it.frames)

	size := maxHeader + len(it.frames)
	if stored > 0 {
		size += stored + len(it.sortKey) // a reader rebuilds the sort key
	}
	w.current.largestItem = max(w.current.largestItem, int64(size))
	w.current.records += int64(it.records) * int64(it.repeat)
}

// write flushes only full buffers: the page cache takes aligned writes in larger pages.
func (w *runWriter) write(data []byte) {
	for {
		n := copy(w.buffer[len(w.buffer):cap(w.buffer)], data)
		w.buffer = w.buffer[:len(w.buffer)+n]
		if data = data[n:]; len(data) == 0 {
			return
		}
		w.flush()
	}
}

func (w *runWriter) flush() {
	if w.err == nil {
		_, w.err = w.to.Write(w.buffer)
	}
	w.flushed += int64(len(w.buffer))
	w.buffer = w.buffer[:0]
}

func (w *runWriter) size() int64 { return w.flushed + int64(len(w.buffer)) }

// endRun returns the items added since the last call, as a run that lacks its chunk.
func (w *runWriter) endRun() run {
	ended := w.current
	ended.length, ended.fencesLength = w.size()-ended.offset, int64(len(w.fences))
	w.write(w.fences)
	w.current, w.fences, w.lastFence = run{offset: w.size()}, w.fences[:0], 0
	return ended
}

func (w *runWriter) commit() (chunk.ID, error) {
	if w.flush(); w.err != nil {
		return "", w.err
	}
	return w.to.Commit()
}

// runReader steps through a run. Its item is valid until the next step.
type runReader struct {
	item
	shared int // bytes of sortKey that the item before had too

	from   io.Reader
	buffer []byte
	unread []byte // in buffer
	ended  bool   // from has no more
	keys   []byte // backs a sortKey that is not stored in one piece
}

var errBadItem = fmt.Errorf("%w: a sorted run is malformed", chunk.ErrCorrupt)

// next steps to the next item, or returns [io.EOF].
func (r *runReader) next() error {
	if len(r.unread) < maxHeader {
		if err := r.fill(maxHeader); err != nil {
			return err
		}
		if len(r.unread) == 0 {
			return io.EOF
		}
	}
	var length, flags, size int
	r.records, r.repeat = 1, 1
	if h := r.unread; len(h) >= 4 && (h[0]|h[1]|h[2]|h[3]) < 0x80 {
		r.shared, length, flags, size = int(h[0]), int(h[1]), int(h[2]), int(h[3])
		r.unread = h[4:]
	} else {
		r.shared, length, flags, size = r.number(), r.number(), r.number(), r.number()
	}
	if flags&manyFlag != 0 {
		r.records, r.repeat = r.number(), r.number()
	}
	r.rank, r.keyApart = flags>>flagBits, flags&keyApartFlag != 0
	stored := r.rank
	if r.keyApart {
		stored = length
	}
	suffix, kept := max(stored-r.shared, 0), min(r.shared, stored)
	if r.shared|length|flags|size|(r.records-1)|(r.repeat-1)|(length-r.shared)|(length-r.rank)|(size+stored-length)|(len(r.keys)-kept) < 0 {
		return errBadItem
	}
	if len(r.unread) < suffix+size {
		if err := r.fill(suffix + size); err != nil {
			return err
		}
		if len(r.unread) < suffix+size {
			return errBadItem
		}
	}
	r.frames = r.unread[suffix : suffix+size]
	if stored == 0 {
		r.sortKey = r.frames[:length]
	} else {
		r.keys = append(r.keys[:kept], r.unread[:suffix+length-stored]...)
		r.sortKey = r.keys
	}
	// A merge reads more runs at once than the processor follows by itself.
	r.unread = r.unread[suffix+size:]
	prefetch(unsafe.Pointer(unsafe.SliceData(r.unread)), 3*cacheLine)
	return nil
}

// number takes a uvarint from the unread bytes, or returns -1.
func (r *runReader) number() int {
	n, size := binary.Uvarint(r.unread)
	if size <= 0 || n >= 1<<35 {
		return -1
	}
	r.unread = r.unread[size:]
	return int(n)
}

// fill reads until need bytes are unread, the buffer is full or the run ends.
func (r *runReader) fill(need int) error {
	if r.ended {
		return nil
	}
	have := copy(r.buffer, r.unread)
	for have < min(need, len(r.buffer)) && !r.ended {
		n, err := r.from.Read(r.buffer[have:])
		have += n
		if r.ended = errors.Is(err, io.EOF); err != nil && !r.ended {
			return err
		}
	}
	r.unread = r.buffer[:have]
	return nil
}
