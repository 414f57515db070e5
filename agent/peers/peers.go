// Package peers connects an agent with the other agents of its fleet: directly,
// by mutual TLS, where a test shows that to work, and otherwise by a tunnel
// through their links to the coordinator.
package peers

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"gomr/internal/proto"
	"gomr/internal/rpc"
)

// Peers is an agent's way to and from the others. It is safe for concurrent use.
type Peers struct {
	link      *rpc.Link
	identity  *rpc.Identity // nil without credentials
	dial      func(context.Context, netip.AddrPort) (net.Conn, error)
	listener  *rpc.Listener
	addresses []string

	direct, relayed atomic.Int64

	life   context.Context
	end    context.CancelCauseFunc
	served chan struct{}

	mu    sync.Mutex
	peers map[proto.AgentID]*peer
}

// Start serves data to peers: on free ports, if hello has credentials and any can
// be had, and through tunnels. Those arrive at control, which serves link and may
// be doing so already. data's calls must be idempotent.
func Start(hello proto.Hello, link *rpc.Link, data, control *rpc.Server) (*Peers, error) {
	return start(hello, link, data, control, system())
}

func start(hello proto.Hello, link *rpc.Link, data, control *rpc.Server, on network) (*Peers, error) {
	p := &Peers{link: link, dial: on.dial, served: make(chan struct{}), peers: map[proto.AgentID]*peer{}}
	var ports []net.Listener
	if hello.Credentials != nil {
		var err error
		if p.identity, err = hello.Credentials.Load(); err != nil {
			return nil, err
		}
		if ports, err = on.openPorts(hello.Settings.Network); err != nil {
			return nil, err
		}
	}
	p.listener = rpc.NewListener()
	p.listener.AddTunnels(control)
	for _, port := range ports {
		p.listener.AddPort(port, p.identity)
		p.addresses = append(p.addresses, port.Addr().String())
	}
	p.life, p.end = context.WithCancelCause(context.Background())
	go func() {
		defer close(p.served)
		data.ServeListener(p.life, p.listener)
	}()
	return p, nil
}

// Addresses returns where it listens, as HOST:PORT.
func (p *Peers) Addresses() []string { return slices.Clone(p.addresses) }

// Client returns the client of a peer's data. It is not the caller's to close.
func (p *Peers) Client(id proto.AgentID) *rpc.Client { return p.peer(id).client }

func (p *Peers) peer(id proto.AgentID) *peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.peers[id] == nil {
		p.peers[id] = newPeer(p, id)
	}
	return p.peers[id]
}

// Gone ends all calls to and from these peers, and fails later ones.
func (p *Peers) Gone(ids []proto.AgentID) {
	for _, id := range ids {
		p.peer(id).end(fmt.Errorf("the agent on %s is gone", id.Host()))
		p.listener.Ban(string(id))
	}
}

// Traffic returns how many bytes peers have answered with, as they crossed the network, by each way.
func (p *Peers) Traffic() (direct, relayed int64) { return p.direct.Load(), p.relayed.Load() }

// Close ends all calls, closes the ports, and waits for data's handlers.
func (p *Peers) Close() error {
	p.end(rpc.ErrClosed)
	<-p.served
	return p.listener.Close()
}
