package rpc

import (
	"context"
	"math"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// Router chooses the way of a client's calls.
type Router interface {
	// Pick returns the route for one call.
	Pick(ctx context.Context) (*Route, error)
	// Failed says that a direct route has broken or gone silent under a call.
	Failed(route *Route)
}

type onlyRoute struct{ route *Route }

func (o onlyRoute) Pick(context.Context) (*Route, error) { return o.route, nil }
func (onlyRoute) Failed(*Route)                          {}

// Dial opens a connection to one place.
type Dial func(ctx context.Context) (net.Conn, error)

// Route is one way to a server, with a pool of connections.
type Route struct {
	dial      Dial
	transport *http.Transport
	packed    bool          // it crosses a network, so blocks are compressed
	direct    bool          // no link's heartbeats vouch for it, so silence ends its calls
	received  *atomic.Int64 // unless nil, counts the bytes of responses
}

// The bounds of a remote route's pool.
const (
	maxIdle  = 16
	idleTime = 10 * time.Second
)

func newRoute(dial Dial, remote bool) *Route {
	transport := &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableCompression:  true,
		MaxIdleConnsPerHost: math.MaxInt, // as many as there were calls at once
	}
	if remote {
		transport.MaxIdleConnsPerHost, transport.IdleConnTimeout = maxIdle, idleTime
	}
	return &Route{dial: dial, transport: transport, packed: remote}
}

// Test makes a call that every server answers, and keeps its connection for the next.
func (r *Route) Test(ctx context.Context) error {
	_, err := Call[any](ctx, &Client{router: onlyRoute{r}, life: context.Background()}, callTest, nil)
	return err
}

// Close closes the connections that no call is using.
func (r *Route) Close() { r.transport.CloseIdleConnections() }
