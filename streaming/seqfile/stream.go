package seqfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"gomr/streaming/frame"
)

const maxVLongSize = 9

var errCut = errors.New("the data is cut short, or a stored length is wrong")

// stream reads the format's fields. It keeps its first error, and from then
// on gives zeros, so that a caller checks once for a run of fields.
type stream struct {
	in     *bufio.Reader
	offset int64
	err    error
	large  []byte // holds a field that does not fit in's buffer
}

func (s *stream) fail(err error) {
	if errors.Is(err, io.EOF) {
		err = errCut
	}
	if s.err == nil {
		s.err = err
	}
}

// take returns the next n bytes, which are valid until the next call. Memory
// grows with the bytes that arrive, not with n.
func (s *stream) take(n int) []byte {
	if s.err != nil {
		return nil
	}
	if n > s.in.Size() {
		s.large = s.large[:0]
		for len(s.large) < n && s.err == nil {
			s.large = append(s.large, s.take(min(n-len(s.large), s.in.Size()))...)
		}
		return s.large
	}
	field, err := s.in.Peek(n)
	if err != nil {
		s.fail(err)
		return nil
	}
	s.skip(n)
	return field
}

func (s *stream) skip(n int) {
	n, err := s.in.Discard(n)
	s.offset += int64(n)
	if err != nil {
		s.fail(err)
	}
}

func (s *stream) uint32() uint32 {
	if field := s.take(4); field != nil {
		return binary.BigEndian.Uint32(field)
	}
	return 0
}

// size reads a length or a count in Hadoop's variable-length form.
func (s *stream) size() int {
	field, readErr := s.in.Peek(maxVLongSize)
	n, used, err := frame.ParseVLong(field)
	switch {
	case readErr != nil && !errors.Is(readErr, io.EOF):
		s.fail(readErr)
	case err != nil:
		s.fail(errCut)
	case n < 0 || n > math.MaxInt32:
		s.fail(fmt.Errorf("a stored length is %d", n))
	}
	if s.err != nil {
		return 0
	}
	s.skip(used)
	return int(n)
}

// expectEnd fails unless all has been read. Reaching the end is also what
// makes a decompressor check its checksum.
func (s *stream) expectEnd() {
	if _, err := s.in.Peek(1); err == nil {
		s.fail(errors.New("a block holds more than its records"))
	} else if !errors.Is(err, io.EOF) {
		s.fail(err)
	}
}
