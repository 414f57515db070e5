package rpc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/s2"
)

// blockSize is the most bytes that a frame of a download or upload stands for.
const blockSize = 128 << 10

// block holds a frame. It has room for what s2 adds to bytes that do not shrink.
type block [headerSize + blockSize + 64]byte

var blockPool = sync.Pool{New: func() any { return new(block) }}

func getBlock() *block { return blockPool.Get().(*block) }

// frame fills in the header of a frame with size bytes, and returns the frame.
func (b *block) frame(kind frameKind, size int) []byte {
	b[0] = byte(kind)
	binary.BigEndian.PutUint32(b[1:], uint32(size))
	return b[:headerSize+size]
}

// maxSkip is the most blocks that go uncompressed after one that did not shrink.
const maxSkip = 32

// blockWriter turns bytes into frames. Its first error is final.
type blockWriter struct {
	send   func(frame []byte) error
	packed bool

	block *block
	used  int
	err   error

	skip, lastSkip int // blocks not to compress
}

func (w *blockWriter) Write(p []byte) (written int, err error) {
	for written < len(p) && w.err == nil {
		n := copy(w.room(), p[written:])
		written += n
		w.filled(n)
	}
	return written, w.err
}

// ReadFrom spares io.Copy its buffer and a copy.
func (w *blockWriter) ReadFrom(r io.Reader) (written int64, err error) {
	for w.err == nil {
		n, err := r.Read(w.room())
		written += int64(n)
		w.filled(n)
		if err == io.EOF {
			break
		}
		if err != nil {
			return written, err
		}
	}
	return written, w.err
}

func (w *blockWriter) room() []byte {
	if w.block == nil {
		w.block = getBlock()
	}
	return w.block[headerSize+w.used : headerSize+blockSize]
}

func (w *blockWriter) filled(n int) {
	if w.used += n; w.used == blockSize {
		w.flush()
	}
}

// flush sends what has been written.
func (w *blockWriter) flush() {
	size := w.used
	if size == 0 || w.err != nil {
		return
	}
	w.used = 0
	if w.packed && w.skip == 0 {
		small := getBlock()
		defer blockPool.Put(small)
		n := len(s2.Encode(small[headerSize:], w.block[headerSize:headerSize+size])) //nolint:staticcheck // its successor packs more slowly
		if n < size-size/8 {
			w.lastSkip = 0
			w.err = w.send(small.frame(packedFrame, n))
			return
		}
		w.lastSkip = min(2*w.lastSkip+1, maxSkip)
		w.skip = w.lastSkip
	} else if w.skip > 0 {
		w.skip--
	}
	w.err = w.send(w.block.frame(plainFrame, size))
}

var errFinished = errors.New("the transfer is over")

// release drops what has not been sent, and fails later writes.
func (w *blockWriter) release() {
	if w.block != nil {
		blockPool.Put(w.block)
	}
	w.block, w.used, w.err = nil, 0, errFinished
}

// blockReader turns frames into bytes. It gives io.EOF only after a reply
// frame. Its first error is final.
type blockReader struct {
	r io.Reader

	plain    int    // bytes of the current frame that are still in r
	unpacked []byte // bytes of the current frame that are in block
	block    *block
	ended    bool // the last frame has been read
	err      error
}

func (b *blockReader) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 && b.err == nil {
		switch {
		case len(b.unpacked) > 0:
			n = copy(p, b.unpacked)
			b.unpacked = b.unpacked[n:]
		case b.plain > 0:
			n, err = b.r.Read(p[:min(len(p), b.plain)])
			b.plain -= n
			b.err = endedEarly(err)
		default:
			n, b.err = b.nextFrame(p)
		}
	}
	if n > 0 {
		return n, nil
	}
	return 0, b.err
}

// nextFrame starts on a frame. It unpacks it straight into p if it fits there.
func (b *blockReader) nextFrame(p []byte) (int, error) {
	kind, size, err := readHeader(b.r)
	switch {
	case err != nil:
		return 0, err
	case kind != plainFrame && kind != packedFrame:
		return 0, b.lastFrame(kind, size)
	case size > blockSize:
		return 0, errBlockTooLarge(size)
	case kind == plainFrame:
		b.plain = size
		return 0, nil
	}
	small := getBlock()
	defer blockPool.Put(small)
	packed := small[:size]
	if _, err := io.ReadFull(b.r, packed); err != nil {
		return 0, endedEarly(err)
	}
	if size, err = s2.DecodedLen(packed); err != nil {
		return 0, fmt.Errorf("bad block: %w", err)
	}
	if size > blockSize {
		return 0, errBlockTooLarge(size)
	}
	fits := size <= len(p)
	if !fits {
		if b.block == nil {
			b.block = getBlock()
		}
		p = b.block[:]
	}
	if _, err := s2.Decode(p[:size:size], packed); err != nil {
		return 0, fmt.Errorf("bad block: %w", err)
	}
	if fits {
		return size, nil
	}
	b.unpacked = p[:size]
	return 0, nil
}

func (b *blockReader) lastFrame(kind frameKind, size int) error {
	var message bytes.Buffer
	if err := readMessage(b.r, kind, size, &message); err != nil {
		return err
	}
	b.ended = kind != eventFrame
	return outcome(kind, message.Bytes(), func([]byte) error { return io.EOF })
}

func errBlockTooLarge(size int) error {
	return fmt.Errorf("bad block: %d bytes is over the limit of %d", size, blockSize)
}

// release fails later reads.
func (b *blockReader) release() {
	if b.block != nil {
		blockPool.Put(b.block)
	}
	b.block, b.unpacked, b.err = nil, nil, errFinished
}
