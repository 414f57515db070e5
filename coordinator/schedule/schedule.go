// Package schedule decides which attempt of a job runs where, and what a
// failure or a loss costs.
//
// A [Scheduler] is a pure state machine: events go in and actions come out. It
// holds no goroutine, lock, clock or socket, so the same events always give the
// same actions. The cost of an event grows with the number of steps and with
// what the event touches, and only with the logarithms of the numbers of tasks
// and agents. (A search does step over agents that have room which it may not use.)
//
// Earlier steps go first. A task of a later step takes room that they cannot
// use, but only so much that each one's next task fits beside the later steps'
// attempts. So a stream of small tasks never holds up a large one.
//
// Until a step finishes, whatever it has lost is computed again, once some task
// waits for it. After that its parts cannot be, so they are kept on two hosts.
package schedule

import (
	"math"
	"time"
)

// Scheduler holds one job's state.
type Scheduler struct {
	// pool knows nothing of the job, and roster is what the job knows of the pool.
	pool   *pool
	roster roster
	steps  []*step

	// held is the slots of its attempts, and blocked the first task that found no room.
	allowance Allowance
	held      int
	blocked   *claim

	// retries counts the tasks that were queued again, and so orders them.
	retries int
	// upsets counts the times that something which attempts read has gone.
	upsets int
	// accidents counts the lost agents that ran no task which had lost one before.
	accidents int
	// cooling has the attempts whose tasks are queued again at the next tick.
	cooling []*run

	// toCopy has the winners that wait for another copy, and stranded those that no agent can take.
	toCopy, stranded []*task
	// watched has the attempts that may get a twin, by the time of their next review.
	watched queue[*run]

	now     time.Duration
	actions []Action
	aborted *Abort
	ended   bool
}

// New returns a scheduler that waits for its first agent.
func New(steps []Step) *Scheduler {
	s := &Scheduler{pool: newPool(), roster: newRoster(), allowance: Allowance{Slots: math.MaxInt}, watched: queue[*run]{order: byReview}}
	for number, spec := range steps {
		s.steps = append(s.steps, newStep(number, spec))
	}
	for _, step := range s.steps {
		for _, needed := range step.Needs {
			s.steps[needed].dependents = append(s.steps[needed].dependents, step)
		}
	}
	return s
}

// Handle takes an event, with the time since the job began, and returns what to
// do about it, in order. An [Abort] comes alone. News that is late, repeated or
// of something unknown changes nothing.
func (s *Scheduler) Handle(now time.Duration, event Event) []Action {
	if s.ended {
		return nil
	}
	s.now, s.actions = now, nil
	switch event := event.(type) {
	case AgentJoined:
		s.agentJoined(event)
	case AgentLost:
		s.agentLost(event)
	case Prepared:
		s.prepared(event)
	case Progressed:
		if s.progressed(event); s.actions == nil {
			return nil
		}
	case Succeeded:
		s.succeeded(event)
	case Failed:
		s.failed(event)
	case Lost:
		s.lost(event)
	case Damaged:
		s.doubt(event.Copies, nil, Attempt{})
	case Copied:
		s.copied(event)
	case Allowance:
		s.allow(event)
	case Tick:
		s.endPauses()
	}
	if s.aborted == nil && len(s.roster.members) > 0 {
		s.startCopies()
		for s.advance() {
			s.startCopies()
		}
		if _, ticks := event.(Tick); s.startWaiting(ticks) && ticks {
			s.startTwins()
		}
	}
	if s.aborted != nil {
		s.ended = true
		return []Action{*s.aborted}
	}
	return s.actions
}

// Holders returns the live copies of the chunks of a task's winner, or the agent
// of an expansion that can be read. Copies that someone could not read come last.
// It also answers after the job's end.
func (s *Scheduler) Holders(task Task) []AgentID {
	t := s.task(task)
	if t == nil {
		return nil
	}
	var holders []AgentID
	for _, m := range t.soundHolders() {
		holders = append(holders, m.Agent)
	}
	for _, c := range t.copies {
		if c.doubted {
			holders = append(holders, c.holder.Agent)
		}
	}
	return holders
}

func (s *Scheduler) act(action Action) { s.actions = append(s.actions, action) }

// abort ends the job once the event has been taken in. The first reason counts.
func (s *Scheduler) abort(reason Reason, attempt Attempt) {
	if s.aborted == nil {
		s.aborted = &Abort{Reason: reason, Attempt: attempt}
	}
}
