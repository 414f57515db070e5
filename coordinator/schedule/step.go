package schedule

import (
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

type step struct {
	Step
	number     int
	dependents []*step
	finished   bool
	// phases is indexed by [streaming.Phase].
	phases [3]phase
	// ready has the tasks that wait for room, in the order in which they are to start.
	ready queue[*task]
	// nearby has instead those that wait for their first try, and whose input lies on certain hosts.
	nearby nearby
	// lostMaps has the maps whose winners stand, but whose outputs are gone.
	lostMaps []*task
	// copying counts its winners' places in the line for copies, and their copies under way.
	copying int
}

type phaseState uint8

const (
	unasked   phaseState = iota
	preparing            // no Prepared has come
	growing              // more tasks are to come
	complete
)

type phase struct {
	state phaseState
	tasks []*task
	// waiting and won count its tasks in those states.
	waiting, won int
	// proven says that some task has had a winner.
	proven bool
	scores map[*host]*score

	// timed counts the attempts that have succeeded, with their time and input in all.
	timed int
	took  time.Duration
	size  int64
}

func newStep(number int, spec Step) *step {
	return &step{Step: spec, number: number, ready: queue[*task]{order: byTurn}}
}

func (p *phase) allWon() bool { return p.state == complete && p.won == len(p.tasks) }

// last returns the phase that writes the step's parts.
func (s *step) last() streaming.Phase {
	if s.Shuffles {
		return streaming.Reduce
	}
	return streaming.Map
}

// mapped reports whether every map has a winner whose output is there.
func (s *step) mapped() bool { return s.phases[streaming.Map].allWon() && len(s.lostMaps) == 0 }

// isNeeded reports whether the step's parts may still be read.
func (s *step) isNeeded() bool {
	return !s.finished || s.Printed || slices.ContainsFunc(s.dependents, func(d *step) bool { return !d.finished })
}

// task returns nil for a task that is not known.
func (s *Scheduler) task(id Task) *task {
	if id.Step < 0 || id.Step >= len(s.steps) || id.Phase > streaming.Expand {
		return nil
	}
	if tasks := s.steps[id.Step].phases[id.Phase].tasks; id.Number >= 0 && id.Number < len(tasks) {
		return tasks[id.Number]
	}
	return nil
}

func (s *Scheduler) prepared(event Prepared) {
	if event.Step < 0 || event.Step >= len(s.steps) || event.Phase > streaming.Reduce {
		return
	}
	step := s.steps[event.Step]
	p := &step.phases[event.Phase]
	if p.state != preparing && p.state != growing {
		return
	}
	if p.state == preparing && event.Phase == streaming.Map {
		step.phases[streaming.Expand].state = complete
		s.addTasks(step, streaming.Expand, event.Expansions)
	}
	if p.state = complete; event.More {
		p.state = growing
	}
	s.addTasks(step, event.Phase, event.Tasks)
}

func (s *Scheduler) addTasks(step *step, which streaming.Phase, work []Work) {
	p := &step.phases[which]
	tasks := make([]task, len(work))
	for i := range tasks {
		t := &tasks[i]
		*t = task{Work: work[i], id: Task{step.number, which, len(p.tasks)}, step: step, phase: p}
		p.tasks = append(p.tasks, t)
		for _, id := range t.Reads {
			if source := s.task(id); source != nil && source.hasChunks() {
				t.sources, source.readers = append(t.sources, source), append(source.readers, t)
			}
		}
		if t.Done {
			s.adopt(t)
		} else {
			s.enqueue(t)
		}
	}
}

// advance moves each step on that has nothing left to wait for. It reports
// whether a step has finished, and the job has not.
func (s *Scheduler) advance() (again bool) {
	unfinished := func(number int) bool { return !s.steps[number].finished }
	allFinished := true
	for _, step := range s.steps {
		if step.finished {
			continue
		}
		s.redoLostMaps(step)
		switch {
		case step.phases[streaming.Map].state == unasked:
			if !slices.ContainsFunc(step.Needs, unfinished) {
				s.prepare(step, streaming.Map)
			}
		case !step.phases[streaming.Expand].allWon() || !step.phases[streaming.Map].allWon():
		case step.phases[step.last()].state == unasked:
			s.prepare(step, streaming.Reduce)
		case step.phases[step.last()].allWon() && step.copying == 0:
			step.finished, again = true, true
			s.act(Finish{Step: step.number})
		}
		allFinished = allFinished && step.finished
	}
	if allFinished {
		s.ended = true
		s.act(Commit{})
	}
	return again && !allFinished
}

func (s *Scheduler) prepare(step *step, which streaming.Phase) {
	step.phases[which].state = preparing
	s.act(Prepare{Step: step.number, Phase: which})
}
