package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gomr/conf"
	"gomr/coordinator/fleet"
	"gomr/dfs/chunk"
	"gomr/dfs/client"
	"gomr/dfs/local"
	"gomr/dfs/namespace"
	"gomr/dfs/replica"
	"gomr/internal/peers"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
	"gomr/streaming/input"
)

// stand is a head, its agents and a client, all in this process.
type stand struct {
	*testing.T
	head  *fleet.Fleet
	link  namespace.Head
	peers *peers.Peers
	// stop ends the head, and waits for its agents.
	stop func()

	served sync.WaitGroup
	mutex  sync.Mutex
	agents map[string]*agent
}

func (s *stand) Launch(_ context.Context, host string) (io.ReadWriteCloser, error) {
	near, far := net.Pipe()
	a := newAgent(conf.Settings{}, true, streaming.Run)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.agents[host] = a
	s.served.Go(func() { _ = a.serve(context.Background(), far) })
	return near, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newStand returns when each host, all of which share home, has joined or failed to.
func newStand(t *testing.T, home, state, network string, hosts ...string) *stand {
	t.Setenv("HOME", home)
	t.Setenv("XDG_DATA_HOME", "")
	s := &stand{T: t, agents: map[string]*agent{}}
	names, authority := must(namespace.Open(state, namespace.Config{Replication: 1, ChunkSize: 1 << 20})), must(rpc.NewAuthority())
	s.head = fleet.Stand(s, authority, proto.Standing{Identity: names.Identity(), Name: "lab"})
	names.Register(s.head.Server())
	s.stop = sync.OnceFunc(func() {
		_ = names.Close()
		s.head.Close()
		s.served.Wait()
	})
	t.Cleanup(s.stop)
	changes := s.head.Watch(t.Context())
	for _, name := range hosts {
		s.head.Add(conf.Host{Name: name, HostSettings: conf.HostSettings{Scratch: "~/" + name, Slots: 1, Network: network}})
	}
	for left := len(hosts); left > 0; {
		switch change := <-changes; change.Kind {
		case fleet.Joined:
			a := change.Agent
			check(t, names.Admit(t.Context(), replica.Place{Store: a.Resources.Store.Store, Agent: a.ID, Host: a.Host}, replica.NewClient(a.Data)))
			left--
		case fleet.Refused:
			left--
		}
	}

	near, far := net.Pipe()
	go func() { _ = s.head.Server().Serve(t.Context(), must(rpc.NewLink(near, rpc.Near, true))) }()
	toHead := must(rpc.NewLink(far, rpc.Far, true))
	s.link = func(context.Context) (*rpc.Client, error) { return toHead.Client(), toHead.Err() }
	s.peers = must(peers.Reach(must(authority.Issue("client")), s.link))
	t.Cleanup(func() { check(t, s.peers.Close()) })
	return s
}

const loopback = "127.0.0.1/32"

// attach returns a driver's site, with its sessions in the order of their hosts.
func (s *stand) attach() *site {
	view := fleet.Attach(s.Context(), s.link, s.peers.Client)
	s.Cleanup(view.Close)
	d := &site{T: s.T, dir: s.TempDir(), exports: view.Exports(), share: view.Exports().Share(jobID, local.FileSystem{}), close: view.Close}
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	for change := range view.Watch(ctx) {
		if check(s.T, change.Err); change.Kind == fleet.Settled {
			break
		}
		if a := change.Agent; a != nil {
			d.agents = append(d.agents, remote{caller{T: s.T, client: a.Client, scratch: a.Resources.Scratch}, a})
		}
	}
	slices.SortFunc(d.agents, func(a, b remote) int { return strings.Compare(a.Host, b.Host) })
	return d
}

func (s *stand) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("it never came about that", what)
		}
	}
}

// awaitIdle waits until a host's agent knows of no session.
func (s *stand) awaitIdle(host string) {
	s.Helper()
	s.mutex.Lock()
	a := s.agents[host]
	s.mutex.Unlock()
	s.await("the sessions ended", func() bool {
		a.registry.Lock()
		defer a.registry.Unlock()
		return a.unfinished == 0 && len(a.sessions) == 0 && len(a.links) == 1
	})
}

func exists(path string) func() bool {
	return func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
}

func TestJobsOfOneNameStayApartInTheirSessions(t *testing.T) {
	for _, network := range []string{loopback, conf.NoNetwork} {
		s := newStand(t, t.TempDir(), t.TempDir(), network, "a", "b")
		drivers := []*site{s.attach(), s.attach()}
		for _, d := range drivers {
			for _, session := range d.agents {
				session.mustOpen(d.request(commandJob("cat", "cat")))
			}
		}
		for i, d := range drivers {
			a, b, want := d.agents[0], d.agents[1], fmt.Sprintf("driver\t%d\n", i)
			mapped := a.mustRun(streaming.Attempt{Splits: d.split("in", want)}, nil).Result.Chunk
			empty := b.mustRun(streaming.Attempt{Index: 1, Splits: d.split("empty", "")}, nil).Result.Chunk
			b.do(proto.CallShuffle, proto.Shuffle{StepID: firstStep, Shuffled: streaming.Shuffled{MapOutputs: []chunk.ID{mapped, empty}}, Holders: []proto.AgentID{a.ID, b.ID}})
			part := b.mustRun(streaming.Attempt{Phase: streaming.Reduce}, nil).Result.Parts[0]
			id, _ := chunk.IDOf(part.Path)
			if failure := ask[proto.Outcome](a.caller, proto.CallCopy, proto.Copy{JobID: jobID, Places: chunk.Places{id: {b.ID}}}).Failure; failure != nil {
				t.Fatal(failure)
			}
			if got := a.read(part.Path); got != want {
				t.Errorf("got %q", got)
			}
			closed := ask[proto.Closed](b.caller, proto.CallCloseJob, proto.CloseJob{JobID: jobID})
			if closed.Direct+closed.Relayed == 0 || network == conf.NoNetwork && closed.Direct > 0 {
				t.Errorf("got %+v", closed)
			}
		}
		d := s.attach()
		if closed := ask[proto.Closed](d.agents[1].caller, proto.CallCloseJob, proto.CloseJob{JobID: jobID}); closed != (proto.Closed{}) {
			t.Errorf("a new session has had the traffic %+v", closed)
		}
	}
}

func TestASessionsJobsEndWithItButItsKeptStoreStays(t *testing.T) {
	s := newStand(t, t.TempDir(), t.TempDir(), loopback, "a")
	first, second := s.attach(), s.attach()
	started := filepath.Join(first.dir, "started")
	job := commandJob("m.sh", "cat")
	job.Files = []conf.File{{Path: first.write("m.sh", "#!/bin/sh\nif grep -q hang; then touch "+started+"; sleep 600; fi; echo k\n"), Name: "m.sh"}}
	request := first.request(job)
	request.Keep = "kept"
	a := first.agents[0]
	a.mustOpen(request)
	done := a.mustRun(streaming.Attempt{Splits: first.split("quick", "quick\n")}, nil).Result.Chunk
	hanging := first.split("hang", "hang\n")
	go func() { _, _ = a.run(t.Context(), streaming.Attempt{Index: 1, Splits: hanging}) }()
	s.await("the mapper started", exists(started))

	// The one slot comes free only with the first session's end.
	second.agents[0].mustOpen(second.request(commandJob("cat", "cat")))
	closed := make(chan struct{})
	time.AfterFunc(50*time.Millisecond, func() { close(closed); first.close() })
	second.agents[0].mustRun(streaming.Attempt{Splits: second.split("in", "x\n")}, nil)
	select {
	case <-closed:
	default:
		t.Error("two attempts ran in one slot")
	}
	second.close()
	s.awaitIdle("a")
	a.wantScratch("*/gomr-run-*/[0-9]*", 0)

	third := s.attach()
	request = third.request(commandJob("cat", "cat"))
	request.Keep = "kept"
	if kept := third.agents[0].mustOpen(request).Kept; !slices.Equal(kept, []chunk.ID{done}) {
		t.Errorf("got %v, want %v", kept, done)
	}
}

func TestADriversNewSessionEndsItsLastAndGetsItsStore(t *testing.T) {
	s := newStand(t, t.TempDir(), t.TempDir(), loopback, "a")
	d, standing := s.attach(), s.head.States()[0].Agent.ID
	var server rpc.Server
	d.exports.Register(&server)
	request := d.request(commandJob("cat", "cat"))
	request.Keep = "kept"
	open := func(n int64) (remote, *rpc.Link, []chunk.ID) {
		link := must(rpc.NewLink(must(rpc.Pipe(t.Context(), s.peers.Client(standing), proto.CallSession, proto.Session{Driver: "d"})), rpc.Near, true))
		go func() { _ = server.Serve(t.Context(), link) }()
		session := remote{caller: caller{T: t, client: link.Client()}}
		ask[proto.Resources](session.caller, proto.CallHello, proto.Hello{Version: proto.Version, Agent: proto.SessionID(standing, "d", n)})
		return session, link, session.mustOpen(request).Kept
	}
	first, link, _ := open(1)
	done := first.mustRun(streaming.Attempt{Splits: d.split("in", "x\n")}, nil).Result.Chunk
	if _, _, kept := open(2); !slices.Equal(kept, []chunk.ID{done}) {
		t.Errorf("got %v, want %v", kept, done)
	}
	<-link.Done()
}

func TestClusterFilesOutlastTheHeadAndSessionsDoNot(t *testing.T) {
	home, state := t.TempDir(), t.TempDir()
	s := newStand(t, home, state, loopback, "a", "b")
	if found := must(filepath.Glob(home + "/.local/share/gomr/data/lab/*")); len(found) != 2 {
		t.Errorf("the stores are %q", found)
	}
	files := client.New(s.link, s.peers.Client, nil)
	w := must(files.Create(t.Context(), "/in"))
	must(io.WriteString(w, "k\tv\n"))
	check(t, w.Commit())
	info := must(files.Stat(t.Context(), "/in"))
	check(t, files.Close())
	old := s.attach().agents[0]
	s.stop()
	<-old.Done()

	s = newStand(t, home, state, loopback, "a", "b")
	files = client.New(s.link, s.peers.Client, nil)
	defer func() { check(t, files.Close()) }()
	d := s.attach()
	request := d.request(commandJob("cat", "cat"))
	request.Steps[0].Reducers, request.Steps[0].Output.Path = 0, "gomr:///out"
	for _, session := range d.agents {
		session.mustOpen(request)
		last := must(session.run(t.Context(), streaming.Attempt{
			OutputDir: "gomr:///out/" + session.Host,
			Splits:    []input.Split{{Pieces: []input.Piece{{Path: "gomr:///in", Length: info.Size, Size: info.Size, ModTime: info.ModTime}}}},
		}))
		if last.Failure != nil {
			t.Fatal(last.Failure)
		}
		part := must(files.Open(t.Context(), "/out/"+session.Host+"/part-00000"))
		if got := must(io.ReadAll(io.NewSectionReader(part, 0, 100))); string(got) != "k\tv\n" {
			t.Errorf("got %q", got)
		}
		check(t, part.Close())
	}
	s.stop()

	refused := newStand(t, home, t.TempDir(), loopback, "a").head.States()[0].Err
	if foreign, ok := errors.AsType[*replica.ForeignError](refused); !ok || foreign.Name != "lab" {
		t.Errorf("another cluster got %v", refused)
	}
}

func TestAStandingAgentMendsItsScratchAndDoesNotGrow(t *testing.T) {
	home := t.TempDir()
	s := newStand(t, home, t.TempDir(), loopback, "a")
	job := func() {
		d := s.attach()
		d.agents[0].mustOpen(d.request(commandJob("cat", "cat")))
		d.agents[0].mustRun(streaming.Attempt{Splits: d.split("in", "x\n")}, nil)
		d.close()
		s.awaitIdle("a")
	}
	job()
	check(t, os.RemoveAll(home+"/a"))
	before := runtime.NumGoroutine()
	const jobs = 30
	for range jobs {
		job()
	}
	s.await("the jobs' goroutines ended", func() bool { return runtime.NumGoroutine() < before+jobs/2 })
}

func TestPortCalls(t *testing.T) {
	if calls := PortCalls(); !slices.Contains(calls, proto.CallSession) || !slices.Contains(calls, proto.CallFetch) || slices.Contains(calls, proto.CallRun) {
		t.Errorf("got %q", calls)
	}
}
