// Package bunzip decompresses bzip2.
//
// It reads randomised blocks, which Hadoop writes for repetitive data and the
// standard library refuses. A [Reader] holds five bytes for each byte of a
// block, so under 5 MB, however far the data expands.
package bunzip

import (
	"errors"
	"io"
	"math/bits"
)

const (
	streamMagic = "BZh"
	blockMagic  = 0x314159265359
	endMagic    = 0x177245385090
	// levelSize is what each step of the level, 1 to 9, adds to the size of a block.
	levelSize = 100_000
)

// FormatError says how stored bytes break the format.
type FormatError string

func (e FormatError) Error() string { return string(e) }

// The faults that a caller may want to tell from the others.
const (
	ErrHeader   FormatError = "there is no bzip2 header"
	ErrTrailing FormatError = "what follows the last stream is not another one"
	ErrChecksum FormatError = "a checksum does not match"
)

// Reader decompresses one or more streams that are stored back to back.
//
// A cut is [io.ErrUnexpectedEOF] and other damage is a [FormatError]. The
// source's own errors pass through unchanged. A block's checksum is checked
// after its bytes are handed out, so only [io.EOF] vouches for all of them.
//
// The zero value is ready for [Reader.Reset].
type Reader struct {
	in  bitReader
	err error

	headerOffset int64
	blockLimit   int // 0 between streams
	streamSum    uint32

	inBlock   bool
	storedSum uint32
	sum       checksum
	block     block
	unsorter  unsorter
	text      expander
}

// Reset starts on a source, keeping the memory of earlier ones.
func (r *Reader) Reset(source io.Reader) {
	r.in.reset(source)
	r.err, r.blockLimit, r.inBlock = nil, 0, false
}

// Offset returns how many stored bytes have been decoded, which is fewer than
// were read ahead. After [ErrHeader] or [ErrTrailing] it is where the header
// should have started.
func (r *Reader) Offset() int64 {
	if errors.Is(r.err, ErrHeader) || errors.Is(r.err, ErrTrailing) {
		return r.headerOffset
	}
	return r.in.offset()
}

// Read implements [io.Reader].
func (r *Reader) Read(p []byte) (int, error) {
	for len(p) > 0 && r.err == nil {
		if r.inBlock {
			if n := r.text.read(p); n > 0 {
				r.sum.add(p[:n])
				return n, nil
			}
		}
		r.err = r.advance()
	}
	return 0, r.err
}

// advance passes the next boundary of a block or stream.
func (r *Reader) advance() (err error) {
	switch {
	case r.inBlock:
		err = r.endBlock()
	case r.blockLimit == 0:
		err = r.startStream()
	default:
		err = r.startBlockOrEndStream()
	}
	// Whatever was made of bits that are not there, their lack is the cause.
	if r.in.overrun() {
		if errors.Is(r.in.err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return r.in.err
	}
	return err
}

func (r *Reader) startStream() error {
	r.headerOffset = r.in.offset()
	refusal := ErrHeader
	if r.headerOffset > 0 {
		if r.in.exhausted() {
			return r.in.err
		}
		refusal = ErrTrailing
	}
	for _, want := range []byte(streamMagic) {
		if byte(r.in.read(8)) != want {
			return refusal
		}
	}
	level := r.in.read(8) - '0'
	if level < 1 || level > 9 {
		return refusal
	}
	r.blockLimit, r.streamSum = level*levelSize, 0
	return nil
}

func (r *Reader) startBlockOrEndStream() error {
	magic := uint64(r.in.read(24))<<24 | uint64(r.in.read(24))
	if magic != blockMagic && magic != endMagic {
		return FormatError("a block does not start with its marker")
	}
	r.storedSum = uint32(r.in.read(16))<<16 | uint32(r.in.read(16))
	if magic == endMagic {
		if r.storedSum != r.streamSum {
			return ErrChecksum
		}
		r.in.align()
		r.blockLimit = 0
		return nil
	}
	if err := r.block.read(&r.in, r.blockLimit); err != nil {
		return err
	}
	r.text.start(&r.block, &r.unsorter)
	r.sum.reset()
	r.inBlock = true
	return nil
}

func (r *Reader) endBlock() error {
	if r.sum.value() != r.storedSum {
		return ErrChecksum
	}
	r.streamSum = bits.RotateLeft32(r.streamSum, 1) ^ r.storedSum
	r.inBlock = false
	return nil
}
