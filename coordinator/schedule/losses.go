package schedule

import "slices"

const (
	// A task is taken to kill agents once it has been on maxCrashStreak that were
	// lost with no accident between them, or on maxCrashes in all.
	maxCrashStreak = 6
	maxCrashes     = 12
	// maxMishaps bounds a task's losses that no lost agent explains.
	maxMishaps = 10
)

// losses is what the cluster has cost a task. An output that goes with its agent
// is not counted, nor an attempt whose input has gone: the task had no part in that.
type losses struct {
	crashes crashes
	// mishaps has the agent of each output that went bad, and of each attempt that
	// was lost though nothing had changed.
	mishaps []*member
}

// crashes counts the agents that were lost while they ran a task, since it last won.
type crashes struct {
	total, streak int
	// accidents is the job's count when the streak began.
	accidents int
}

// unexplained counts the mishaps on agents that have not turned out to be lost.
func (l *losses) unexplained() int { return count(l.mishaps, func(m *member) bool { return !m.lost }) }

func (l *losses) tooMany() bool {
	return l.crashes.streak >= maxCrashStreak || l.crashes.total >= maxCrashes || l.unexplained() >= maxMishaps
}

// spoil notes that a task's output could not be read from an agent.
func (t *task) spoil(holder *member) {
	t.losses.mishaps = append(t.losses.mishaps, holder)
	t.shun(holder.host)
}

func (s *Scheduler) lost(event Lost) {
	r := s.running(event.Attempt)
	if r == nil {
		return
	}
	t, m := r.task, r.member
	alone := s.stop(r)
	t.shun(m.host)
	s.doubt(event.Unread, m, r.id)
	if event.HostFault || len(event.Unread) > 0 {
		s.hear(m)
	} else if s.roster.rest(m); alone {
		m.dropped = append(without(m.dropped, t), t)
	}
	switch {
	case event.HostFault && alone && !s.roster.hasOther(m.host, suspect):
		s.abort(NoFitHost, r.id)
	case event.HostFault:
		s.setAside(m.host, faulty, r.id)
	case alone && r.upsets == s.upsets:
		t.losses.mishaps = append(t.losses.mishaps, m)
		if count(t.losses.mishaps, func(other *member) bool { return other == m }) >= minStrikes {
			s.setAside(m.host, suspect, r.id)
		}
	}
	if alone {
		s.checkUnread(t, event.Unread)
		s.requeue(t, r.id)
	}
}

// checkUnread ends the job if a task was lost for want of a finished step's parts
// that it will never get. Those need not be among its Reads: they may be shipped files.
func (s *Scheduler) checkUnread(reader *task, unread []Output) {
	for _, output := range unread {
		t := s.task(output.Attempt.Task)
		if t == nil || !t.step.finished || !t.writesParts() || !t.hasChunks() {
			continue
		}
		if len(t.copies) == 0 || len(t.soundHolders()) == 0 && reader.losses.tooMany() {
			s.abort(OutputLost, t.winner)
		}
	}
}

func (s *Scheduler) agentJoined(event AgentJoined) {
	a := s.pool.join(event)
	if a == nil {
		return
	}
	s.roster.add(a, len(s.steps))
	s.pool.lend(a, s.allowance.Others[a.Host])
	for _, t := range s.stranded {
		s.seekCopy(t)
	}
	s.stranded = nil
}

func (s *Scheduler) agentLost(event AgentLost) {
	m := s.member(event.Agent)
	if m == nil {
		return
	}
	s.pool.lose(m.agent)
	s.roster.remove(m)
	var orphaned []*run
	present := slices.DeleteFunc(m.dropped, func(t *task) bool { return t.won })
	for len(m.runs) > 0 {
		if r := m.runs[0]; s.kill(r) {
			orphaned, present = append(orphaned, r), append(without(present, r.task), r.task)
		}
	}
	s.countCrash(present)
	for _, r := range orphaned {
		// Agents that are lost together are told of one by one. A task must not hop across them all.
		if r.task.shun(m.host); r.task.losses.crashes.total > 1 {
			s.cooling = append(s.cooling, r)
		} else {
			s.requeue(r.task, r.id)
		}
	}
	for len(m.fetching) > 0 {
		if ended := m.fetching[0]; s.endTransfer(m, ended) {
			s.seekCopy(ended.task)
		}
	}
	for _, t := range m.held {
		s.dropCopy(t, m)
	}
	m.held, m.dropped = nil, nil
}

// countCrash notes the tasks that were on a lost agent. If none had been on one
// before, agents are being lost without any task's help, and every streak ends.
func (s *Scheduler) countCrash(present []*task) {
	if !slices.ContainsFunc(present, func(t *task) bool { return t.losses.crashes.total > 0 }) {
		s.accidents++
	}
	for _, t := range present {
		c := &t.losses.crashes
		if c.accidents != s.accidents {
			c.accidents, c.streak = s.accidents, 0
		}
		c.total++
		if c.streak++; t.losses.tooMany() {
			s.abort(LostTooOften, Attempt{t.id, t.tries - 1})
		}
	}
}

// endPauses lets go of the agents and tasks that were held back until a tick.
func (s *Scheduler) endPauses() {
	s.roster.endRests()
	for _, r := range s.cooling {
		s.requeue(r.task, r.id)
	}
	s.cooling = nil
}
