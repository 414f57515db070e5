package rpc

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

const (
	// convoySize is the most calls that travel as one.
	convoySize = 64
	// heavyRequest is the size past which a request gains nothing from company.
	heavyRequest = 32 << 10
)

// result is how one call of a convoy has ended.
type result[Reply any] struct {
	Reply Reply
	Error *RemoteError
}

// HandleTogether is as [Handle], for [CallTogether]. Calls that arrive together are handled at once.
func HandleTogether[Request, Reply any](s *Server, name string, handle func(context.Context, Request) (Reply, error)) {
	Handle(s, name, func(ctx context.Context, requests []Request) ([]result[Reply], error) {
		if len(requests) > convoySize {
			return nil, fmt.Errorf("%d calls in one are over the limit of %d", len(requests), convoySize)
		}
		results := make([]result[Reply], len(requests))
		var handlers sync.WaitGroup
		for i, request := range requests {
			handlers.Go(func() {
				var err error
				defer func() { results[i].Error = asRemote(err) }()
				defer catchPanic(&err)
				results[i].Reply, err = handle(ctx, request)
			})
		}
		handlers.Wait()
		return results, nil
	})
}

// CallTogether is as [Call], for a call that is brief and safe to repeat. A lone one
// leaves at once; those of its name that come meanwhile wait for its answer, and
// then travel as one. If one of them is given up, the others are each made again.
func CallTogether[Reply any](ctx context.Context, c *Client, name string, request any) (reply Reply, err error) {
	var body bytes.Buffer
	if err = ctx.Err(); err == nil {
		err = encode(&body, request)
	}
	if err != nil {
		return reply, fmt.Errorf("call %s: %w", name, err)
	}
	if body.Len() <= heavyRequest {
		v, seat := join[Reply](c, name, body.Bytes())
		select {
		case <-ctx.Done():
			v.cancel()
			return reply, fmt.Errorf("call %s: %w", name, ctx.Err())
		case <-v.ended:
			if !v.cut {
				return v.outcome(name, seat)
			}
		}
	}
	alone := convoy[Reply]{requests: []msgpack.RawMessage{body.Bytes()}}
	alone.send(ctx, c, name)
	return alone.outcome(name, 0)
}

// lane sends a client's calls of one name, a convoy at a time.
type lane[Reply any] struct {
	mu       sync.Mutex
	last     *convoy[Reply]
	boarding bool // last has not left
}

type convoy[Reply any] struct {
	requests []msgpack.RawMessage
	cancel   context.CancelFunc

	ended   chan struct{} // closed once the rest is set
	results []result[Reply]
	err     error
	cut     bool // it failed after one of its callers gave up
}

// join adds a request to the next convoy, and returns its place there.
func join[Reply any](c *Client, name string, request []byte) (*convoy[Reply], int) {
	found, _ := c.lanes.LoadOrStore(name, &lane[Reply]{})
	l := found.(*lane[Reply])
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.boarding || len(l.last.requests) == convoySize {
		ctx, cancel := context.WithCancel(context.Background())
		ahead, v := l.last, &convoy[Reply]{cancel: cancel, ended: make(chan struct{})}
		l.last, l.boarding = v, true
		go func() {
			defer close(v.ended)
			defer cancel()
			if ahead != nil {
				<-ahead.ended
			}
			l.mu.Lock()
			l.boarding = l.boarding && l.last != v
			l.mu.Unlock()
			v.send(ctx, c, name)
		}()
	}
	l.last.requests = append(l.last.requests, request)
	return l.last, len(l.last.requests) - 1
}

func (v *convoy[Reply]) send(ctx context.Context, c *Client, name string) {
	v.results, v.err = Call[[]result[Reply]](ctx, c, name, v.requests)
	if v.err == nil && len(v.results) != len(v.requests) {
		v.err = fmt.Errorf("call %s: %d replies came for %d requests", name, len(v.results), len(v.requests))
	}
	v.requests, v.cut = nil, v.err != nil && ctx.Err() != nil
}

func (v *convoy[Reply]) outcome(name string, seat int) (reply Reply, err error) {
	if v.err != nil {
		return reply, v.err
	}
	if remote := v.results[seat].Error; remote != nil {
		return reply, fmt.Errorf("call %s: %w", name, remote)
	}
	return v.results[seat].Reply, nil
}
