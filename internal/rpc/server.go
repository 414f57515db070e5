package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"runtime/debug"
	"sync"

	"github.com/hashicorp/yamux"
)

// Server is a set of calls. Its zero value has none; register them all before Serve.
type Server struct {
	handlers map[string]handler
}

type handler func(ctx context.Context, request []byte, send func(event any) error) (reply any, err error)

// Handle registers a call with one reply. The handler's context ends when the
// caller gives up or the link ends. Its error reaches the caller as a [RemoteError].
func Handle[Request, Reply any](s *Server, name string, handle func(context.Context, Request) (Reply, error)) {
	HandleStream(s, name, func(ctx context.Context, request Request, _ func(Reply) error) (Reply, error) {
		return handle(ctx, request)
	})
}

// HandleStream registers a call with many events: those that the handler sends,
// then the one that it returns. Otherwise it is as [Handle].
//
// send blocks while the caller is behind, and does not keep its argument. Calls
// of it must not overlap, nor outlast the handler.
func HandleStream[Request, Event any](s *Server, name string, handle func(ctx context.Context, request Request, send func(Event) error) (last Event, err error)) {
	if s.handlers == nil {
		s.handlers = map[string]handler{}
	}
	s.handlers[pathPrefix+name] = func(ctx context.Context, data []byte, send func(any) error) (any, error) {
		var request Request
		if err := decode(data, &request); err != nil {
			return nil, err
		}
		return handle(ctx, request, func(event Event) error { return send(event) })
	}
}

// Serve answers calls until the link or ctx ends. It then closes the link, ends
// the handlers' contexts and waits for them. It returns an error only if the
// link broke.
func (s *Server) Serve(ctx context.Context, link io.ReadWriteCloser) error {
	session, err := yamux.Server(link, linkConfig())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = session.Close() })

	var conns sync.WaitGroup
	server := http.Server{
		Handler:     http.HandlerFunc(s.answer),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				conns.Add(1)
			case http.StateClosed:
				conns.Done()
			}
		},
	}
	err = server.Serve(session) // closes the session
	cancel()
	conns.Wait()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, yamux.ErrSessionShutdown) {
		return nil
	}
	return fmt.Errorf("the link broke: %w", err)
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	control := http.NewResponseController(w)
	// A caller that gave up reads no more, and yamux would let a write wait for ever.
	aborted := make(chan struct{})
	stop := context.AfterFunc(r.Context(), func() {
		defer close(aborted)
		_ = control.SetWriteDeadline(longAgo())
	})
	defer func() {
		if !stop() {
			<-aborted
		}
	}()

	var frame bytes.Buffer
	reply, err := s.dispatch(w, r, func(event any) error {
		if err := encodeFrame(&frame, eventFrame, event); err != nil {
			return err
		}
		if _, err := w.Write(frame.Bytes()); err != nil {
			return err
		}
		return control.Flush()
	})
	if err == nil {
		err = encodeFrame(&frame, replyFrame, reply)
	}
	if err != nil && encodeFrame(&frame, errorFrame, err.Error()) != nil {
		return // the caller sees a response that ended early
	}
	_, _ = w.Write(frame.Bytes()) // fails only if the caller is gone
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request, send func(any) error) (reply any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxMessage))
	if err != nil {
		return nil, err
	}
	handle := s.handlers[r.URL.Path]
	if handle == nil {
		return nil, fmt.Errorf("the server has no call %q", r.URL.Path)
	}
	return handle(r.Context(), request, send)
}
