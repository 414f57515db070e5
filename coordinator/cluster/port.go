package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"

	"gomr/conf"
	"gomr/coordinator/fleet"
	"gomr/internal/rpc"
)

// A port that is to be kept is picked below those that systems give to outgoing connections.
const (
	lowestPort  = 20000
	highestPort = 32000
	portTries   = 100
)

// port is where a head listens. Only move and what it sets are unsafe for concurrent use.
type port struct {
	calls    rpc.Server
	identity *rpc.Identity
	listener *rpc.Listener
	served   chan struct{} // nil until it serves

	socket net.Listener
	number int
	// addresses are where others may find it, with loopback last.
	addresses []string
}

func newPort(authority *rpc.Authority) (*port, error) {
	credentials, err := authority.Issue(rpc.HeadName)
	if err != nil {
		return nil, err
	}
	identity, err := credentials.Load()
	return &port{identity: identity, listener: rpc.NewListener()}, err
}

// move listens at an address, in place of any earlier one, whose connections last. Where
// the address leaves the number open, it is kept if that is free.
func (p *port) move(address string, kept int) error {
	if p.socket != nil {
		_ = p.socket.Close()
	}
	host, number, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	socket, err := listen(host, number, kept)
	if err != nil {
		return fmt.Errorf("the head cannot listen on %s: %w; change `listen` in the cluster file", address, briefly(err))
	}
	p.listener.AddPort(socket, p.identity)
	p.socket, p.number = socket, socket.Addr().(*net.TCPAddr).Port
	p.addresses = nil
	for _, name := range namesOf(host) {
		p.addresses = append(p.addresses, net.JoinHostPort(name, strconv.Itoa(p.number)))
	}
	return nil
}

func listen(host, number string, kept int) (socket net.Listener, err error) {
	if number != "0" {
		return net.Listen("tcp", net.JoinHostPort(host, number))
	}
	for range portTries {
		picked := cmp.Or(kept, lowestPort+rand.N(highestPort-lowestPort))
		if socket, err = net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(picked))); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
		kept = 0
	}
	return socket, err
}

// namesOf returns what to dial for a head that listens on host. For all addresses, the
// machine's name is among them, which holds when they change.
func namesOf(host string) []string {
	if host != "" {
		return []string{host}
	}
	var names []string
	listed, _ := net.InterfaceAddrs() // there is still the name
	for _, entry := range listed {
		if block, err := netip.ParsePrefix(entry.String()); err == nil && block.Addr().IsGlobalUnicast() && len(names) < maxAddresses-2 {
			names = append(names, block.Addr().String())
		}
	}
	if name, err := os.Hostname(); err == nil && name != "" {
		names = append(names, name)
	}
	return append(names, "127.0.0.1")
}

// serve answers the calls that have been registered, until close.
func (p *port) serve() {
	p.served = make(chan struct{})
	go func() {
		defer close(p.served)
		p.calls.ServeListener(context.Background(), p.listener)
	}()
}

func (p *port) close() {
	_ = p.listener.Close()
	if p.served != nil {
		<-p.served
	}
}

// takeAgent gives a fleet the agent that has dialled in for a host, and returns when it is lost.
func takeAgent(ctx context.Context, agents *fleet.Fleet, host conf.Host, own conf.HostSettings, pipe io.ReadWriteCloser) error {
	if _, err := io.WriteString(pipe, accepted); err != nil {
		return err
	}
	host.Slots, host.Memory = cmp.Or(own.Slots, host.Slots), cmp.Or(own.Memory, host.Memory)
	host.Scratch, host.Network = cmp.Or(own.Scratch, host.Scratch), cmp.Or(own.Network, host.Network)
	if len(own.Data) > 0 {
		host.Data = own.Data
	}
	return agents.Accept(ctx, host, pipe)
}
