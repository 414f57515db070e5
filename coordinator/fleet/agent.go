package fleet

import (
	"context"
	"fmt"
	"sync"
	"time"

	"gomr/internal/proto"
	"gomr/internal/rpc"
)

const (
	beatTime = time.Second
	// silenceLimit is how long an agent may send no byte.
	silenceLimit = 10 * time.Second
	// lease is how long an agent outlives the coordinator's last byte.
	lease = 12 * time.Second

	// When the fleet closes, an agent that answers a beat within lastBeatTime has leavingTime to clean up.
	lastBeatTime = 500 * time.Millisecond
	leavingTime  = 3 * time.Second
)

// Agent is an agent that has joined.
type Agent struct {
	ID        proto.AgentID
	Host      string
	Resources proto.Resources
	// Client's calls end when the agent is lost.
	Client *rpc.Client
	// Data, in a standing fleet, has the calls of package replica, and ends likewise.
	Data *rpc.Client

	link *rpc.Link
	// session says that the agent is a standing one, and outlives this link.
	session bool
	// dialled says that it has dialled in. It hears why it is rejected from Accept's caller, unless it is dismissed first.
	dialled bool
	// lingers says that it was given up without being seen to end. It is for whoever attends it.
	lingers  bool
	rejected chan error
	news     chan struct{} // another agent has been lost
	// untold are the losses that it does not know of, after the first told. Both are under the fleet's lock.
	untold []proto.AgentID
	told   int

	mu   sync.Mutex
	load proto.Load
}

// Load returns the answer to the latest beat. All is unknown before the first,
// and for an agent in this process.
func (a *Agent) Load() proto.Load {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.load
}

// Done is closed when the agent's link ends. For a call that fails for the link's sake, that is before it returns.
func (a *Agent) Done() <-chan struct{} { return a.link.Done() }

// attend sends beats to an agent until it is lost or ctx ends. It closes
// the link, and returns why.
func (f *Fleet) attend(ctx context.Context, a *Agent) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer func() { _ = a.link.Close() }()

	silent := make(chan struct{})
	helpers.Go(func() {
		if awaitSilence(a.Done(), silenceLimit, a.link.Received) {
			close(silent)
		}
	})
	helpers.Go(func() {
		for {
			select {
			case <-a.Done():
				return
			case <-a.news:
				f.beat(a, beatTime)
			}
		}
	})
	ticker := time.NewTicker(beatTime)
	defer ticker.Stop()
	for {
		// A beat does not wait for the answer to the last, or a slow answer would end the agent's lease.
		helpers.Go(func() { f.beat(a, silenceLimit) })
		select {
		case <-ticker.C:
		case <-a.Done():
			return a.link.Err()
		case <-silent:
			a.lingers = true
			return fmt.Errorf("nothing was heard from it for %.0f s", silenceLimit.Seconds())
		case why := <-a.rejected:
			if !a.dialled {
				f.dismiss(a)
			}
			return rejection{why}
		case <-ctx.Done():
			f.dismiss(a)
			return context.Cause(ctx)
		}
	}
}

// beat says whether the agent answered in time.
func (f *Fleet) beat(a *Agent, patience time.Duration) bool {
	f.mu.Lock()
	gone, told := a.untold, a.told+len(a.untold)
	f.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	load, err := rpc.Call[proto.Load](ctx, a.Client, proto.CallBeat, proto.Beat{Gone: gone})
	if err != nil {
		return false
	}
	a.mu.Lock()
	a.load = load
	a.mu.Unlock()

	f.mu.Lock()
	defer f.mu.Unlock()
	if told > a.told {
		a.untold, a.told = a.untold[told-a.told:], told
	}
	return true
}

// dismiss ends an agent's link and, unless it is silent or is to stay, waits for it to go.
func (f *Fleet) dismiss(a *Agent) {
	// A standing cluster's own agent has its host's store, so it is worth a longer wait.
	if a.session || (f.standing == nil || a.dialled) && !f.beat(a, lastBeatTime) {
		return
	}
	a.link.HangUp()
	select {
	case <-a.Done():
	case <-time.After(f.leavingTime()):
		a.lingers = true
	}
}

func (f *Fleet) leavingTime() time.Duration {
	if f.standing != nil {
		return silenceLimit
	}
	return leavingTime
}

// awaitSilence returns true once received has not changed for limit, or
// false when done is closed. It counts ticks, so that the suspension of this
// process is no silence.
func awaitSilence(done <-chan struct{}, limit time.Duration, received func() int64) bool {
	const tick = beatTime / 2
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	last := received()
	for silence := time.Duration(0); silence < limit; {
		select {
		case <-done:
			return false
		case <-ticker.C:
		}
		silence += tick
		if now := received(); now != last {
			last, silence = now, 0
		}
	}
	return true
}
