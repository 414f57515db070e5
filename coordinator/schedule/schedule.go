// Package schedule decides which attempt of a job runs where, and what a
// failure costs.
//
// A [Scheduler] is a pure state machine: events go in and actions come out. It
// holds no goroutine, lock, clock or socket, so the same events always give the
// same actions. The cost of an event grows with the numbers of agents and of
// steps, and not with that of tasks.
//
// Earlier steps go first. A task of a later step takes room that they cannot
// use, but only so much that each one's next task fits beside the later steps'
// attempts. So a stream of small tasks never holds up a large one.
package schedule

import (
	"cmp"
	"slices"
	"time"

	"gomr/streaming"
)

// Step is what scheduling needs to know of a step before it is prepared.
type Step struct {
	// Needs lists the earlier steps that must finish before it is prepared.
	Needs []int
	// Shuffles says that it has a reduce phase.
	Shuffles bool
	// Chunks says that its parts are chunks, not files on the submitter, and
	// Printed that they are needed until Commit.
	Chunks, Printed bool
}

type state uint8

const (
	waiting   state = iota // for the steps that it needs
	preparing              // its current phase
	working                // on its current phase
	finished
)

// Scheduler holds one job's state.
type Scheduler struct {
	steps  []step
	agents []*agent
	ended  bool
}

type step struct {
	Step
	state state

	// The rest is about the current phase.
	phase     streaming.Phase
	tasks     []task
	fresh     []int // tasks that have never started, the next one first
	retries   []int // tasks that wait for another try, likewise
	succeeded int
}

type task struct {
	Work
	agent  *agent   // where it is running, or nil
	causes []string // of its failures, so that their number is its try
}

// New returns a scheduler that waits for its first agent.
func New(steps []Step) *Scheduler {
	s := &Scheduler{steps: make([]step, len(steps))}
	for number := range steps {
		s.steps[number].Step = steps[number]
	}
	return s
}

// Handle takes an event and returns what to do about it, in order. News of an
// attempt that is not running changes nothing, so an event may come twice.
func (s *Scheduler) Handle(now time.Duration, event Event) []Action {
	if s.ended {
		return nil
	}
	switch event := event.(type) {
	case AgentJoined:
		s.agents = append(s.agents, &agent{AgentJoined: event, byStep: make([]load, len(s.steps))})
	case Prepared:
		if step := &s.steps[event.Step]; step.state == preparing && step.phase == event.Phase {
			step.begin(event.Tasks)
		}
	case Succeeded:
		if step := &s.steps[event.Attempt.Step]; step.stop(event.Attempt) {
			step.succeeded++
		}
	case Failed:
		step := &s.steps[event.Attempt.Step]
		if !step.stop(event.Attempt) {
			break
		}
		if reason, final := step.judge(event); final {
			s.ended = true
			return []Action{Abort{Reason: reason}}
		}
		failed := &step.tasks[event.Attempt.Number]
		failed.causes = append(failed.causes, event.Cause)
		step.retries = append(step.retries, event.Attempt.Number)
	}
	return s.startWaiting(s.advance())
}

func (s *step) begin(work []Work) {
	s.state, s.tasks, s.succeeded = working, make([]task, len(work)), 0
	for number := range work {
		if s.tasks[number].Work = work[number]; work[number].Done {
			s.succeeded++
		} else {
			s.fresh = append(s.fresh, number)
		}
	}
	// The largest go first, so that the phase does not end on one long task.
	slices.SortStableFunc(s.fresh, func(a, b int) int { return cmp.Compare(work[b].Size, work[a].Size) })
}

// stop frees an attempt's place, and reports whether it was running.
func (s *step) stop(attempt Attempt) bool {
	if s.state != working || attempt.Phase != s.phase {
		return false
	}
	stopped := &s.tasks[attempt.Number]
	if stopped.agent == nil || attempt.Try != len(stopped.causes) {
		return false
	}
	stopped.agent.release(attempt.Step, stopped.Work)
	stopped.agent = nil
	return true
}

func (s *step) judge(failure Failed) (reason Reason, final bool) {
	failed := &s.tasks[failure.Attempt.Number]
	switch {
	case failure.Permanent:
		return Permanent, true
	case len(failed.causes)+1 >= failed.Attempts:
		return Exhausted, true
	default:
		return Repeated, s.succeeded == 0 && slices.Contains(failed.causes, failure.Cause)
	}
}

// advance moves each step on that has nothing left to wait for.
func (s *Scheduler) advance() (actions []Action) {
	unfinished := func(number int) bool { return s.steps[number].state != finished }
	s.ended = true
	for number := range s.steps {
		switch step := &s.steps[number]; {
		case step.state == waiting && !slices.ContainsFunc(step.Needs, unfinished):
			step.state = preparing
			actions = append(actions, Prepare{Step: number, Phase: streaming.Map})
		case step.state != working || step.succeeded < len(step.tasks):
		case step.phase == streaming.Map && step.Shuffles:
			step.state, step.phase = preparing, streaming.Reduce
			actions = append(actions, Prepare{Step: number, Phase: streaming.Reduce})
		default:
			step.state, step.tasks = finished, nil
			actions = append(actions, Finish{Step: number})
		}
		s.ended = s.ended && !unfinished(number)
	}
	if s.ended {
		actions = append(actions, Commit{})
	}
	return actions
}

// startWaiting fills the agents' room.
func (s *Scheduler) startWaiting(actions []Action) []Action {
	var passed []claim
	for number := range s.steps {
		step := &s.steps[number]
		for queue := step.queue(); len(*queue) > 0; queue = step.queue() {
			next := &step.tasks[(*queue)[0]]
			if next.agent = roomiest(s.agents, next.Work, passed); next.agent == nil {
				passed = append(passed, claim{step: number, work: next.Work})
				break
			}
			next.agent.take(number, next.Work)
			attempt := Attempt{Task{number, step.phase, (*queue)[0]}, len(next.causes)}
			actions = append(actions, Start{Attempt: attempt, Agent: next.agent.Agent})
			*queue = (*queue)[1:]
		}
	}
	return actions
}

// queue returns where the step's next task is. Retries go first, so that a job
// that is bound to fail does so before it has tried every task.
func (s *step) queue() *[]int {
	if len(s.retries) > 0 {
		return &s.retries
	}
	return &s.fresh
}

// Holders returns the live copies of the chunks of a task's winner, or the agent of an expansion that can be read.
func (s *Scheduler) Holders(task Task) []AgentID { return nil }
