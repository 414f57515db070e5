package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"

	"github.com/hashicorp/yamux"
)

// Client is the calling end of a link. It is safe for concurrent use.
type Client struct {
	session   *yamux.Session
	transport *http.Transport
}

// NewClient takes over a link whose other end is given to [Server.Serve].
func NewClient(link io.ReadWriteCloser) (*Client, error) {
	session, err := yamux.Client(link, linkConfig())
	if err != nil {
		return nil, err
	}
	return &Client{session: session, transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			stream, err := session.Open()
			if err != nil {
				return nil, err
			}
			return clientConn{stream}, nil
		},
		DisableCompression:  true,
		MaxIdleConnsPerHost: math.MaxInt, // as many as there were calls at once
	}}, nil
}

// Close ends the link, and with it every call in progress.
func (c *Client) Close() error {
	err := c.session.Close()
	c.transport.CloseIdleConnections()
	return err
}

// RemoteError is the error of a call that reached the server and was refused
// or failed there. Any other error is the link's or the context's.
type RemoteError struct {
	Message string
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
	err := c.exchange(ctx, name, request, func(data []byte) error {
		var event Event
		if err := decode(data, &event); err != nil {
			return err
		}
		each(event)
		return nil
	})
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return fmt.Errorf("call %s: %w", name, err)
}

func (c *Client) exchange(ctx context.Context, name string, request any, each func([]byte) error) error {
	var body bytes.Buffer
	if err := encode(&body, request); err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://link"+pathPrefix+name, &body)
	if err != nil {
		return err
	}
	response, err := c.transport.RoundTrip(post)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return &RemoteError{Message: response.Status}
	}
	return readResponse(response.Body, each)
}

func readResponse(body io.Reader, each func([]byte) error) error {
	var message bytes.Buffer
	for {
		kind, err := readFrame(body, &message)
		if err != nil {
			return err
		}
		if kind == eventFrame {
			if err := each(message.Bytes()); err != nil {
				return err
			}
			continue
		}
		// Reading to the end frees the connection for the next call.
		if n, _ := io.CopyN(io.Discard, body, 1); n > 0 {
			return errors.New("the response goes on after its last frame")
		}
		if kind == replyFrame {
			return each(message.Bytes())
		}
		var remote RemoteError
		if err := decode(message.Bytes(), &remote.Message); err != nil {
			return err
		}
		return &remote
	}
}
