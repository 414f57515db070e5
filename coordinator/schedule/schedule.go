// Package schedule decides which attempt of a job runs where, and what a
// failure costs.
//
// A [Scheduler] is a pure state machine: events go in and actions come out. It
// holds no goroutine, lock, clock or socket, so the same events always give the
// same actions. Starting or ending an attempt costs O(log agents).
package schedule

import (
	"cmp"
	"slices"

	"gomr/streaming"
)

// Job is what scheduling needs to know of a job.
type Job struct {
	// MapSizes holds the bytes of input of each map task.
	MapSizes    []int64
	Reducers    int
	Map, Reduce Limits
}

// Limits apply to each task of a phase.
type Limits struct {
	// Attempts is the number of failures of one task that ends the job.
	Attempts int
	// Memory is the bytes that a task needs, or 0.
	Memory int64
}

type state uint8

const (
	working   state = iota // on the current phase
	shuffling              // between the phases
	ended
)

// Scheduler holds one job's state.
type Scheduler struct {
	job    Job
	agents pool
	state  state

	// The rest is about the current phase.
	phase     streaming.Phase
	limits    Limits
	tasks     []task
	fresh     []int // tasks that have never started, the next one first
	retries   []int // tasks that wait for another try, likewise
	succeeded int
}

type task struct {
	agent  *agent   // where it is running, or nil
	causes []string // of its failures, so that their number is its try
}

// New returns a scheduler that waits for its first agent.
func New(job Job) *Scheduler {
	s := &Scheduler{job: job}
	s.begin(streaming.Map, job.Map, len(job.MapSizes))
	// The largest go first, so that the phase does not end on one long task.
	slices.SortStableFunc(s.fresh, func(a, b int) int { return cmp.Compare(job.MapSizes[b], job.MapSizes[a]) })
	return s
}

// Step takes an event and returns what to do about it, in order. News of an
// attempt that is not running changes nothing, so an event may come twice.
func (s *Scheduler) Step(event Event) []Action {
	if s.state == ended {
		return nil
	}
	switch event := event.(type) {
	case AgentJoined:
		s.agents.add(event, s.limits.Memory)
	case Succeeded:
		if s.stop(event.Attempt) {
			s.succeeded++
		}
	case Failed:
		if !s.stop(event.Attempt) {
			break
		}
		if reason, final := s.judge(event); final {
			s.state = ended
			return []Action{Abort{Reason: reason}}
		}
		failed := &s.tasks[event.Attempt.Number]
		failed.causes = append(failed.causes, event.Cause)
		s.retries = append(s.retries, event.Attempt.Number)
	case Shuffled:
		if s.state == shuffling {
			s.begin(streaming.Reduce, s.job.Reduce, s.job.Reducers)
		}
	}
	return s.advance()
}

func (s *Scheduler) begin(phase streaming.Phase, limits Limits, tasks int) {
	s.state, s.phase, s.limits, s.succeeded = working, phase, limits, 0
	s.tasks = make([]task, tasks)
	s.fresh = make([]int, tasks)
	for number := range s.fresh {
		s.fresh[number] = number
	}
	s.agents.refit(limits.Memory)
}

// stop frees an attempt's place, and reports whether it was running.
func (s *Scheduler) stop(attempt Attempt) bool {
	if attempt.Phase != s.phase {
		return false
	}
	stopped := &s.tasks[attempt.Number]
	if stopped.agent == nil || attempt.Try != len(stopped.causes) {
		return false
	}
	s.agents.release(stopped.agent)
	stopped.agent = nil
	return true
}

func (s *Scheduler) judge(failure Failed) (reason Reason, final bool) {
	earlier := s.tasks[failure.Attempt.Number].causes
	switch {
	case failure.Permanent:
		return Permanent, true
	case len(earlier)+1 >= s.limits.Attempts:
		return Exhausted, true
	default:
		return Repeated, s.succeeded == 0 && slices.Contains(earlier, failure.Cause)
	}
}

func (s *Scheduler) advance() []Action {
	switch {
	case s.state == shuffling:
		return nil
	case s.succeeded < len(s.tasks):
		return s.startWaiting()
	case s.phase == streaming.Map && s.job.Reducers > 0:
		s.state = shuffling
		return []Action{Shuffle{}}
	default:
		s.state = ended
		return []Action{Commit{}}
	}
}

// startWaiting fills the agents' room. Retries go first, so that a job that is
// bound to fail does so before it has tried every task.
func (s *Scheduler) startWaiting() []Action {
	var actions []Action
	for _, queue := range []*[]int{&s.retries, &s.fresh} {
		for len(*queue) > 0 {
			host := s.agents.take()
			if host == nil {
				return actions
			}
			number := (*queue)[0]
			*queue = (*queue)[1:]
			s.tasks[number].agent = host
			attempt := Attempt{Task{s.phase, number}, len(s.tasks[number].causes)}
			actions = append(actions, Start{Attempt: attempt, Agent: host.Agent})
		}
	}
	return actions
}
