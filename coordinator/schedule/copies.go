package schedule

import "slices"

const (
	// maxDoubters is how many hosts must fail to read a finished step's copy before
	// it is given up, unless its own holder fails to. The fault may be theirs, and
	// such a copy cannot be computed again.
	maxDoubters = 4
	// maxRedosForCopy is how often a task runs again only because its chunks could not be copied.
	maxRedosForCopy = 3
)

// replicas says where the chunks of a task's winner are.
type replicas struct {
	copies []replica
	// asked has the agents that have had a copy or were asked to make one. None is
	// asked twice, so that news of a copy is never taken for that of a later one.
	asked []*member
	// inLine says that the task is in the scheduler's toCopy, and inTransit that a copy is under way.
	inLine, inTransit bool
}

type replica struct {
	holder *member
	// doubted says that it was found bad, by doubters if it is known by whom.
	doubted  bool
	doubters []*host
}

// transfer is a copy under way.
type transfer struct {
	task   *task
	winner Attempt
}

func (t *task) hasWinner(attempt Attempt) bool { return t.won && t.winner == attempt }

func (t *task) addCopy(m *member) {
	t.copies, m.held = append(t.copies, replica{holder: m}), append(m.held, t)
}

// copyOn returns the place of an agent's copy, or -1.
func (t *task) copyOn(m *member) int {
	return slices.IndexFunc(t.copies, func(c replica) bool { return c.holder == m })
}

// soundHolders returns the agents whose copies are not in doubt, or that of an expansion that is yielding.
func (t *task) soundHolders() (holders []*member) {
	if r := t.yielding(); r != nil {
		return []*member{r.member}
	}
	for _, c := range t.copies {
		if !c.doubted {
			holders = append(holders, c.holder)
		}
	}
	return holders
}

// dropCopy forgets an agent's copy, if it has one.
func (s *Scheduler) dropCopy(t *task, m *member) {
	if place := t.copyOn(m); place >= 0 {
		t.copies = slices.Delete(t.copies, place, place+1)
		s.upsets++
		s.recount(t)
	}
}

// doubt takes in copies that could not be read. The reader is nil if it is not known.
func (s *Scheduler) doubt(unread []Output, reader *member, reading Attempt) {
	var holders []*member
	for _, output := range unread {
		t, holder := s.task(output.Attempt.Task), s.member(output.Agent)
		if t != nil && holder != nil && s.doubtCopy(t, output.Attempt, holder, reader) && !slices.Contains(holders, holder) {
			holders = append(holders, holder)
			holder.pending = append(holder.pending, complaint{reader: reader, reading: reading, output: output.Attempt})
		}
	}
}

// doubtCopy reports whether the copy was thought sound until now.
func (s *Scheduler) doubtCopy(t *task, attempt Attempt, holder, reader *member) (wasSound bool) {
	if r := t.yielding(); r != nil && r.id == attempt && r.member == holder {
		t.spoil(holder)
		s.kill(r)
		s.requeue(t, attempt)
		return true
	}
	place := t.copyOn(holder)
	if place < 0 || !t.hasWinner(attempt) {
		return false
	}
	if !t.step.finished {
		t.spoil(holder)
		s.dropCopy(t, holder)
		return true
	}
	c := &t.copies[place]
	wasSound, c.doubted = !c.doubted, true
	if reader != nil && !slices.Contains(c.doubters, reader.host) {
		c.doubters = append(c.doubters, reader.host)
	}
	if reader == holder || len(c.doubters) == maxDoubters {
		s.dropCopy(t, holder)
	} else if wasSound {
		s.upsets++
		s.seekCopy(t)
	}
	return wasSound
}

// lacksCopy reports whether a task's parts may still be read, and are sound on fewer than two hosts.
func (t *task) lacksCopy() bool {
	if !t.writesParts() || len(t.copies) == 0 || !t.step.isNeeded() {
		return false
	}
	sound := t.soundHolders()
	return !slices.ContainsFunc(sound, func(m *member) bool { return m.host != sound[0].host })
}

// seekCopy puts a task in line for another copy, if it lacks one.
func (s *Scheduler) seekCopy(t *task) {
	if !t.inLine && !t.inTransit && t.lacksCopy() {
		t.inLine = true
		t.step.copying++
		s.toCopy = append(s.toCopy, t)
	}
}

func (t *task) forgetTransfer() {
	if t.inTransit {
		t.inTransit = false
		t.step.copying--
	}
}

func (s *Scheduler) startCopies() {
	for place := 0; place < min(len(s.toCopy), lookahead); {
		t := s.toCopy[place]
		if t.lacksCopy() && !s.startCopy(t) {
			place++
			continue
		}
		s.toCopy, t.inLine = cut(s.toCopy, place), false
		t.step.copying--
	}
}

// startCopy reports false if the task has to wait for an agent that is busy with other copies.
func (s *Scheduler) startCopy(t *task) (dealtWith bool) {
	barred := slices.DeleteFunc(slices.Clone(t.asked), func(m *member) bool { return m.lost })
	for _, holder := range t.soundHolders() {
		for _, m := range holder.host.members {
			barred = append(without(barred, m), m)
		}
	}
	for level := good; level <= faulty; level++ {
		if s.roster.live[level] == count(barred, func(m *member) bool { return m.host.standing == level }) {
			continue
		}
		a := s.pool.beginTransfer(func(a *agent) bool {
			m := s.roster.members[a.number]
			return m.host.standing == level && !slices.Contains(barred, m)
		})
		if a == nil {
			return false
		}
		m := s.roster.members[a.number]
		t.asked, t.inTransit, m.fetching = append(t.asked, m), true, append(m.fetching, transfer{t, t.winner})
		t.step.copying++
		s.act(Copy{Copy: Output{Attempt: t.winner, Agent: m.Agent}})
		return true
	}
	s.stranded = append(s.stranded, t)
	return true
}

func (s *Scheduler) copied(event Copied) {
	t, m := s.task(event.Copy.Attempt.Task), s.member(event.Copy.Agent)
	ended := transfer{t, event.Copy.Attempt}
	if m == nil || !slices.Contains(m.fetching, ended) || !s.endTransfer(m, ended) {
		return
	}
	if event.OK {
		t.addCopy(m)
		m.accused = nil
		s.hear(m)
	} else if t.step.finished || t.losses.unexplained() < maxRedosForCopy {
		s.doubt(event.Unread, m, t.winner)
	}
	s.seekCopy(t)
}

// endTransfer frees a copy's place, and reports whether it is of a winner that still stands.
func (s *Scheduler) endTransfer(m *member, ended transfer) (stands bool) {
	m.fetching = without(m.fetching, ended)
	s.pool.endTransfer(m.agent)
	if stands = ended.task.hasWinner(ended.winner); stands {
		ended.task.forgetTransfer()
	}
	return stands
}
