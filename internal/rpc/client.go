package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// Client makes calls to one server. It is safe for concurrent use.
type Client struct {
	router Router
	life   context.Context
	close  func() error
	retry  bool
	lanes  sync.Map // by name, for CallTogether
}

// NewClient returns a client whose calls go where router says. When ctx ends,
// they all fail with its cause. A call whose direct route fails before any
// answer is made once more, so the server's calls must be idempotent.
func NewClient(ctx context.Context, router Router) *Client {
	life, end := context.WithCancelCause(ctx)
	return &Client{router: router, life: life, retry: true, close: func() error {
		end(ErrClosed)
		return nil
	}}
}

// Close ends every call in progress, and fails later ones.
func (c *Client) Close() error { return c.close() }

// RemoteError is the error of a call that reached the server and was refused
// or failed there. Any other error is the link's or the context's.
type RemoteError struct {
	Message string
	// Code and Detail are those of the RemoteError that the handler's error is or wraps.
	Code   string
	Detail []string
}

func (e *RemoteError) Error() string { return e.Message }

// Call makes a call that the server registered with [Handle]. If ctx ends, it
// returns ctx's error without waiting for the handler, whose context ends too.
func Call[Reply any](ctx context.Context, c *Client, name string, request any) (Reply, error) {
	var reply Reply
	err := Stream(ctx, c, name, request, func(last Reply) { reply = last })
	return reply, err
}

// Stream makes a call that the server registered with [HandleStream], and gives
// each its events in order, on the caller's goroutine. It returns nil only if
// the last event arrived. Cancellation is as for [Call].
func Stream[Event any](ctx context.Context, c *Client, name string, request any, each func(Event)) error {
	call, err := c.start(ctx, name, request, (*call).post)
	if err != nil {
		return err
	}
	defer call.close()
	return call.explain(readResponse(call, func(data []byte) error {
		var event Event
		if err := decode(data, &event); err != nil {
			return err
		}
		each(event)
		return nil
	}))
}

// call is a request that has been sent. Reading it gives the response.
type call struct {
	name   string
	client *Client
	route  *Route
	caller context.Context

	ctx    context.Context // ends with the caller's and the client's, and on silence
	cancel context.CancelCauseFunc
	detach func() bool

	response io.ReadCloser
	conn     net.Conn      // only if the call keeps its connection
	received *atomic.Int64 // unless nil, counts the bytes of the response
	silence
}

// sender is a way to send a call's request, and sets its response.
type sender func(*call, *http.Request) error

func (c *Client) start(ctx context.Context, name string, request any, send sender) (*call, error) {
	var body bytes.Buffer
	if err := encode(&body, request); err != nil {
		return nil, fmt.Errorf("call %s: %w", name, err)
	}
	for again := c.retry; ; again = false {
		call := &call{name: name, client: c, caller: ctx}
		call.ctx, call.cancel = context.WithCancelCause(ctx)
		call.detach = context.AfterFunc(c.life, func() { call.cancel(nil) })
		err := call.begin(body.Bytes(), send)
		if err == nil {
			return call, nil
		}
		again = again && call.routeFailed(err)
		err = call.explain(err)
		call.close()
		if !again {
			return nil, err
		}
	}
}

// startLasting starts a call that outlasts ctx, which bounds only the start and then opened, if there is one.
func (c *Client) startLasting(ctx context.Context, name string, request any, send sender, opened func(*call) error) (*call, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	life, cancel := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, cancel)()
	call, err := c.start(life, name, request, send)
	if err == nil && opened != nil {
		err = opened(call)
	}
	return call, err
}

func (c *call) begin(body []byte, send sender) error {
	if err := errors.Join(c.caller.Err(), c.client.life.Err()); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(c.ctx, http.MethodPost, "http://link"+pathPrefix+c.name, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if c.route, err = c.client.router.Pick(c.ctx); err != nil {
		return err
	}
	if c.route.packed {
		request.Header.Set(packedHeader, "1")
	}
	if c.route.direct {
		request.Header.Set(pulseHeader, "1")
		go c.watch(c.ctx, silenceLimit, func() { c.cancel(errSilent) })
	}
	c.received = c.route.counter(c.caller)
	defer c.quiet.Store(notWaiting)
	return send(c, request)
}

// post sends a request on a connection of the route's pool.
func (c *call) post(request *http.Request) error {
	response, err := c.route.transport.RoundTrip(request) //nolint:bodyclose // close does
	if err != nil {
		return endedEarly(err)
	}
	c.response = response.Body
	if response.StatusCode != http.StatusOK {
		return &RemoteError{Message: response.Status}
	}
	return nil
}

// connect sends a request on a connection that is the call's to keep.
func (c *call) connect(request *http.Request) error {
	conn, err := c.route.dial(c.ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(c.ctx, func() { _ = conn.Close() })
	c.conn, c.response = conn, conn
	request.Header.Set(keptHeader, "1")
	return request.Write(conn)
}

func (c *call) Read(p []byte) (n int, err error) {
	if c.route.direct {
		n, err = c.read(c.response, p)
	} else {
		n, err = c.response.Read(p)
	}
	if c.received != nil {
		c.received.Add(int64(n))
	}
	return n, err
}

var errSilent = errors.New("the direct connection has gone silent")

// routeFailed says whether err is the fault of a direct route.
func (c *call) routeFailed(err error) bool {
	_, remote := errors.AsType[*RemoteError](err)
	return !remote && c.route != nil && c.route.direct && c.caller.Err() == nil && c.client.life.Err() == nil &&
		!errors.Is(context.Cause(c.ctx), errAbandoned)
}

// explain returns what the caller is to see of the error that has ended a call,
// and tells the router if it is the route's.
func (c *call) explain(err error) error {
	if err == nil {
		return nil
	}
	if c.routeFailed(err) {
		c.client.router.Failed(c.route)
	}
	_, remote := errors.AsType[*RemoteError](err)
	switch {
	case c.caller.Err() != nil:
		err = c.caller.Err()
	case remote:
	case c.client.life.Err() != nil:
		err = context.Cause(c.client.life)
	case c.ctx.Err() != nil:
		err = context.Cause(c.ctx)
	}
	return fmt.Errorf("call %s: %w", c.name, err)
}

var errAbandoned = errors.New("the caller has given it up")

// close ends the call, and a Read in progress.
func (c *call) close() {
	c.detach()
	c.cancel(errAbandoned)
	if c.response != nil {
		_ = c.response.Close()
	}
}

// readResponse gives each the messages of a response.
func readResponse(body io.Reader, each func([]byte) error) error {
	var message bytes.Buffer
	for {
		kind, size, err := readHeader(body)
		if err != nil {
			return err
		}
		if err := readMessage(body, kind, size, &message); err != nil {
			return err
		}
		if kind != eventFrame {
			if err := readEnd(body); err != nil {
				return err
			}
			return outcome(kind, message.Bytes(), each)
		}
		if err := each(message.Bytes()); err != nil {
			return err
		}
	}
}

// readEnd reads past a response's last frame, which frees its connection for the next call.
func readEnd(body io.Reader) error {
	var next [1]byte
	if n, _ := io.ReadFull(body, next[:]); n > 0 {
		return errors.New("the response goes on after its last frame")
	}
	return nil
}

// outcome returns the error in a last frame, or gives its reply to take.
func outcome(kind frameKind, message []byte, take func([]byte) error) error {
	switch kind {
	case replyFrame:
		return take(message)
	case errorFrame:
		var remote RemoteError
		if err := decode(message, &remote); err != nil {
			return err
		}
		return &remote
	}
	return errBadKind(kind)
}

// readOutcome reads a frame that must be the last.
func readOutcome(r io.Reader, take func([]byte) error) error {
	kind, size, err := readHeader(r)
	if err != nil {
		return err
	}
	var message bytes.Buffer
	if err := readMessage(r, kind, size, &message); err != nil {
		return err
	}
	return outcome(kind, message.Bytes(), take)
}

func ignore([]byte) error { return nil }
