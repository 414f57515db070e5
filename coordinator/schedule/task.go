package schedule

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gomr/streaming"
)

// task either waits, has one or two runs, is cooling, or has won.
type task struct {
	Work
	id    Task
	step  *step
	phase *phase
	// sources are those of Reads that have chunks, and readers the tasks that have it among theirs.
	sources, readers []*task
	// parked has the readers that wait for it to win, and are meanwhile in no queue.
	parked []*task

	waiting, won bool
	runs         []*run
	// tries counts its attempts, and twins those that were started beside another.
	tries, twins int
	// retry, unless 0, is its place among the job's retries.
	retry int
	// tried has the hosts where it has come to grief, the latest last.
	tried    []*host
	failures []failure
	losses   losses

	winner Attempt
	// digest is the latest winner's, and outlasts it.
	digest uint64
	replicas
}

// run is a running attempt.
type run struct {
	id     Attempt
	task   *task
	member *member
	taken  Load
	// lastResort says that its host had been set aside when it started.
	lastResort bool
	// upsets is the job's count when it started.
	upsets int
	ended  bool

	// share is its progress, which last grew at moved.
	share                float64
	began, moved, review time.Duration
}

func (t *task) need() Load { return Load{max(t.CPUs, 1), t.Memory} }

// writesParts reports whether its result is part of its step's output.
func (t *task) writesParts() bool { return t.id.Phase == t.step.last() }

// hasChunks reports whether its result lies on agents, and so can be lost.
func (t *task) hasChunks() bool {
	reusedWithNone := t.won && t.Done && t.winner.Try == 0 && len(t.Holders) == 0
	return !t.writesParts() || t.step.Chunks && !reusedWithNone
}

// shun has the task's next attempts go elsewhere, if they can.
func (t *task) shun(h *host) { t.tried = append(without(t.tried, h), h) }

// byTurn puts what is read before its readers. Then retries go first, so that a
// job that is bound to fail does so before it has tried every task, and then the
// largest, so that the phase does not end on one long task.
func byTurn(a, b *task) int {
	depth := [...]int{streaming.Expand: 0, streaming.Map: 1, streaming.Reduce: 2}
	return cmp.Or(
		cmp.Compare(depth[a.id.Phase], depth[b.id.Phase]),
		cmp.Compare(cmp.Or(a.retry, math.MaxInt), cmp.Or(b.retry, math.MaxInt)),
		cmp.Compare(b.Size, a.Size),
		cmp.Compare(a.id.Number, b.id.Number),
	)
}

// enqueue has a task wait for room, and sees to it that what it reads will be there.
func (s *Scheduler) enqueue(t *task) {
	t.waiting = true
	t.phase.waiting++
	if t.tries == 0 && len(t.Near) > 0 && t.id.Phase == streaming.Map && len(t.sources) == 0 {
		t.step.nearby.add(t)
		return
	}
	t.step.ready.add(t)
	for _, source := range t.sources {
		if source.won && len(source.copies) == 0 {
			s.restore(source)
		}
	}
}

// requeue enqueues a task again after the given attempt, or its output, has come to nothing.
func (s *Scheduler) requeue(t *task, last Attempt) {
	if t.losses.tooMany() {
		s.abort(LostTooOften, last)
	}
	if t.id.Phase == streaming.Expand {
		s.upsets++
	}
	s.retries++
	t.retry = s.retries
	s.enqueue(t)
}

func (s *Scheduler) start(t *task, m *member) {
	r := &run{
		id: Attempt{t.id, t.tries}, task: t, member: m, taken: m.share(t.need()),
		lastResort: m.host.standing != good, upsets: s.upsets, began: s.now, moved: s.now,
	}
	s.act(Start{Attempt: r.id, Agent: m.Agent, Failures: t.spent(), Twin: len(t.runs) > 0})
	if t.waiting {
		t.waiting = false
		t.phase.waiting--
	}
	t.tries++
	t.runs, m.runs = append(t.runs, r), append(m.runs, r)
	m.byStep[t.id.Step] = m.byStep[t.id.Step].plus(r.taken)
	s.pool.take(m.agent, r.taken)
	s.held += r.taken.Slots
	s.watch(r)
}

// running returns nil for an attempt that is not.
func (s *Scheduler) running(id Attempt) *run {
	if t := s.task(id.Task); t != nil {
		if place := slices.IndexFunc(t.runs, func(r *run) bool { return r.id == id }); place >= 0 {
			return t.runs[place]
		}
	}
	return nil
}

// stop frees an attempt's place, and reports whether that leaves its task with none.
func (s *Scheduler) stop(r *run) (wasAlone bool) {
	t, m := r.task, r.member
	r.ended = true
	t.runs, m.runs = without(t.runs, r), without(m.runs, r)
	m.byStep[t.id.Step] = m.byStep[t.id.Step].minus(r.taken)
	s.pool.release(m.agent, r.taken)
	s.held -= r.taken.Slots
	return len(t.runs) == 0
}

func (s *Scheduler) kill(r *run) (wasAlone bool) {
	s.act(Kill{Attempt: r.id})
	return s.stop(r)
}

func (s *Scheduler) killAll(t *task) {
	for len(t.runs) > 0 {
		s.kill(t.runs[0])
	}
}
