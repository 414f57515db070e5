// Package rpc makes calls: HTTP/1.1 with msgpack bodies, on the streams that
// yamux multiplexes over a link, on mutual TLS, or in a tunnel through two links.
//
// A call is a POST of one message. Its response is any number of frames with
// events or bytes, and then one with a reply or an error, so a response that was
// cut is never taken for a whole one. An upload, a pipe or a tunnel keeps its connection,
// on which the caller goes on after its request. Calls are independent: one that
// is not being read holds up only its own handler.
//
// A link has no time limit, so it outlasts the suspension of either end.
//
// A stored [Authority] is a JSON object: "Version" is 1, "Certificate" its own X.509
// certificate in DER, and "Seed" the 32 bytes of its Ed25519 key, both in base64.
package rpc

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
)

// Side tells the two ends of a link apart.
type Side uint8

// The coordinator is at the Near end, and an agent at the Far one.
const (
	Near Side = iota
	Far
)

// The ways in which a link ends without having broken.
var (
	ErrClosed = errors.New("the link was closed")
	ErrHungUp = errors.New("the link was closed at its other end")
)

// remoteWindow is how far a stream of a remote link may run ahead of its reader.
const remoteWindow = 1 << 20

// Link carries calls both ways over one pipe. It is safe for concurrent use.
type Link struct {
	pipe     io.ReadWriteCloser
	outbox   *outbox // nil unless the link is remote
	session  *yamux.Session
	client   *Client
	received atomic.Int64

	life context.Context
	end  context.CancelCauseFunc
}

// NewLink takes over a pipe whose Close ends a Read or Write in progress.
// remote must be the same at both ends: such a link starts with its version, has
// a checksum on every frame, and compresses downloads and uploads.
func NewLink(pipe io.ReadWriteCloser, side Side, remote bool) (*Link, error) {
	l := &Link{pipe: pipe}
	l.life, l.end = context.WithCancelCause(context.Background())

	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = math.MaxInt64 // 0 would expire at once
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0
	config.LogOutput = io.Discard
	carrier := carrier{link: l, r: countingReader{pipe, &l.received}, w: pipe}
	if remote {
		config.MaxStreamWindowSize = remoteWindow
		l.outbox = newOutbox()
		carrier.r, carrier.w = newWireReader(carrier.r), l.outbox
	}
	start := yamux.Client
	if side == Far {
		start = yamux.Server
	}
	var err error
	if l.session, err = start(carrier, config); err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	route := newRoute(l.open, remote)
	l.client = &Client{life: l.life, close: l.Close, router: onlyRoute{route}}
	context.AfterFunc(l.life, func() {
		_ = l.session.Close()
		route.Close()
	})
	if remote {
		go l.send()
	}
	return l, nil
}

// Client returns the client of the server at the other end. Closing it closes the link.
func (l *Link) Client() *Client { return l.client }

// Close ends the link, and with it every call in progress.
func (l *Link) Close() error {
	l.end(ErrClosed)
	return l.session.Close()
}

// HangUp ends the link for the other end, but keeps the pipe, so that Done tells
// when the other end has let go of it.
func (l *Link) HangUp() {
	if l.outbox == nil {
		_ = l.Close()
		return
	}
	l.outbox.finish()
}

// Done is closed when the link ends, before any call fails for that.
func (l *Link) Done() <-chan struct{} { return l.life.Done() }

// Err is nil until the link ends. Then it is [ErrClosed], [ErrHungUp], the
// pipe's own error, or what was wrong with its bytes.
func (l *Link) Err() error { return context.Cause(l.life) }

// Received is the number of bytes that have come from the other end.
func (l *Link) Received() int64 { return l.received.Load() }

// fail ends the link for an error of its pipe.
func (l *Link) fail(err error) {
	if remote, ok := errors.AsType[*RemoteError](err); ok {
		err = errors.New(remote.Message) // the link's own calls were not refused
	}
	for _, plain := range []error{io.EOF, io.ErrClosedPipe, os.ErrClosed, syscall.EPIPE} {
		if errors.Is(err, plain) {
			err = hangUp(err, plain)
			break
		}
	}
	l.end(err)
}

// hangUp keeps what a pipe says of its end, if that is more than plain. The
// result never matches io.EOF, which callers would take for the end of their data.
func hangUp(err, plain error) error {
	if _, system := errors.AsType[*os.PathError](err); system || err.Error() == plain.Error() {
		return ErrHungUp
	}
	return errors.New(err.Error())
}

// lastWords is how long a link that can no longer write goes on reading, since
// it is the pipe's Read that knows why the other end has gone.
const lastWords = 2 * time.Second

func (l *Link) send() {
	if err := l.outbox.sendTo(l.pipe, l.Done()); err != nil {
		select {
		case <-l.Done():
		case <-time.After(lastWords):
			l.fail(err)
		}
	}
}

// carrier is what yamux sees of a link's pipe.
type carrier struct {
	link *Link
	r    io.Reader
	w    io.Writer
}

func (c carrier) Read(p []byte) (int, error)  { return c.check(c.r.Read(p)) }
func (c carrier) Write(p []byte) (int, error) { return c.check(c.w.Write(p)) }

func (c carrier) check(n int, err error) (int, error) {
	if err != nil {
		c.link.fail(err)
	}
	return n, err
}

func (c carrier) Close() error {
	c.link.end(errors.New("the other end does not speak as this version of gomr does")) // unless there is a cause already
	return c.link.pipe.Close()
}

type countingReader struct {
	r     io.Reader
	count *atomic.Int64
}

func (c countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.count.Add(int64(n))
	return n, err
}

func (l *Link) open(context.Context) (net.Conn, error) { return l.adopt(l.session.Open()) }

func (l *Link) adopt(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, net.ErrClosed
	}
	return &stream{Conn: conn, outbox: l.outbox, link: l.Done(), closed: make(chan struct{})}, nil
}

// linkListener gives the streams that the other end opens.
type linkListener struct{ *Link }

func (l linkListener) Accept() (net.Conn, error) { return l.adopt(l.session.Accept()) }
func (l linkListener) Addr() net.Addr            { return l.session.Addr() }

// stream is a yamux stream whose Close also ends its reads, as net/http
// expects, and whose large writes give way to other streams' small ones.
type stream struct {
	net.Conn
	outbox       *outbox
	link         <-chan struct{}
	closed       chan struct{}
	closeChannel sync.Once
}

// smallWrite is the most that a stream may write without waiting for room in the outbox.
const smallWrite = 4 << 10

func (s *stream) Write(p []byte) (written int, err error) {
	if s.outbox == nil || len(p) <= smallWrite {
		return s.Conn.Write(p)
	}
	for written < len(p) && err == nil {
		if !s.outbox.awaitRoom(s.closed, s.link) {
			return written, net.ErrClosed
		}
		var n int
		n, err = s.Conn.Write(p[written:min(written+maxPiece, len(p))])
		written += n
	}
	return written, err
}

func (s *stream) Read(p []byte) (int, error) {
	select {
	case <-s.closed:
		return 0, net.ErrClosed
	default:
	}
	n, err := s.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		_ = s.Close() // the other end reads no more, and yamux would let a write wait for ever
	}
	return n, err
}

func (s *stream) Close() error {
	s.closeChannel.Do(func() { close(s.closed) })
	_ = s.SetDeadline(time.Unix(1, 0)) // cannot fail on a yamux stream
	return s.Conn.Close()
}
