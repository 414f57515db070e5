// Package peers connects an agent, or a client of a standing cluster, with the
// agents of a fleet: directly, by mutual TLS, where a test shows that to work,
// and otherwise by a tunnel through their links to the coordinator.
package peers

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"gomr/internal/proto"
	"gomr/internal/rpc"
)

// remembered is how many of the peers that are gone stay banned. Of an older one the coordinator is asked again.
const remembered = 1024

// Head gives the client of the current link to the coordinator, as a namespace.Head does.
type Head = func(context.Context) (*rpc.Client, error)

// Peers is a way to agents and, for an agent, from them. It is safe for concurrent use.
type Peers struct {
	head     Head
	identity *rpc.Identity // nil without credentials
	dial     func(context.Context, netip.AddrPort) (net.Conn, error)
	// hasty has calls wait for no address that is slow to connect.
	hasty     bool
	listener  *rpc.Listener
	addresses []string

	life    context.Context
	end     context.CancelCauseFunc
	serving sync.WaitGroup

	mu    sync.Mutex
	peers map[proto.AgentID]*peer
	gone  []proto.AgentID // the oldest first
}

func newPeers(credentials *rpc.Credentials, head Head, on network) (p *Peers, err error) {
	p = &Peers{head: head, dial: on.dial, listener: rpc.NewListener(), peers: map[proto.AgentID]*peer{}}
	p.life, p.end = context.WithCancelCause(context.Background())
	if credentials != nil {
		if p.identity, err = credentials.Load(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Reach returns a client's way to the agents of a standing cluster. It opens no
// port, and outlasts the head's links. A command is short, so a call takes the
// tunnel rather than wait for an address that is not as near as the head.
func Reach(credentials *rpc.Credentials, head Head) (*Peers, error) {
	return reach(credentials, head, system())
}

func reach(credentials *rpc.Credentials, head Head, on network) (*Peers, error) {
	p, err := newPeers(credentials, head, on)
	if err == nil {
		p.hasty = true
	}
	return p, err
}

// Start serves data to peers: on free ports, if hello has credentials and any can
// be had, and through tunnels. Those arrive at control, which serves link and may
// be doing so already. data's calls must be idempotent.
func Start(hello proto.Hello, link *rpc.Link, data, control *rpc.Server) (*Peers, error) {
	return start(hello, link, data, control, system())
}

func start(hello proto.Hello, link *rpc.Link, data, control *rpc.Server, on network) (*Peers, error) {
	p, err := newPeers(hello.Credentials, func(context.Context) (*rpc.Client, error) { return link.Client(), nil }, on)
	if err != nil {
		return nil, err
	}
	var ports []net.Listener
	if p.identity != nil {
		if ports, err = on.openPorts(hello.Settings.Network); err != nil {
			return nil, err
		}
	}
	p.listener.AddTunnels(control)
	for _, port := range ports {
		p.listener.AddPort(port, p.identity)
		p.addresses = append(p.addresses, port.Addr().String())
	}
	p.serving.Go(func() { data.ServeListener(p.life, p.listener) })
	return p, nil
}

// Addresses returns where it listens, as HOST:PORT.
func (p *Peers) Addresses() []string { return slices.Clone(p.addresses) }

// Client returns the client of an agent's data, given its id or that of one of its
// sessions. It is not the caller's to close.
func (p *Peers) Client(id proto.AgentID) *rpc.Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.peer(proto.AgentBehind(id)).client
}

// peer needs p.mu held.
func (p *Peers) peer(id proto.AgentID) *peer {
	if p.peers[id] == nil {
		p.peers[id] = newPeer(p, id)
	}
	return p.peers[id]
}

// Gone ends all calls to and from these agents, and fails later ones.
func (p *Peers) Gone(ids []proto.AgentID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range ids {
		peer := p.peer(id)
		if peer.life.Err() != nil {
			continue
		}
		peer.end(fmt.Errorf("the agent on %s is gone", id.Host()))
		p.listener.Ban(string(id))
		if p.gone = append(p.gone, id); len(p.gone) > remembered {
			delete(p.peers, p.gone[0])
			p.listener.Forget(string(p.gone[0]))
			p.gone = p.gone[1:]
		}
	}
}

// Close ends all calls, closes the ports, and waits for data's handlers.
func (p *Peers) Close() error {
	p.end(rpc.ErrClosed)
	p.serving.Wait()
	return p.listener.Close()
}
