package input

import (
	"bytes"
	"errors"
	"io"
	"math/bits"
	"sync"
)

const (
	// blockSize is the most that is read at once: small enough to stay in a
	// core's cache while it is scanned and passed on.
	blockSize = 256 << 10
	// overread is what is read past the expected end, where a last record usually ends.
	overread = 4 << 10
)

var buffers sync.Pool // of *[]byte, none larger than blockSize

// window is the bytes of a stream that have been read and not yet used.
type window struct {
	source io.Reader
	data   []byte // has room for one more byte after it
	offset int64  // of data in the stream
	eof    bool   // the stream ends with data

	// until is the offset at which reading is expected to end, and most, unless
	// 0, is how much data is expected to hold at most. Both only save memory.
	until int64
	most  int

	buffer *[]byte
}

func (w *window) advance(n int) {
	w.data = w.data[n:]
	w.offset += int64(n)
}

// fill reads on. It may move data, and overwrite what came before it.
func (w *window) fill() error {
	// Reads shrink towards the expected end, and double beyond it.
	distance := w.until - w.offset - int64(len(w.data))
	want := int(min(max(distance, -distance)+overread, blockSize))
	room := w.makeRoom(want)
	n := 0
	for n < len(room) && !w.eof {
		more, err := w.source.Read(room[n:])
		n += more
		if w.eof = errors.Is(err, io.EOF); err != nil && !w.eof {
			return err
		}
	}
	w.data = w.data[:len(w.data)+n]
	return nil
}

// makeRoom moves data to the start of the buffer, and returns the bytes that
// follow it: at most want, and at least half as many.
func (w *window) makeRoom(want int) []byte {
	if w.buffer == nil {
		if w.buffer, _ = buffers.Get().(*[]byte); w.buffer == nil {
			w.buffer = new([]byte)
		}
	}
	kept, buffer := len(w.data), *w.buffer
	if len(buffer) < max(want, kept+want/2+1) {
		size := 1 << bits.Len(uint(kept+want-1))
		if size > blockSize && w.most > 0 && size >= w.most {
			size = max(w.most, kept) + 2*blockSize
		}
		buffer = make([]byte, size)
		*w.buffer = buffer
		copy(buffer, w.data)
	} else if cap(w.data) != cap(buffer) {
		copy(buffer, w.data)
	}
	w.data = buffer[:kept]
	return buffer[kept:min(kept+want, len(buffer)-1)]
}

// require reads until there are n bytes, or no more.
func (w *window) require(n int) error {
	for len(w.data) < n && !w.eof {
		if err := w.fill(); err != nil {
			return err
		}
	}
	return nil
}

// skipTo advances to an offset that is not behind it, or returns [io.EOF] if the stream ends first.
func (w *window) skipTo(offset int64) error {
	for w.offset+int64(len(w.data)) < offset {
		if w.eof {
			return io.EOF
		}
		w.advance(len(w.data))
		if err := w.fill(); err != nil {
			return err
		}
	}
	w.advance(int(offset - w.offset))
	return nil
}

// seek advances to the next mark, or returns [io.EOF] if none starts before stop.
func (w *window) seek(mark []byte, stop int64) error {
	for w.offset < stop {
		if i := bytes.Index(w.data, mark); i >= 0 {
			if w.advance(i); w.offset < stop {
				return nil
			}
			break
		}
		if w.eof {
			break
		}
		w.advance(max(len(w.data)-len(mark)+1, 0))
		if err := w.fill(); err != nil {
			return err
		}
	}
	return io.EOF
}

func (w *window) release() {
	if w.buffer != nil && len(*w.buffer) <= blockSize {
		buffers.Put(w.buffer)
	}
	w.buffer, w.data = nil, nil
}

// finder looks for a mark in a window. It remembers how far it has looked, so
// that asking again after each fill or advance takes linear time in all.
type finder struct {
	mark  []byte
	clear int64 // no mark starts between the window's offset and this one
}

// index returns where the first mark starts in w.data, or -1.
func (f *finder) index(w *window) int {
	from := int(max(f.clear-w.offset, 0))
	if from >= len(w.data) {
		return -1
	}
	i := bytes.Index(w.data[from:], f.mark)
	if i < 0 {
		f.clear = w.offset + int64(len(w.data)-len(f.mark)+1)
		return -1
	}
	f.clear = w.offset + int64(from+i)
	return from + i
}
