package fleet

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gomr/conf"
	"gomr/internal/proto"
	"gomr/internal/rpc"
)

const headPatience = time.Minute

// connect returns a client of s, whose calls end with ctx.
func connect(ctx context.Context, s *rpc.Server) *rpc.Client {
	near, far := net.Pipe()
	go func() { _ = s.Serve(ctx, must(rpc.NewLink(far, rpc.Far, true))) }()
	return must(rpc.NewLink(near, rpc.Near, true)).Client()
}

// attached is a driver's way to a lab's heads and agents. A session is a fake agent of the host "HOST'".
type attached struct {
	*lab
	*Fleet
	current     atomic.Pointer[Fleet]
	unreachable atomic.Bool
}

func (l *lab) attach() *attached {
	a := &attached{lab: l}
	a.current.Store(l.fleet)
	a.Fleet = Attach(l.t.Context(), a.head, a.reach)
	l.t.Cleanup(a.Close)
	l.changes = a.Watch(l.t.Context())
	return a
}

func (a *attached) head(ctx context.Context) (*rpc.Client, error) {
	for start := time.Now(); time.Since(start) < headPatience && ctx.Err() == nil; time.Sleep(time.Second) {
		if head := a.current.Load(); head.life.Err() == nil {
			return connect(head.life, head.Server()), nil
		}
	}
	return nil, errors.New("it is down")
}

func (a *attached) reach(id proto.AgentID) *rpc.Client {
	var data rpc.Server
	agent := a.current.Load().live(id)
	rpc.HandlePipe(&data, proto.CallSession, func(_ context.Context, _ proto.Session, pipe io.ReadWriteCloser) error {
		if agent == nil || a.unreachable.Load() {
			return errors.New("no way")
		}
		session := a.startAgent(agent.Host+"'", true)
		go func() { _, _ = io.Copy(session, pipe); _ = session.Close() }()
		_, _ = io.Copy(pipe, session)
		return nil
	})
	return connect(a.t.Context(), &data)
}

// pending returns the count that a job has now, and checks that it was never 0 before the last change.
func (a *attached) pending(was int) int {
	a.t.Helper()
	for synctest.Wait(); ; synctest.Wait() {
		select {
		case change := <-a.changes:
			if was == 0 && change.Pending > 0 {
				a.t.Errorf("nothing was pending before %+v", change)
			}
			was = change.Pending
		default:
			return was
		}
	}
}

func TestAttachSettlesAtOnceWithTheLiveHosts(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		head := l.stand("down", "a", "far")
		synctest.Wait()
		a := l.attach()
		l.want("0s refused down 1: no route")
		agents := l.settle()
		if time.Since(l.start) > 0 || !slices.Equal(a.Hosts(), head.Hosts()) || !a.Remote() {
			t.Errorf("it has %v after %v", a.Hosts(), time.Since(l.start))
		}
		session, standing := agents["a"], head.States()[1].Agent
		if session.ID == standing.ID || proto.AgentBehind(session.ID) != standing.ID || session.Host != "a" || l.agent("a'").hello.Load().Lease != lease {
			t.Errorf("got %+v", session)
		}
		l.want("30s refused far 1: timed out", "30s recounted  0")

		head.Add(conf.Host{Name: "b"})
		if change := l.next(Joined); change.Host != "b" {
			t.Errorf("got %+v", change)
		}
		head.Remove("a")
		if change := l.next(Lost); change.Agent != session || change.Err.Error() != errRemoved.Error() {
			t.Errorf("got %+v", change)
		}
		if synctest.Wait(); !slices.Equal(a.Hosts(), []string{"down", "far", "b"}) || len(l.agent("b'").gone) > 0 {
			t.Errorf("it has %v, or has told of a loss", a.Hosts())
		}
	})
}

func (l *lab) next(kind Kind) Change {
	for {
		if change := <-l.changes; change.Kind == kind {
			return change
		}
	}
}

// attachToOne returns once the one host a has a session.
func (l *lab) attachToOne() (*attached, *Agent) {
	l.stand("a")
	synctest.Wait()
	a := l.attach()
	session := l.settle()["a"]
	a.pending(1)
	return a, session
}

func TestALostSessionIsOpenedAgainUnderAnotherID(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		a, first := l.attachToOne()
		l.agent("a'").kill()
		l.want("0s lost a 1: " + ended)
		if second := l.next(Joined).Agent; second.ID == first.ID || proto.AgentBehind(second.ID) != proto.AgentBehind(first.ID) {
			t.Errorf("%s follows %s", second.ID, first.ID)
		}
		a.unreachable.Store(true)
		l.agent("a'").kill()
		l.want("250ms lost a 1: "+ended, "3.75s refused a 0: its agent cannot be reached from here: no way")
		a.unreachable.Store(false)
		l.want("7.75s joined a 0")
	})
}

func TestADriverLosesWhatTheHeadLosesAndAwaitsOneLaunch(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		a, session := l.attachToOne()
		l.down.Store(true)
		l.agent("a").kill()
		if lost := l.next(Lost); lost.Agent != session || lost.Err.Error() != ended || a.pending(lost.Pending) != 1 || time.Since(l.start) > 0 {
			t.Errorf("got %+v after %v", lost, time.Since(l.start))
		}
		time.Sleep(firstPause)
		if got := a.pending(1); got != 0 {
			t.Errorf("%d are pending", got)
		}
		l.wantNoMore()
	})
}

func TestADriverAwaitsItsHead(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		a, first := l.attachToOne()
		changes := l.changes
		stop := func() {
			a.current.Load().Close()
			l.agent("a'").kill()
			time.Sleep(headPatience / 2)
			if got := a.pending(1); got == 0 {
				t.Error("the head is not awaited")
			}
		}
		stop()
		a.current.Store(l.stand("far", "a"))
		l.changes = changes
		if second := l.next(Joined); proto.AgentBehind(second.Agent.ID) == proto.AgentBehind(first.ID) || a.pending(second.Pending) != 1 {
			t.Errorf("got %+v", second)
		}
		time.Sleep(30 * time.Second)
		if got := a.pending(1); got != 0 {
			t.Errorf("%d are pending", got)
		}

		stop()
		for change := l.next(Refused); !strings.Contains(change.Host, "head"); {
			change = l.next(Refused)
		}
		if got := a.pending(0); got != 0 {
			t.Errorf("%d are pending", got)
		}
	})
}
