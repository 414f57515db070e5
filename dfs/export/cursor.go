package export

import (
	"context"
	"errors"
	"io"
)

const (
	leastSpan = 32 << 10
	mostSpan  = 8 << 20
	// briskSpan is reached quickly, as the waste of so little costs less than a round trip.
	briskSpan = 512 << 10
	// mostLead is how much must be left of what has been asked for, at most, before more is.
	mostLead = 1 << 20
)

// cursor follows reads that each start where the last ended, and asks for spans
// ahead of them. No reader says where it will stop, so spans grow with what it
// has read: a long run wastes an eighth at most, and a lone read nothing much.
type cursor struct {
	start, at int64 // of the run of reads
	spans     []*span
}

// span is the bytes from the end of the span before it.
type span struct {
	end    int64
	cancel context.CancelFunc
	ready  chan struct{} // closed once the rest is set
	header header
	body   io.ReadCloser
	err    error
}

func (c *cursor) read(f *file, p []byte, offset int64) (n int, err error) {
	if offset != c.at {
		c.drop()
		c.start, c.at = offset, offset
	}
	if len(p) > 0 {
		c.askAhead(f, int64(len(p)))
	}
	for n < len(p) && err == nil {
		var more int
		more, err = c.readSpan(f, p[n:])
		n += more
	}
	if err != nil {
		c.drop()
	}
	return n, err
}

func (c *cursor) askAhead(f *file, size int64) {
	asked, need := c.at, c.at+size
	if len(c.spans) > 0 {
		asked = c.spans[len(c.spans)-1].end
	}
	run := c.at - c.start
	step := min(max(min(run, briskSpan), run/16), mostSpan)
	end := min(max(max(asked, need)+step, asked+leastSpan), max(need, f.opened.Size))
	if asked >= need+min(step, mostLead) || end <= asked {
		return
	}
	ctx, cancel := context.WithCancel(f.ctx)
	s := &span{end: end, cancel: cancel, ready: make(chan struct{})}
	c.spans = append(c.spans, s)
	go func() {
		defer close(s.ready)
		s.header, s.body, s.err = f.client.download(ctx, reading{Target: f.client.target(f.path), Offset: asked, Length: end - asked})
	}()
}

// readSpan reads from the first span. If that ends early, so has the file.
func (c *cursor) readSpan(f *file, p []byte) (int, error) {
	s := c.spans[0]
	if <-s.ready; s.err != nil {
		return 0, decodeError(f.ctx, "read", f.path, s.err)
	}
	if err := f.checkSame(s.header); err != nil {
		return 0, err
	}
	n, err := fill(s.body, p[:min(int64(len(p)), s.end-c.at)])
	if c.at += int64(n); errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	if err == nil && c.at == s.end {
		err = finish(s.body)
		s.close()
		c.spans = c.spans[1:]
	}
	return n, decodeError(f.ctx, "read", f.path, err)
}

func (s *span) close() {
	s.cancel()
	if <-s.ready; s.body != nil {
		_ = s.body.Close()
	}
}

func (c *cursor) drop() {
	for _, s := range c.spans {
		s.close()
	}
	c.spans = nil
}
