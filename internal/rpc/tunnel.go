package rpc

import (
	"context"
	"io"
	"net"
)

// Tunnel returns a route to the relay whose client via gives, and from there to
// the [Listener] behind the link that the relay knows by name.
func Tunnel(via func(context.Context) (*Client, error), name string) *Route {
	route := newRoute(func(ctx context.Context) (net.Conn, error) {
		relay, err := via(ctx)
		if err != nil {
			return nil, err
		}
		return relay.dig(ctx, callRelay, name)
	}, true)
	route.relayed = true
	return route
}

// dig makes a call and returns its connection once the reply has come. ctx bounds only that wait.
func (c *Client) dig(ctx context.Context, name string, request any) (net.Conn, error) {
	call, err := c.startLasting(ctx, name, request, (*call).connect, func(call *call) error {
		if err := readOutcome(call, ignore); err != nil {
			defer call.close()
			// The call that needs the tunnel has not reached its server, so this is no RemoteError.
			return &tunnelError{call.explain(err).Error()}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return lentConn{call.conn, call.close}, nil
}

type tunnelError struct{ message string }

func (e *tunnelError) Error() string { return e.message }

// HandleRelay has s join each [Tunnel] to the link that find returns for its name.
func HandleRelay(s *Server, find func(name string) (*Link, error)) {
	register(s, callRelay, true, func(ctx context.Context, name string, x *exchange) (any, error) {
		link, err := find(name)
		if err != nil {
			return nil, err
		}
		far, err := link.client.dig(ctx, callTunnel, nil)
		if err != nil {
			return nil, err
		}
		x.then = func() {
			defer context.AfterFunc(ctx, func() { _ = far.Close() })()
			back := make(chan struct{})
			go func() {
				defer close(back)
				pour(x.conn, far)
			}()
			pour(far, x.conn)
			<-back
		}
		return nil, nil
	})
}

// pour copies until either connection ends, and closes both.
func pour(to, from net.Conn) {
	_, _ = io.Copy(to, from) // the frames inside show both ends whether all arrived
	_ = to.Close()
	_ = from.Close()
}

// AddTunnels admits the tunnels that a relay opens on the links that control serves.
func (l *Listener) AddTunnels(control *Server) {
	register(control, callTunnel, true, func(ctx context.Context, _ any, x *exchange) (any, error) {
		x.then = func() { l.lend(ctx, x.conn) }
		return nil, nil
	})
}
