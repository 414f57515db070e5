package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// A jump host is given up after silentTicks of keepAliveTime in which nothing has come from it.
	keepAliveTime = 5 * time.Second
	silentTicks   = 3
	// refusalTime is how long a jump host's refusal is remembered, so that a hundred hosts behind it cost one failed login.
	refusalTime = time.Minute
)

// jumps holds one connection for each jump host. Its zero value is ready for use.
type jumps struct {
	mu   sync.Mutex
	open map[string]*jump // by route
}

// jump is a connection to a jump host, which lasts while it has users.
type jump struct {
	all   *jumps
	route string
	users int // guarded by all.mu
	end   context.CancelFunc

	ready  chan struct{} // closed once client or err is set
	client *ssh.Client
	err    error
	heard  atomic.Bool // since the last tick
}

type loginFunc func(context.Context, *target) (*ssh.Client, error)

// join returns the connection to a jump host, which the caller must leave.
func (all *jumps) join(ctx context.Context, t *target, login loginFunc) (*jump, error) {
	route := t.route()
	all.mu.Lock()
	j := all.open[route]
	if j == nil {
		life, end := context.WithCancel(context.WithoutCancel(ctx))
		j = &jump{all: all, route: route, end: end, ready: make(chan struct{})}
		if all.open == nil {
			all.open = map[string]*jump{}
		}
		all.open[route] = j
		go j.run(life, t, login)
	}
	j.users++
	all.mu.Unlock()

	var err error
	select {
	case <-j.ready:
		err = j.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		j.leave()
		return nil, err
	}
	return j, nil
}

func (j *jump) leave() {
	j.all.mu.Lock()
	defer j.all.mu.Unlock()
	if j.users--; j.users > 0 {
		return
	}
	j.end()
	if j.all.open[j.route] == j && !errors.Is(j.err, ErrRefused) {
		delete(j.all.open, j.route)
	}
}

// forget makes the next user log in anew.
func (j *jump) forget() {
	j.all.mu.Lock()
	defer j.all.mu.Unlock()
	if j.all.open[j.route] == j {
		delete(j.all.open, j.route)
	}
}

func (j *jump) run(ctx context.Context, t *target, login loginFunc) {
	client, err := login(ctx, t)
	j.all.mu.Lock()
	j.client, j.err = client, err
	j.all.mu.Unlock()
	switch {
	case errors.Is(err, ErrRefused):
		time.AfterFunc(refusalTime, j.forget)
	case err != nil:
		j.forget()
	default:
		go j.watch(ctx)
	}
	close(j.ready)
}

// watch closes the connection when it is no longer wanted or has fallen silent. The links through it
// have beats of their own, but a host could not be launched again through a connection that is dead.
func (j *jump) watch(ctx context.Context) {
	defer func() {
		j.forget()
		_ = j.client.Close()
	}()
	go func() {
		_ = j.client.Wait()
		j.end()
	}()
	ticker := time.NewTicker(keepAliveTime)
	defer ticker.Stop()
	for silent := 0; silent < silentTicks; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if silent++; j.heard.Swap(false) {
			silent = 0
		}
		go func() {
			if _, _, err := j.client.SendRequest("keepalive@openssh.com", true, nil); err == nil {
				j.heard.Store(true)
			}
		}()
	}
}

func (j *jump) dial(ctx context.Context, t *target) (net.Conn, error) {
	far, err := j.client.DialContext(ctx, "tcp", t.address())
	switch rejected, ok := errors.AsType[*ssh.OpenChannelError](err); {
	case ok && rejected.Reason == ssh.Prohibited:
		return nil, refuse("the jump host %s may not forward to %s; see AllowTcpForwarding and PermitOpen there", t.via.name, t.address())
	case ok:
		return nil, fmt.Errorf("the jump host %s cannot connect to %s: %s", t.via.name, t.address(), rejected.Message)
	case ctx.Err() != nil && err != nil:
		return nil, err
	case err != nil:
		j.forget()
		return nil, droppedError{fmt.Errorf("the connection to the jump host %s was lost", t.via.name)}
	}
	j.all.mu.Lock()
	j.users++
	j.all.mu.Unlock()

	// Closing a forwarded connection takes a reply from the jump host, which may never come. Closing this pipe does not.
	near, inner := net.Pipe()
	go func() {
		_, _ = io.Copy(inner, noting{far, &j.heard})
		_ = inner.Close()
	}()
	go func() {
		_, _ = io.Copy(far, inner)
		_ = far.Close()
	}()
	return tunnel{near, sync.OnceFunc(j.leave)}, nil
}

// noting notes that bytes have come, as a keep-alive's reply may wait behind many.
type noting struct {
	from  io.Reader
	heard *atomic.Bool
}

func (r noting) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	r.heard.Store(true)
	return n, err
}

// tunnel is a connection through a jump host.
type tunnel struct {
	net.Conn
	leave func()
}

func (t tunnel) Close() error {
	t.leave()
	return t.Conn.Close()
}
