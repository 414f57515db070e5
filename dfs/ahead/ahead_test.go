package ahead

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
)

// source counts what is asked of it.
type source struct {
	content              []byte
	calls, asked, opened atomic.Int64
}

func newSource(size int) *source {
	s := &source{content: make([]byte, size)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(s.content)
	return s
}

func (s *source) fetch(_ context.Context, offset, length int64) (io.ReadCloser, error) {
	s.calls.Add(1)
	s.asked.Add(length)
	s.opened.Add(1)
	size := int64(len(s.content))
	var body io.Reader = bytes.NewReader(s.content[min(offset, size):min(offset+length, size)])
	if offset%2 == 1 {
		body = iotest.DataErrReader(body)
	}
	return struct {
		io.Reader
		io.Closer
	}{body, s}, nil
}

func (s *source) Close() error {
	s.opened.Add(-1)
	return nil
}

func TestAnyReadsGiveTheBytes(t *testing.T) {
	const size = 3<<20 + 5
	s := newSource(size)
	r := NewReader(t.Context(), size, s.fetch)
	var readers sync.WaitGroup
	for seed := range uint64(3) {
		readers.Go(func() {
			rng, offset := rand.New(rand.NewPCG(seed, 1)), 0
			for range 300 {
				if rng.IntN(8) == 0 {
					offset = rng.IntN(size + 10)
				}
				got := make([]byte, 1+rng.IntN(1<<rng.IntN(19)))
				want := s.content[min(offset, size):min(offset+len(got), size)]
				n, err := r.ReadAt(got, int64(offset))
				if !bytes.Equal(got[:n], want) || n == len(got) && err != nil || n < len(got) && !errors.Is(err, io.EOF) {
					t.Errorf("%d bytes at %d: got %d, %v", len(got), offset, n, err)
				}
				offset += n
			}
		})
	}
	if readers.Wait(); r.Close() != nil || s.opened.Load() != 0 {
		t.Errorf("%d streams are open", s.opened.Load())
	}
}

func TestReadingCostsFewCallsAndLittleWaste(t *testing.T) {
	s := newSource(24 << 20)
	for _, test := range []struct{ offset, length, mostCalls, mostAsked int64 }{
		{5 << 20, 100, 1, leastSpan},
		{1 << 20, 16 << 20, 40, 18 << 20},
	} {
		r := NewReader(t.Context(), 24<<20, s.fetch)
		_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.NewSectionReader(r, test.offset, test.length), make([]byte, 64<<10))
		err = errors.Join(err, r.Close())
		if calls, asked := s.calls.Swap(0), s.asked.Swap(0); err != nil || calls > test.mostCalls || asked > test.mostAsked {
			t.Errorf("%d bytes took %d calls and %d bytes: %v", test.length, calls, asked, err)
		}
	}
}
