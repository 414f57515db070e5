package fleet

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"gomr/internal/rpc"
)

// Kind is what has changed.
type Kind uint8

const (
	// Joined says that a host has an agent.
	Joined Kind = iota
	// Refused says that a launch or relaunch has failed: for good, but in a standing cluster.
	Refused
	// Lost says that an agent's link has ended. It follows promptly on any call that failed for that.
	Lost
	// Settled comes once: when no host is being launched, or when some have joined
	// and none has for three seconds in which no question was being asked.
	Settled
	// Recounted says only that Pending, or the list of hosts, may have changed.
	Recounted
)

// Change is something that has happened to a fleet.
type Change struct {
	Kind Kind
	Host string
	// Agent is set for Joined and Lost.
	Agent *Agent
	// Err, for Refused and Lost, is one line that can follow "HOST cannot join: " or "HOST was lost: ".
	Err error
	// Pending is the number of hosts being launched after this change, relaunches too. In a
	// standing cluster it leaves out those whose last launch failed, and counts a head that is awaited.
	Pending int
}

// entry is a place in the list of changes. Those that no one is to read are garbage.
type entry struct {
	filled chan struct{} // closed once the others are set
	change Change
	next   *entry
}

func newEntry() *entry { return &entry{filled: make(chan struct{})} }

// Watch gives every change since the fleet began, in order, until ctx ends. The
// channel is never closed, and the fleet does not wait for its reader.
//
// A standing fleet has no past: it starts with a Joined or Refused for each host
// that now is so, and then Settled.
func (f *Fleet) Watch(ctx context.Context) <-chan Change {
	f.mu.Lock()
	at := f.first
	if at == nil {
		at = f.present()
	}
	f.mu.Unlock()

	out := make(chan Change)
	go func() {
		for ; ; at = at.next {
			select {
			case <-at.filled:
			case <-ctx.Done():
				return
			}
			select {
			case out <- at.change:
			case <-ctx.Done():
				return
			}
		}
	}()
	return out
}

// present returns changes that lead to the fleet as it is, and on to those to come. It needs f.mu held.
func (f *Fleet) present() *entry {
	at := f.last
	prepend := func(change Change) {
		change.Pending = f.pending
		at = &entry{filled: make(chan struct{}), change: change, next: at}
		close(at.filled)
	}
	prepend(Change{Kind: Settled})
	for _, h := range slices.Backward(f.hosts) {
		if h.agent != nil {
			prepend(Change{Kind: Joined, Host: h.name, Agent: h.agent})
		} else if !h.awaited {
			prepend(Change{Kind: Refused, Host: h.name, Err: h.err})
		}
	}
	return at
}

// publish needs f.mu held.
func (f *Fleet) publish(change Change) {
	change.Pending = f.pending
	at := f.last
	f.last = newEntry()
	at.change, at.next = change, f.last
	close(at.filled)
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

// count makes a host one of the pending, or not. It needs f.mu held.
func (f *Fleet) count(h *host, awaited bool) {
	if awaited && !h.awaited {
		f.pending++
	} else if h.awaited && !awaited {
		f.pending--
	}
	h.awaited = awaited
}

func (f *Fleet) join(h *host, agent *Agent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.agents[agent.ID] = agent // of earlier losses it learns by asking
	h.agent, h.err, h.since, h.retried = agent, nil, time.Now(), false
	f.count(h, false)
	f.publish(Change{Kind: Joined, Host: h.name, Agent: agent})
}

func (f *Fleet) refuse(h *host, why error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refuseLocked(h, why)
}

// refuseLocked tells nobody of a host that only fails as it did before.
func (f *Fleet) refuseLocked(h *host, why error) {
	news := h.awaited || h.retried || h.err == nil || h.err.Error() != why.Error()
	h.err, h.retried = why, len(h.hurry) > 0
	if f.count(h, false); news {
		f.publish(Change{Kind: Refused, Host: h.name, Err: why})
	}
}

// lose gives a host's agent up. awaited says that another is likely to come.
func (f *Fleet) lose(h *host, why error, awaited bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	agent := h.agent
	delete(f.agents, agent.ID)
	h.agent, h.err, h.since, h.lingering = nil, why, time.Now(), 0
	if agent.lingers {
		h.lingering = agent.Resources.PID
	}
	f.count(h, awaited)
	f.publish(Change{Kind: Lost, Host: h.name, Agent: agent, Err: why})
	if f.life.Err() != nil || agent.session { // which agents are gone is for the head to say
		return
	}
	for _, other := range f.agents {
		other.untold = append(other.untold, agent.ID)
		offer(other.news, struct{}{})
	}
}

// offer sends a value unless the channel is full.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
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
	ctx, stop := context.WithCancel(f.life)
	defer stop()
	var quiet time.Duration
	for news, joined := f.Watch(ctx), false; ; {
		select {
		case <-f.life.Done():
			return
		case change := <-news:
			switch change.Kind {
			case Settled:
				return
			case Joined:
				joined, quiet = true, -quietTick // the next tick comes after less than a whole one
			}
		case <-ticker.C:
			if quiet += quietTick; !joined || asking() {
				quiet = 0
			}
			f.settleIf(quiet >= quietTime)
		}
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
