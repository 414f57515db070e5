package rpc

import (
	"context"
	"errors"
	"io"
	"sync"
)

// HandleDownload registers a call whose reply is the bytes that the handler
// writes. They leave in blocks, the last when it returns; its error follows them.
// Writes block while the caller is behind. Otherwise it is as [Handle].
func HandleDownload[Request any](s *Server, name string, handle func(ctx context.Context, request Request, w io.Writer) error) {
	register(s, name, false, func(ctx context.Context, request Request, x *exchange) (any, error) {
		if err := x.send(nil); err != nil { // lets Download return
			return nil, err
		}
		w := blockWriter{send: x.send, packed: x.packed}
		defer w.release()
		err := handle(ctx, request, &w)
		w.flush()
		if err == nil {
			err = w.err
		}
		return nil, err
	})
}

// Download makes a call that the server registered with [HandleDownload]. Read
// gives io.EOF only if all arrived, and gives the handler's error after the bytes
// that came before it. ctx bounds the reads too. Close ends a Read in progress.
func Download(ctx context.Context, c *Client, name string, request any) (io.ReadCloser, error) {
	call, err := c.start(ctx, name, request, (*call).post)
	if err != nil {
		return nil, err
	}
	return &download{call: call, blocks: blockReader{r: call}}, nil
}

type download struct {
	call *call

	mu     sync.Mutex
	blocks blockReader
	err    error
}

func (d *download) Read(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err != nil {
		return 0, d.err
	}
	n, err := d.blocks.Read(p)
	if err == nil {
		return n, nil
	}
	if d.blocks.ended {
		if extra := readEnd(d.call); extra != nil {
			err = extra
		}
	}
	if !errors.Is(err, io.EOF) {
		err = d.call.explain(err)
	}
	d.end(err)
	return 0, err
}

func (d *download) end(err error) {
	d.err = err
	d.blocks.release()
	d.call.close()
}

func (d *download) Close() error {
	d.call.cancel(errAbandoned)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.end(errFinished)
	return nil
}

// HandleUpload registers a call whose caller sends bytes after its request. r
// gives io.EOF only after the caller's Finish. That the caller has given up shows
// as r's error, or after io.EOF in the context. Otherwise it is as [Handle].
func HandleUpload[Request, Reply any](s *Server, name string, handle func(ctx context.Context, request Request, r io.Reader) (Reply, error)) {
	register(s, name, true, func(ctx context.Context, request Request, x *exchange) (any, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		r := &upload{blocks: blockReader{r: x.in}, cancel: cancel, callerGone: make(chan struct{})}
		defer r.blocks.release()
		// Closing a socket with bytes unread could destroy the reply.
		x.then = func() {
			r.drain()
			<-r.callerGone
		}
		return handle(ctx, request, r)
	})
}

// upload is what an upload's handler reads.
type upload struct {
	blocks     blockReader
	cancel     func()
	draining   bool
	callerGone chan struct{}
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.blocks.Read(p)
	if err != nil {
		u.drain()
	}
	return n, err
}

// drain starts to wait for the caller to close the connection.
func (u *upload) drain() {
	if u.draining {
		return
	}
	u.draining = true
	go func() {
		defer close(u.callerGone)
		_, _ = io.Copy(io.Discard, u.blocks.r)
		u.cancel()
	}()
}

// Uploader sends the bytes of an upload. It must end in Finish or Abort.
type Uploader[Reply any] struct {
	call *call

	mu     sync.Mutex
	blocks blockWriter

	answered chan struct{} // closed once reply and err are set
	reply    Reply
	err      error
}

// Upload starts a call that the server registered with [HandleUpload]. ctx bounds all of it.
func Upload[Reply any](ctx context.Context, c *Client, name string, request any) (*Uploader[Reply], error) {
	call, err := c.start(ctx, name, request, (*call).connect)
	if err != nil {
		return nil, err
	}
	u := &Uploader[Reply]{call: call, answered: make(chan struct{})}
	u.blocks = blockWriter{send: u.send, packed: call.route.packed}
	go func() {
		defer call.close()
		defer close(u.answered)
		u.err = call.explain(readOutcome(call, func(data []byte) error { return decode(data, &u.reply) }))
	}()
	return u, nil
}

func (u *Uploader[Reply]) send(frame []byte) error {
	return gather(u.call.conn, len(frame), func() error {
		_, err := u.call.conn.Write(frame)
		return err
	})
}

// Write sends p, in blocks. If the handler has failed, it returns its error.
func (u *Uploader[Reply]) Write(p []byte) (n int, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	select {
	case <-u.answered:
	default:
		if n, err = u.blocks.Write(p); err == nil {
			return n, nil
		}
		<-u.answered // what fails a write ends the reading too
	}
	if u.err != nil {
		return n, u.err
	}
	return n, errFinished
}

// Finish ends the bytes, and returns what the handler does.
func (u *Uploader[Reply]) Finish() (Reply, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.blocks.flush(); u.blocks.err == nil && u.call.ctx.Err() == nil {
		_ = u.send([]byte{byte(replyFrame), 0, 0, 0, 0}) // if it fails, so does the answer
	}
	u.blocks.release()
	<-u.answered
	return u.reply, u.err
}

// Abort gives the call up without waiting for the handler, and ends a Write or
// Finish in progress. After Finish it does nothing.
func (u *Uploader[Reply]) Abort() {
	u.call.cancel(errAbandoned)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.blocks.release()
	<-u.answered
}
