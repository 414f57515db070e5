package rpc

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

// pipeSilence is how long a pipe's Read waits for a pulse. It is longer than
// an agent's lease, so that a link on a pipe gives its own reasons first.
const pipeSilence = 15 * time.Second

// HandlePipe registers a call whose ends both send bytes, for as long as they
// like. The pipe is as [Pipe]'s, and lasts until the handler returns. Its context
// ends when the pipe is closed, or a Read fails: with [ErrHungUp] if the caller has gone.
func HandlePipe[Request any](s *Server, name string, handle func(ctx context.Context, request Request, pipe io.ReadWriteCloser) error) {
	register(s, name, true, func(ctx context.Context, request Request, x *exchange) (any, error) {
		ctx, cancel := context.WithCancelCause(ctx)
		// A read of x.in that failed, as Close makes one, would have net/http cut the call.
		in := io.MultiReader(io.LimitReader(x.in, int64(x.in.Buffered())), x.conn)
		p := newPipe(ctx, cancel, x.conn, in, &x.frameWriter)
		// The connection outlasts Close, to carry the handler's error.
		p.stop = sync.OnceFunc(func() {
			_ = x.conn.SetReadDeadline(time.Unix(1, 0))
			time.AfterFunc(lastWords, func() {
				if p.writing.TryLock() {
					p.writing.Unlock()
				} else { // a Write is stuck
					_ = x.conn.Close()
				}
			})
		})
		// Closing a socket with bytes unread could destroy that error.
		x.then = func() { _, _ = io.Copy(io.Discard, in) }
		defer func() {
			_ = p.Close()
			p.reading.Lock()
			defer p.reading.Unlock()
			p.writing.Lock()
			defer p.writing.Unlock()
			_ = x.conn.SetDeadline(time.Now().Add(lastWords))
		}()
		return nil, handle(ctx, request, p)
	})
}

// Pipe starts a call that the server registered with [HandlePipe], over any
// route, and does not wait for an answer. ctx bounds only that start.
//
// Once the handler has returned, Read gives the rest of its bytes and then its
// error, or io.EOF. Both ends send pulses, so a quiet pipe lasts, and a Read that
// has had none for 15 seconds fails. Close ends a Read or Write in progress, and
// may drop bytes that the other end has yet to read.
func Pipe(ctx context.Context, c *Client, name string, request any) (io.ReadWriteCloser, error) {
	call, err := c.startLasting(ctx, name, request, func(c *call, request *http.Request) error {
		request.Header.Set(pulseHeader, "1")
		return c.connect(request)
	}, nil)
	if err != nil {
		return nil, err
	}
	out := &frameWriter{out: call.conn, flush: func() error { return nil }}
	go out.sendPulses(call.ctx)
	p := newPipe(call.ctx, call.cancel, call.conn, call.conn, out)
	p.stop, p.explain = call.close, call.explain
	return p, nil
}

// pipe is either end of a pipe.
type pipe struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stop    func()            // ends reads and writes
	explain func(error) error // of a Read that has failed

	reading sync.Mutex
	blocks  blockReader
	err     error

	writing sync.Mutex
	out     *frameWriter
	frame   []byte
}

func newPipe(ctx context.Context, cancel context.CancelCauseFunc, conn net.Conn, in io.Reader, out *frameWriter) *pipe {
	watched := &watchedReader{r: in}
	watched.quiet.Store(notWaiting)
	go watched.watch(ctx, pipeSilence, func() {
		cancel(fmt.Errorf("nothing has come from the other end for %.0f s", pipeSilence.Seconds()))
		_ = conn.Close()
	})
	return &pipe{ctx: ctx, cancel: cancel, blocks: blockReader{r: watched}, out: out, explain: func(err error) error { return err }}
}

func (p *pipe) Read(data []byte) (int, error) {
	p.reading.Lock()
	defer p.reading.Unlock()
	if p.err != nil {
		return 0, p.err
	}
	n, err := 0, p.ctx.Err()
	if err == nil {
		if n, err = p.blocks.Read(data); err == nil {
			return n, nil
		}
	}
	if p.err = err; !errors.Is(err, io.EOF) {
		p.err = p.explain(p.cause(err))
	}
	p.cancel(errAbandoned)
	return n, p.err
}

// cause returns why a Read or Write has failed with err.
func (p *pipe) cause(err error) error {
	switch {
	case p.ctx.Err() != nil:
		return context.Cause(p.ctx)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return ErrHungUp
	}
	return err
}

func (p *pipe) Write(data []byte) (written int, err error) {
	p.writing.Lock()
	defer p.writing.Unlock()
	for written < len(data) {
		if p.ctx.Err() != nil {
			return written, context.Cause(p.ctx)
		}
		piece := data[written:min(written+blockSize, len(data))]
		p.frame = append(binary.BigEndian.AppendUint32(append(p.frame[:0], byte(plainFrame)), uint32(len(piece))), piece...)
		if err := p.out.send(p.frame); err != nil {
			return written, p.cause(err)
		}
		written += len(piece)
	}
	return written, nil
}

func (p *pipe) Close() error {
	p.cancel(errAbandoned)
	p.stop()
	return nil
}
