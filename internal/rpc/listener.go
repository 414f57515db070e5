package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"
)

// The bounds of a [Listener]'s ports, all together. Past them, callers wait.
const (
	maxHandshakes  = 256
	maxConnections = 4096
)

// acceptPause is the wait after an error that may pass, such as a lack of file descriptors.
const acceptPause = 100 * time.Millisecond

// Listener gathers, for [Server.ServeListener], the connections of peers that
// have proved who they are. Closing it closes them and its ports.
type Listener struct {
	life     context.Context
	end      context.CancelFunc
	arrivals chan net.Conn
	workers  sync.WaitGroup

	handshakes, connections chan struct{} // semaphores

	mu      sync.Mutex
	callers map[string]caller
}

// caller is a name that has connected or is banned. Its connections last as long as its context.
type caller struct {
	life context.Context
	ban  context.CancelFunc
}

// NewListener returns a listener with no port and no tunnels.
func NewListener() *Listener {
	l := &Listener{
		arrivals:    make(chan net.Conn),
		handshakes:  make(chan struct{}, maxHandshakes),
		connections: make(chan struct{}, maxConnections),
		callers:     map[string]caller{},
	}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// AddPort takes over port, and admits those whose credentials are of identity's authority.
func (l *Listener) AddPort(port net.Listener, identity *Identity) {
	context.AfterFunc(l.life, func() { _ = port.Close() })
	l.workers.Go(func() {
		for {
			raw, err := port.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(acceptPause)
			case l.acquire(l.connections) && l.acquire(l.handshakes):
				l.workers.Go(func() {
					defer func() { <-l.connections }()
					l.admit(raw, identity)
				})
			default:
				_ = raw.Close()
			}
		}
	})
}

func (l *Listener) acquire(semaphore chan<- struct{}) bool {
	select {
	case semaphore <- struct{}{}:
		return true
	case <-l.life.Done():
		return false
	}
}

// admit returns when the connection is closed.
func (l *Listener) admit(raw net.Conn, identity *Identity) {
	conn := secure(raw, tls.Server, identity.config)
	ctx, cancel := context.WithTimeout(l.life, handshakeTime)
	name, err := conn.handshake(ctx)
	cancel()
	<-l.handshakes
	if err == nil {
		l.lend(l.caller(name).life, conn)
	}
}

// lend gives conn to Accept. It closes it and returns once the server is done with it or ctx ends.
func (l *Listener) lend(ctx context.Context, conn net.Conn) {
	defer func() { _ = conn.Close() }()
	if ctx.Err() != nil {
		return
	}
	ctx, giveBack := context.WithCancel(ctx)
	defer giveBack()
	defer context.AfterFunc(l.life, giveBack)()
	select {
	case l.arrivals <- lentConn{conn, giveBack}:
		<-ctx.Done()
	case <-ctx.Done():
	}
}

type lentConn struct {
	net.Conn
	giveBack func()
}

func (c lentConn) Close() error {
	defer c.giveBack()
	return c.Conn.Close()
}

func (l *Listener) caller(name string) caller {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, ok := l.callers[name]
	if !ok {
		c.life, c.ban = context.WithCancel(l.life)
		l.callers[name] = c
	}
	return c
}

// Ban closes the connections that the holder of name has made to the ports, and refuses it from now on.
func (l *Listener) Ban(name string) { l.caller(name).ban() }

// Forget drops all that is known of name, a ban too.
func (l *Listener) Forget(name string) {
	l.Ban(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.callers, name)
}

// Accept returns the next connection.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
}

// Close returns once the ports are closed.
func (l *Listener) Close() error {
	l.end()
	l.workers.Wait()
	return nil
}

// Addr is no address, since there may be any number of ports.
func (l *Listener) Addr() net.Addr { return &net.TCPAddr{} }
