package schedule

import (
	"slices"

	"gomr/streaming"
)

func (s *Scheduler) succeeded(event Succeeded) {
	r := s.running(event.Attempt)
	if r == nil {
		return
	}
	t := r.task
	s.stop(r)
	s.act(Accept{Attempt: r.id})
	s.killAll(t)
	t.phase.noteTime(t, s.now-r.began)
	s.credit(r)
	s.hear(r.member)
	if t.id.Phase == streaming.Map && event.Digest != t.digest {
		s.restartReducers(t.step)
	}
	s.win(t, r.id, event.Digest, r.member)
}

// adopt takes in the result that an earlier run has left.
func (s *Scheduler) adopt(t *task) {
	var holders []*member
	for _, id := range t.Holders {
		if m := s.member(id); m != nil && !slices.Contains(holders, m) {
			holders = append(holders, m)
		}
	}
	t.tries = 1
	s.win(t, Attempt{Task: t.id}, t.Digest, holders...)
}

func (s *Scheduler) win(t *task, winner Attempt, digest uint64, holders ...*member) {
	t.won, t.winner, t.digest = true, winner, digest
	t.failures, t.losses.crashes = nil, crashes{}
	t.phase.won++
	t.phase.proven = true
	if !t.hasChunks() {
		return
	}
	for _, m := range holders {
		t.asked = append(t.asked, m)
		t.addCopy(m)
	}
	for _, reader := range t.parked {
		reader.step.ready.add(reader)
	}
	t.parked = nil
	s.recount(t)
}

// redo revokes a task's winner, and has it run again.
func (s *Scheduler) redo(t *task, stale bool) {
	s.act(Revoke{Task: t.id, Stale: stale})
	t.won, t.copies, t.asked = false, nil, nil
	t.phase.won--
	t.forgetTransfer()
	s.requeue(t, t.winner)
}

// restartReducers undoes all that has been made of a step's earlier map outputs.
// A reducer starts only while every map has an output, so each has read the one
// that is now replaced, whenever it finished.
func (s *Scheduler) restartReducers(step *step) {
	for _, t := range step.phases[streaming.Reduce].tasks {
		if t.won {
			s.redo(t, true)
		} else if len(t.runs) > 0 {
			last := t.runs[0].id
			s.killAll(t)
			s.requeue(t, last)
		}
	}
}

// redoLostMaps has the maps whose outputs are gone run again, if a reducer is
// yet to start. Those that run may well have all that they need.
func (s *Scheduler) redoLostMaps(step *step) {
	if reducers := &step.phases[streaming.Reduce]; reducers.state == unasked || reducers.waiting > 0 {
		for _, t := range step.lostMaps {
			s.redo(t, false)
		}
		step.lostMaps = nil
	}
}

// recount acts on a change in the number of a winner's copies.
func (s *Scheduler) recount(t *task) {
	switch {
	case len(t.copies) > 0:
		s.seekCopy(t)
	case t.writesParts() && !t.step.finished:
		s.redo(t, false)
	case !t.writesParts() && t.id.Phase == streaming.Map:
		t.step.lostMaps = append(t.step.lostMaps, t)
	case t.isAwaited():
		s.restore(t)
	}
}

// isAwaited reports whether an expansion's or a finished step's chunks are sure to be read again.
func (t *task) isAwaited() bool {
	unprepared := func(d *step) bool { return d.phases[streaming.Map].state <= preparing }
	if t.writesParts() && (t.step.Printed || slices.ContainsFunc(t.step.dependents, unprepared)) {
		return true
	}
	return slices.ContainsFunc(t.readers, func(reader *task) bool { return reader.waiting })
}

// restore brings back the chunks of an expansion, and ends the job for those of a finished step.
func (s *Scheduler) restore(source *task) {
	if source.step.finished {
		s.abort(OutputLost, source.winner)
	} else {
		s.redo(source, false)
	}
}

// yielding returns an expansion's first attempt while that runs, and else nil.
func (t *task) yielding() *run {
	if t.id.Phase == streaming.Expand && len(t.runs) > 0 && t.runs[0].id.Try == 0 {
		return t.runs[0]
	}
	return nil
}

// missingSource returns a task whose chunks this one reads and cannot have now, or nil.
func (t *task) missingSource() *task {
	for _, source := range t.sources {
		if len(source.copies) == 0 && source.yielding() == nil {
			return source
		}
	}
	return nil
}
