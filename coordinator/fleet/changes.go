package fleet

import (
	"context"
	"errors"
	"strings"
	"time"

	"gomr/internal/rpc"
)

// Kind is what has changed.
type Kind uint8

const (
	// Joined says that a host has an agent.
	Joined Kind = iota
	// Refused says that a launch or relaunch has failed for good.
	Refused
	// Lost says that an agent's link has ended. It follows promptly on any call that failed for that.
	Lost
	// Settled comes once: when no host is being launched, or when some have joined
	// and none has for three seconds in which no question was being asked.
	Settled
)

// Change is something that has happened to a fleet.
type Change struct {
	Kind Kind
	Host string
	// Agent is set for Joined and Lost.
	Agent *Agent
	// Err, for Refused and Lost, is one line that can follow "HOST cannot join: " or "HOST was lost: ".
	Err error
	// Pending is the number of hosts being launched after this change, relaunches too.
	Pending int
}

// Watch gives every change since the fleet began, in order, until ctx ends. The
// channel is never closed, and the fleet does not wait for its reader.
func (f *Fleet) Watch(ctx context.Context) <-chan Change {
	out := make(chan Change)
	go func() {
		for seen := 0; ; {
			changes, changed := f.changesAfter(seen)
			for _, change := range changes {
				select {
				case out <- change:
				case <-ctx.Done():
					return
				}
			}
			seen += len(changes)
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return out
}

// changesAfter returns all but the first changes, and a channel that is closed when there are more.
func (f *Fleet) changesAfter(seen int) ([]Change, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changes[seen:], f.changed
}

// publish needs f.mu held.
func (f *Fleet) publish(change Change) {
	change.Pending = f.pending
	f.changes = append(f.changes, change)
	close(f.changed)
	f.changed = make(chan struct{})
	if f.pending == 0 {
		f.settle()
	}
}

// settle needs f.mu held.
func (f *Fleet) settle() {
	if !f.settled {
		f.settled = true
		f.publish(Change{Kind: Settled})
	}
}

func (f *Fleet) settleIf(due bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if due {
		f.settle()
	}
}

func (f *Fleet) join(agent *Agent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.agents[agent.ID] = agent
	agent.told = len(f.lost) // of earlier losses it learns by asking
	f.pending--
	f.publish(Change{Kind: Joined, Host: agent.Host, Agent: agent})
}

func (f *Fleet) refuse(host string, why error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending--
	f.publish(Change{Kind: Refused, Host: host, Err: why})
}

func (f *Fleet) lose(agent *Agent, why error, relaunch bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.agents, agent.ID)
	f.lost = append(f.lost, agent.ID)
	if relaunch {
		f.pending++
	}
	f.publish(Change{Kind: Lost, Host: agent.Host, Agent: agent, Err: why})
	if f.life.Err() != nil {
		return
	}
	for _, other := range f.agents {
		select {
		case other.news <- struct{}{}:
		default:
		}
	}
}

// The fleet settles without the slow hosts after quietTime, which it counts in ticks.
const (
	quietTime = 3 * time.Second
	quietTick = 100 * time.Millisecond
)

func (f *Fleet) settleWhenQuiet(asking func() bool) {
	ticker := time.NewTicker(quietTick)
	defer ticker.Stop()
	var quiet time.Duration
	for seen, joined := 0, false; ; {
		select {
		case <-f.life.Done():
			return
		case <-ticker.C:
		}
		if quiet += quietTick; !joined || asking() {
			quiet = 0
		}
		changes, _ := f.changesAfter(seen)
		seen += len(changes)
		for _, change := range changes {
			switch change.Kind {
			case Settled:
				return
			case Joined:
				joined, quiet = true, 0
			}
		}
		f.settleIf(quiet >= quietTime)
	}
}

// lineError is an error on one line.
type lineError struct{ error }

func (e lineError) Error() string {
	return strings.Join(strings.FieldsFunc(e.error.Error(), func(r rune) bool { return r == '\n' || r == '\r' }), "; ")
}

func (e lineError) Unwrap() error { return e.error }

// reason words an error of a launch or a link for [Change.Err].
func reason(err error) error {
	if errors.Is(err, rpc.ErrHungUp) {
		return errors.New("its agent ended, or the connection to it was closed")
	}
	return lineError{err}
}
