package fleet

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gomr/conf"
	"gomr/dfs/replica"
	"gomr/internal/proto"
	"gomr/internal/rpc"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// stand starts a head's fleet, and watches it from before its hosts are added.
func (l *lab) stand(names ...string) *Fleet {
	f := Stand(l, must(rpc.NewAuthority()), proto.Standing{Name: "lab"})
	l.t.Cleanup(f.Close)
	l.fleet, l.changes = f, f.Watch(l.t.Context())
	<-l.changes // Settled
	for _, name := range names {
		f.Add(conf.Host{Name: name})
	}
	return f
}

func (l *lab) launchesOf(host string) int {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.launches[host]
}

func TestAStandingHostIsLaunchedForEverButAwaitedOnce(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		f := l.stand("a")
		l.want("0s joined a 0")
		first := l.agent("a").hello.Load()
		if first.Standing.Name != "lab" || first.Host != "a" || first.Credentials == nil || !strings.HasPrefix(string(first.Agent), "a#") {
			t.Errorf("got %+v", first)
		}
		l.down.Store(true)
		l.agent("a").kill()
		l.want("0s lost a 1: "+ended, "250ms refused a 0: no route")
		for range 5 {
			l.wantNoMore()
		}
		if got := l.launchesOf("a"); got != 26 {
			t.Errorf("it was launched %d times in ten minutes", got)
		}

		f.Retry()
		l.want("10m0.25s refused a 0: no route")
		if state := f.States()[0]; state.Starting || state.Agent != nil || state.Err.Error() != "no route" || !state.Since.Equal(l.start) {
			t.Errorf("got %+v", state)
		}
		l.down.Store(false)
		l.want("10m0.5s joined a 0")
		if state := f.States()[0]; state.Err != nil || state.Agent.ID == first.Agent || state.Agent.Data == nil {
			t.Errorf("got %+v", state)
		}
	})
}

func TestRetryOutlastsALaunchThatBeganBeforeIt(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		f := l.stand("far")
		l.want("30s refused far 0: timed out")
		time.Sleep(time.Second)
		f.Retry()
		for _, want := range []string{"1m0.25s", "1m30.25s"} {
			if synctest.Wait(); !f.States()[0].Starting {
				t.Errorf("it is not starting before %s", want)
			}
			l.want(want + " refused far 0: timed out")
		}
		if f.States()[0].Starting {
			t.Error("it is still starting")
		}
	})
}

func TestARefusedLoginIsSeldomTried(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		l.stand("locked")
		time.Sleep(refusedPause + time.Minute)
		if got := l.launchesOf("locked"); got != 2 {
			t.Errorf("it was launched %d times", got)
		}
	})
}

func TestAWatchOfAStandingFleetStartsFromThePresent(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		f := l.stand("a", "down", "far", "b")
		l.agent("a").kill()
		time.Sleep(time.Second)
		f.Remove("b")
		if !l.agent("b").left.Load() || !slices.Equal(f.Hosts(), []string{"a", "down", "far"}) {
			t.Errorf("b has not gone from %v", f.Hosts())
		}
		l.changes = f.Watch(t.Context())
		l.want("2s joined a 1", "2s refused down 1: no route", "2s settled 1", "30s refused far 0: timed out")
		if gone := <-l.agent("a").gone; len(gone) != 1 || gone[0] != l.agent("b").hello.Load().Agent || len(f.States()[0].Agent.untold) > 0 {
			t.Errorf("a was told of %v", gone)
		}
	})
}

func TestStoresThatWillNotDo(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		f := l.stand("foreign", "a")
		synctest.Wait()
		states := f.States()
		if foreign, ok := errors.AsType[*replica.ForeignError](states[0].Err); !ok || foreign.Cluster != "theirs" || foreign.Epoch != 2 {
			t.Errorf("got %v", states[0].Err)
		}
		l.changes = f.Watch(t.Context())
		l.settle()
		f.Reject(states[1].Agent, errors.New("its store is another host's"))
		l.want("1s lost a 0: its store is another host's")
	})
}

func TestAgentsThatDialIn(t *testing.T) {
	bubble(t, func(t *testing.T, l *lab) {
		f := l.stand("a")
		l.want("0s joined a 0")
		f.Expect("b")
		l.want("0s recounted b 1", "15s refused b 0: "+errNotDialled.Error())
		accept := func(name string) error {
			return f.Accept(t.Context(), conf.Host{Name: name, HostSettings: conf.HostSettings{Slots: 5}}, l.startAgent(name, true))
		}
		lost := make(chan error)
		go func() { lost <- accept("b") }()
		l.want("15s joined b 0")
		b := l.agent("b")
		if b.hello.Load().Settings.Slots != 5 {
			t.Errorf("got %+v", b.hello.Load())
		}
		for name, want := range map[string]string{"a": "launches an agent of its own", "b": "has an agent named b already"} {
			if err := accept(name); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		b.kill()
		if err := <-lost; err.Error() != ended {
			t.Errorf("got %v", err)
		}
		l.want("15s lost b 1: "+ended, "30s refused b 0: "+errNotDialled.Error())
	})
}
