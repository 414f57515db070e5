// Package fleet keeps an agent on each host: it launches them, greets them,
// listens for their heartbeats, launches again those that it loses, and relays
// between those that cannot reach each other. It knows nothing of jobs.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"gomr/conf"
	"gomr/coordinator/launch"
	"gomr/dfs/export"
	"gomr/internal/proto"
	"gomr/internal/rpc"
)

// Fleet is the agents of some hosts. It is safe for concurrent use.
type Fleet struct {
	remote  bool
	hosts   []string
	exports *export.Server
	server  rpc.Server

	life    context.Context // ends with Close
	end     context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	agents  map[proto.AgentID]*Agent // those that have joined and are not lost
	lost    []proto.AgentID          // only grows
	changes []Change                 // only grows
	changed chan struct{}            // closed and replaced when changes grows
	pending int
	settled bool
}

func newFleet(pending int) *Fleet {
	f := &Fleet{exports: export.NewServer(), agents: map[proto.AgentID]*Agent{}, changed: make(chan struct{}), pending: pending}
	f.life, f.end = context.WithCancel(context.Background())
	f.exports.Register(&f.server)
	return f
}

// Here returns a fleet of the one agent, in this process, at the other end of
// pipe. ctx bounds only the greeting.
func Here(ctx context.Context, pipe io.ReadWriteCloser) (*Fleet, error) {
	f := newFleet(1)
	agent, err := f.greet(ctx, pipe, proto.Hello{Version: proto.Version, Agent: "here"})
	if err != nil {
		f.Close()
		return nil, err
	}
	agent.Host = agent.Resources.Host
	f.hosts = []string{agent.Host}
	f.join(agent)
	f.workers.Go(func() {
		select {
		case <-agent.Done():
		case <-f.life.Done():
			_ = agent.link.Close()
		}
		f.lose(agent, reason(agent.link.Err()), false)
	})
	return f, nil
}

// Launch starts to launch an agent on each host, and returns. When ctx ends, no
// more are launched; those that have joined stay until Close.
//
// If launcher has a method Asking() bool, the fleet does not settle while that is true.
func Launch(ctx context.Context, launcher launch.Launcher, hosts []conf.Host) *Fleet {
	f := newFleet(len(hosts))
	f.remote = true
	rpc.Handle(&f.server, proto.CallFindPeer, f.findPeer)
	rpc.HandleRelay(&f.server, f.findLink)

	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(f.life, cancel)
	var authority func() (*rpc.Authority, error)
	if len(hosts) > 1 {
		authority = sync.OnceValues(rpc.NewAuthority)
	}
	f.settleIf(len(hosts) == 0)
	for _, host := range hosts {
		f.hosts = append(f.hosts, host.Name)
		keeper := keeper{fleet: f, launcher: launcher, authority: authority, host: host}
		f.workers.Go(func() { keeper.keep(ctx) })
	}
	asking := func() bool { return false }
	if asker, ok := launcher.(interface{ Asking() bool }); ok {
		asking = asker.Asking
	}
	f.workers.Go(func() { f.settleWhenQuiet(asking) })
	return f
}

// Remote says whether the agents were launched, rather than being in this process.
func (f *Fleet) Remote() bool { return f.remote }

// Hosts returns the hosts' names in the user's order.
func (f *Fleet) Hosts() []string { return slices.Clone(f.hosts) }

// Exports returns the server of the submitter's files, which is served on every link.
func (f *Fleet) Exports() *export.Server { return f.exports }

// Close ends all launches and links. It waits a few seconds at most, for live
// agents to clean up and go.
func (f *Fleet) Close() {
	f.end()
	done := make(chan struct{})
	go func() {
		defer close(done)
		f.workers.Wait()
	}()
	select {
	case <-done:
	case <-time.After(lastBeatTime + leavingTime + time.Second): // a call hangs on the submitter's disk
	}
}

// greet makes a link of pipe, serves it, and says hello. On an error it closes the pipe.
func (f *Fleet) greet(ctx context.Context, pipe io.ReadWriteCloser, hello proto.Hello) (*Agent, error) {
	link, err := rpc.NewLink(pipe, rpc.Near, f.remote)
	if err != nil {
		return nil, err
	}
	f.workers.Go(func() { _ = f.server.Serve(context.Background(), link) }) // its error is the link's
	resources, err := rpc.Call[proto.Resources](ctx, link.Client(), proto.CallHello, hello)
	if err != nil {
		if refusal, ok := errors.AsType[*rpc.RemoteError](err); ok {
			err = refusal
		} else if link.Err() != nil {
			err = link.Err()
		}
		_ = link.Close()
		return nil, err
	}
	return &Agent{
		ID: hello.Agent, Resources: resources, Client: link.Client(),
		link: link, load: proto.Load{Average: -1, MemoryFree: -1, ScratchFree: -1}, news: make(chan struct{}, 1),
	}, nil
}

func (f *Fleet) live(id proto.AgentID) *Agent {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.agents[id]
}

func (f *Fleet) findPeer(_ context.Context, request proto.FindPeer) (proto.Peer, error) {
	if agent := f.live(request.Agent); agent != nil {
		return proto.Peer{Addresses: agent.Resources.Addresses}, nil
	}
	return proto.Peer{Gone: true}, nil
}

func (f *Fleet) findLink(name string) (*rpc.Link, error) {
	if agent := f.live(proto.AgentID(name)); agent != nil {
		return agent.link, nil
	}
	return nil, fmt.Errorf("the agent on %s is gone", proto.AgentID(name).Host())
}
