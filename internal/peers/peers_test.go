package peers

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gomr/conf"
	"gomr/internal/proto"
	"gomr/internal/rpc"
)

// emptyPools drops the timers that yamux pools, which may not cross between a fake clock and another.
func emptyPools() {
	runtime.GC()
	runtime.GC()
}

func bubble(t *testing.T, test func(*testing.T, *lab)) {
	t.Helper()
	emptyPools()
	defer emptyPools()
	synctest.Test(t, func(t *testing.T) { test(t, newLab(t)) })
}

// lab is a coordinator and a network, both in memory.
type lab struct {
	t           *testing.T
	authority   *rpc.Authority
	coordinator rpc.Server
	// While one of these is set, what callers or their peers send directly is lost.
	loseRequests, loseAnswers atomic.Bool

	mu     sync.Mutex
	links  map[string]*rpc.Link
	listed map[proto.AgentID][]string
	ports  map[netip.AddrPort]*port
	dialed []string
}

func newLab(t *testing.T) *lab {
	l := &lab{t: t, authority: must(rpc.NewAuthority()), links: map[string]*rpc.Link{}, listed: map[proto.AgentID][]string{}, ports: map[netip.AddrPort]*port{}}
	rpc.Handle(&l.coordinator, proto.CallFindPeer, func(_ context.Context, find proto.FindPeer) (proto.Peer, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		addresses, live := l.listed[find.Agent]
		return proto.Peer{Addresses: addresses, Gone: !live}, nil
	})
	rpc.HandleRelay(&l.coordinator, func(name string) (*rpc.Link, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.links[name], nil
	})
	return l
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type port struct {
	address netip.AddrPort
	conns   chan net.Conn
	closed  chan struct{}
}

func (p *port) Addr() net.Addr { return net.TCPAddrFromAddrPort(p.address) }

func (p *port) Close() error {
	close(p.closed)
	return nil
}

func (p *port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (l *lab) network(addresses ...string) network {
	return network{addresses: interfaces(addresses...), dial: l.dial, listen: func(address netip.Addr) (net.Listener, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		p := &port{address: netip.AddrPortFrom(address, 7000), conns: make(chan net.Conn), closed: make(chan struct{})}
		if l.ports[p.address] != nil {
			return nil, errors.New("in use")
		}
		l.ports[p.address] = p
		return p, nil
	}}
}

func interfaces(addresses ...string) func() ([]net.Addr, error) {
	return func() (list []net.Addr, _ error) {
		for _, address := range addresses {
			list = append(list, &net.IPNet{IP: net.ParseIP(address), Mask: net.CIDRMask(128, 128)})
		}
		return list, nil
	}
}

func (l *lab) dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	l.mu.Lock()
	p := l.ports[address]
	l.dialed = append(l.dialed, address.String())
	l.mu.Unlock()
	if p == nil {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	caller, callerSide := net.Pipe()
	peerSide, peer := net.Pipe()
	go carry(peerSide, callerSide, &l.loseRequests)
	go carry(callerSide, peerSide, &l.loseAnswers)
	p.conns <- peer
	return caller, nil
}

func carry(to, from net.Conn, lose *atomic.Bool) {
	defer func() { _, _ = to.Close(), from.Close() }()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err == nil && !lose.Load() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// join starts an agent whose data is its name and any amount of noise.
func (l *lab) join(id proto.AgentID, setting string, on network) *Peers {
	var data, control rpc.Server
	rpc.Handle(&data, "name", func(ctx context.Context, delay time.Duration) (proto.AgentID, error) {
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
		return id, nil
	})
	rpc.HandleDownload(&data, "noise", func(_ context.Context, size int64, w io.Writer) error {
		_, err := io.CopyN(w, rand.NewChaCha8([32]byte{}), size)
		return err
	})
	near, far := net.Pipe()
	nearLink, farLink := must(rpc.NewLink(near, rpc.Near, true)), must(rpc.NewLink(far, rpc.Far, true))
	var serving sync.WaitGroup
	serving.Go(func() { _ = l.coordinator.Serve(l.t.Context(), nearLink) })
	serving.Go(func() { _ = control.Serve(l.t.Context(), farLink) })
	hello := proto.Hello{Agent: id, Settings: conf.HostSettings{Network: setting}, Credentials: must(l.authority.Issue(string(id)))}
	p := must(start(hello, farLink, &data, &control, on))
	l.t.Cleanup(func() {
		if err := p.Close(); err != nil {
			l.t.Error(err)
		}
		serving.Wait()
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.links[string(id)], l.listed[id] = nearLink, p.Addresses()
	return p
}

// pair starts a and b, and returns a.
func (l *lab) pair() *Peers {
	l.join("b", "", l.network("10.0.0.2"))
	return l.join("a", "", l.network("10.0.0.1"))
}

// ask calls b, and returns which way the answer came.
func (l *lab) ask(from *Peers, delay time.Duration) string {
	l.t.Helper()
	var traffic rpc.Traffic
	if got, err := rpc.Call[string](rpc.WithTraffic(l.t.Context(), &traffic), from.Client("b"), "name", delay); got != "b" || err != nil {
		l.t.Errorf("got %q, %v", got, err)
	}
	if traffic.Relayed.Load() > 0 {
		return "relayed"
	}
	return "direct"
}

func (l *lab) want(from *Peers, way string, wait time.Duration) {
	l.t.Helper()
	start := time.Now()
	if got := l.ask(from, 0); got != way || time.Since(start) != wait {
		l.t.Errorf("the call was %s and took %v, want %s and %v", got, time.Since(start), way, wait)
	}
}

func TestAddressesAreTriedSideBySide(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		a := l.pair()
		l.join("c", "", l.network("127.0.0.1"))
		l.listed["b"] = []string{"10.9.9.9:7000", "127.0.0.1:7000", "169.254.0.7:80", "[fe80::1%eth0]:1", "[::ffff:169.254.0.7]:80", "0.0.0.0:1", "name:1", "10.0.0.2:7000"}
		l.want(a, "direct", 0)
		time.Sleep(time.Second)
		l.want(a, "direct", 0)
		for _, address := range l.dialed {
			if !slices.Contains([]string{"10.9.9.9:7000", "127.0.0.1:7000", "10.0.0.2:7000"}, address) {
				t.Errorf("%s was dialled", address)
			}
		}
	})
}

func TestAnAddressThatLeadsToAnotherAgentIsNotUsed(t *testing.T) {
	bubble(t, func(_ *testing.T, l *lab) {
		a := l.pair()
		l.listed["b"] = a.Addresses()
		l.want(a, "relayed", 0)
	})
}

func TestAPeerOfAnotherRunIsNotTrusted(t *testing.T) {
	bubble(t, func(_ *testing.T, l *lab) {
		a := l.join("a", "", l.network("10.0.0.1"))
		l.authority = must(rpc.NewAuthority())
		l.join("b", "", l.network("10.0.0.2"))
		l.want(a, "relayed", 0)
	})
}

func TestNoPortMeansRelay(t *testing.T) {
	for setting, address := range map[string]string{conf.NoNetwork: "10.0.0.2", "192.168.0.0/16": "10.0.0.2", "": "10.0.0.1"} {
		bubble(t, func(_ *testing.T, l *lab) {
			a := l.join("a", "", l.network("10.0.0.1"))
			l.join("b", setting, l.network(address))
			l.want(a, "relayed", 0)
		})
	}
}

func TestAClosedPortCostsOneShortWait(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		a := l.pair()
		l.listed["b"] = []string{"10.9.9.9:7000"}
		l.want(a, "relayed", patience)
		for range 60 {
			l.want(a, "relayed", 0)
			time.Sleep(time.Second)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.dialed) > 4 {
			t.Errorf("it was dialled %d times in a minute", len(l.dialed))
		}
	})
}

func TestATestGoesOnAfterTheWait(t *testing.T) {
	bubble(t, func(_ *testing.T, l *lab) {
		slow := l.network("10.0.0.1")
		slow.dial = func(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
			time.Sleep(2 * patience)
			return l.dial(ctx, address)
		}
		a := l.join("a", "", slow)
		l.join("b", "", l.network("10.0.0.2"))
		l.want(a, "relayed", patience)
		time.Sleep(2 * patience)
		l.want(a, "direct", 0)
	})
}

func TestAnIdleConnectionThatWentSilentGivesWayToTheTunnelForAWhile(t *testing.T) {
	for _, requests := range []bool{true, false} {
		bubble(t, func(_ *testing.T, l *lab) {
			a := l.pair()
			l.want(a, "direct", 0)
			l.loseRequests.Store(requests)
			l.loseAnswers.Store(!requests)
			l.want(a, "relayed", 5*time.Second)
			l.want(a, "relayed", 0)

			l.loseRequests.Store(false)
			l.loseAnswers.Store(false)
			time.Sleep(firstRest)
			l.ask(a, time.Millisecond)
			l.want(a, "direct", 0)
		})
	}
}

func TestSilenceInMidTransferFailsIt(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		a := l.pair()
		r := must(rpc.Download(t.Context(), a.Client("b"), "noise", 1<<20))
		must(io.CopyN(io.Discard, r, 200_000))
		l.loseAnswers.Store(true)
		start := time.Now()
		if _, err := io.Copy(io.Discard, r); err == nil || !strings.Contains(err.Error(), "silent") || time.Since(start) != 5*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		l.want(a, "relayed", 0)
	})
}

func TestBusyPeersAndAbandonedCallsKeepTheDirectWay(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		a := l.pair()
		if way := l.ask(a, time.Minute); way != "direct" {
			t.Errorf("a slow call was %s", way)
		}
		r := must(rpc.Download(t.Context(), a.Client("b"), "noise", 1<<30))
		go func() { _, _ = io.Copy(io.Discard, r) }()
		_ = r.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := rpc.Call[string](ctx, a.Client("b"), "name", time.Hour); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		l.want(a, "direct", 0)
	})
}

func TestGoneEndsCallsAtOnce(t *testing.T) {
	for _, setting := range []string{"", conf.NoNetwork} {
		bubble(t, func(t *testing.T, l *lab) {
			a := l.join("a", "", l.network("10.0.0.1"))
			l.join("b", setting, l.network("10.0.0.2"))
			start := time.Now()
			time.AfterFunc(time.Second, func() { a.Gone([]proto.AgentID{"b"}) })
			for _, id := range []proto.AgentID{"b", "b", "unknown"} {
				_, err := rpc.Call[string](t.Context(), a.Client(id), "name", time.Hour)
				if err == nil || !strings.HasSuffix(err.Error(), id.Host()+" is gone") || time.Since(start) != time.Second {
					t.Errorf("got %v after %v", err, time.Since(start))
				}
			}
		})
	}
}

func TestWhereToListen(t *testing.T) {
	const login = "10.0.0.9 50000 10.1.0.1 22"
	for _, test := range []struct{ setting, login, want string }{
		{"", "", "127.0.0.1 10.0.0.1 10.1.0.1 fd00::1"},
		{"", login, "10.1.0.1"},
		{"", "::1 5 ::ffff:10.0.0.1 22", "10.0.0.1"},
		{"", "fe80::2%eth0 5 fe80::1%eth0 22", "127.0.0.1 10.0.0.1 10.1.0.1 fd00::1"},
		{"10.0.0.0/16", login, "10.0.0.1"},
		{"0.0.0.0/0", login, "127.0.0.1 10.0.0.1 10.1.0.1"},
		{"127.0.0.8/29", "127.0.0.1 5 127.0.0.11 22", "127.0.0.11"},
		{conf.NoNetwork, login, ""},
	} {
		on := network{login: test.login, addresses: interfaces("127.0.0.1", "10.0.0.1", "169.254.3.4", "10.1.0.1", "fe80::1", "fd00::1")}
		var got []string
		for _, address := range must(on.choose(test.setting)) {
			got = append(got, address.String())
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
	if _, err := (network{}).choose("lan"); err == nil {
		t.Error("a network that is no block was accepted")
	}
}

func TestOverLoopback(t *testing.T) {
	l := newLab(t)
	a := l.join("a", "127.0.0.0/8", system())
	l.join("b", "127.0.0.0/8", system())
	route := newPeer(a, "b").findRoute()
	if route == nil {
		t.Fatal("no address leads to b")
	}
	route.Close()
	const size = 3 << 20
	var traffic rpc.Traffic
	if n, err := io.Copy(io.Discard, must(rpc.Download(rpc.WithTraffic(t.Context(), &traffic), a.Client("b"), "noise", size))); n != size || err != nil {
		t.Errorf("got %d bytes, %v", n, err)
	}
	if direct, relayed := traffic.Direct.Load(), traffic.Relayed.Load(); direct+relayed < size {
		t.Errorf("%d and %d bytes were counted", direct, relayed)
	}
}

// client returns a client's peers, and a function that gives it another link to the coordinator.
func (l *lab) client() (p *Peers, relink func()) {
	var current atomic.Pointer[rpc.Link]
	relink = func() {
		near, far := net.Pipe()
		go func() { _ = l.coordinator.Serve(l.t.Context(), must(rpc.NewLink(near, rpc.Near, true))) }()
		if old := current.Swap(must(rpc.NewLink(far, rpc.Far, true))); old != nil {
			_ = old.Close()
		}
	}
	relink()
	p = must(reach(must(l.authority.Issue("client")), func(context.Context) (*rpc.Client, error) { return current.Load().Client(), nil }, l.network()))
	l.t.Cleanup(func() { _ = p.Close() })
	return p, relink
}

func TestAClientNeedsOneHandshake(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		l.pair()
		client, _ := l.client()
		l.want(client, "direct", 0)
		if len(l.dialed) != 1 {
			t.Errorf("it dialled %v", l.dialed)
		}
		if client.Client(proto.SessionID("b", "driver", 1)) != client.Client("b") {
			t.Error("a session does not lead to its agent")
		}
	})
}

func TestAClientHardlyWaitsForAClosedPortAndOutlastsItsLink(t *testing.T) {
	bubble(t, func(_ *testing.T, l *lab) {
		l.pair()
		l.listed["b"] = []string{"10.9.9.9:7000"}
		client, relink := l.client()
		l.want(client, "relayed", leeway)
		relink()
		synctest.Wait()
		l.want(client, "relayed", 0)
	})
}

func TestOnlySoManyOfTheGoneAreRemembered(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		a := l.pair()
		for n := range remembered + 10 {
			a.Gone([]proto.AgentID{proto.AgentID(strconv.Itoa(n)), proto.AgentID(strconv.Itoa(n))})
		}
		if len(a.peers) != remembered {
			t.Errorf("it knows %d peers", len(a.peers))
		}
		if _, err := rpc.Call[string](t.Context(), a.Client("0"), "name", 0); err == nil || !strings.HasSuffix(err.Error(), "0 is gone") {
			t.Errorf("got %v", err)
		}
	})
}
