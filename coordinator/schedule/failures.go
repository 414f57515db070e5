package schedule

import "slices"

// failure is that of an attempt since its task last won.
type failure struct {
	*run
	cause string
	// twinned says that the task had another attempt, which went on.
	twinned bool
	// passes is its host's score at the time.
	passes int
}

// isSpent reports whether a failure counts against its task. One on a host that
// has been set aside does not, unless there was no better host to try.
func (f failure) isSpent() bool {
	return !f.twinned && (f.member.host.standing == good || f.lastResort)
}

func (t *task) spent() int { return count(t.failures, failure.isSpent) }

func (s *Scheduler) failed(event Failed) {
	r := s.running(event.Attempt)
	if r == nil {
		return
	}
	t, h := r.task, r.member.host
	latest := failure{run: r, cause: event.Cause, twinned: !s.stop(r), passes: t.phase.score(h).passes}
	t.shun(h)
	s.hear(r.member)
	repeats := s.repeats(latest)
	t.failures = append(t.failures, latest)
	switch {
	case latest.twinned:
	case event.Permanent:
		s.abort(Permanent, r.id)
	case latest.isSpent() && t.spent() >= t.Attempts:
		s.abort(Exhausted, r.id)
	case latest.isSpent() && repeats && !t.phase.proven:
		s.abort(Repeated, r.id)
	default:
		s.requeue(t, r.id)
	}
}

// repeats reports whether a task has failed alike before: on another host, if it has the choice of one.
func (s *Scheduler) repeats(latest failure) bool {
	h, c := latest.member.host, s.claim(latest.task)
	return slices.ContainsFunc(latest.task.failures, func(f failure) bool {
		return f.isSpent() && f.cause == latest.cause && (f.member.host != h || !c.hasChoiceBeyond(h))
	})
}
