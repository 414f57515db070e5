package schedule

import (
	"slices"

	"gomr/streaming"
)

const (
	// lookahead is how many in a line may be passed over while they wait for particular hosts.
	lookahead = 8
	// sourcesWeighed is how many of a task's sources have a say in where it runs.
	sourcesWeighed = 8
)

// claim is a task with the agents that it may run on, whether or not they have room.
type claim struct {
	*task
	standing standing
	// fits says that some agent is large enough for it. If none is, it runs alone on any.
	fits bool
	// suited counts the agents of that standing and size.
	suited  int
	avoided []*host
}

// claim narrows the agents down by standing, then by size, and then by where the
// task has not been tried, each time only if that leaves some.
func (s *Scheduler) claim(t *task) claim {
	c := claim{task: t, standing: s.roster.best(), suited: s.roster.countFitting(t.need())}
	if c.fits = c.suited > 0; !c.fits {
		c.suited = s.roster.live[c.standing]
	}
	c.avoided = t.tried
	for len(c.avoided) > 0 && !c.hasChoiceBeyond(c.avoided...) {
		c.avoided = c.avoided[1:]
	}
	return c
}

func (c *claim) suits(m *member) bool {
	return m.host.standing == c.standing && (!c.fits || m.size().covers(c.need()))
}

func (c *claim) allows(m *member) bool { return c.suits(m) && !slices.Contains(c.avoided, m.host) }

// hasChoiceBeyond reports whether an agent on some other host suits the task.
func (c *claim) hasChoiceBeyond(hosts ...*host) bool {
	left := c.suited
	for _, h := range hosts {
		for _, m := range h.members {
			if c.suits(m) {
				left--
			}
		}
	}
	return left > 0
}

// admits reports whether a task can start on an agent now, given those that wait
// ahead of it. It takes no agent that one of its own step waits for, and leaves
// room for the first of each earlier step.
func (c *claim) admits(m *member, ahead []claim) bool {
	share := m.share(c.need())
	if m.resting || !m.free().covers(share) || !c.allows(m) {
		return false
	}
	later, counted := m.used.plus(share), 0
	for i := range ahead {
		other := &ahead[i]
		if other.id.Step < counted || !other.allows(m) {
			continue
		}
		for ; counted <= other.id.Step; counted++ {
			later = later.minus(m.byStep[counted])
		}
		if other.step == c.step || !m.size().covers(later.plus(m.share(other.need()))) {
			return false
		}
	}
	return true
}

// place returns the agent on which a task is to start now, or nil.
func (s *Scheduler) place(c *claim, ahead []claim) *member {
	if m := s.nearest(c, ahead); m != nil {
		return m
	}
	least := Load{Slots: 1}
	if c.fits {
		least = c.need()
	}
	if a := s.pool.roomiest(least, func(a *agent) bool { return c.admits(s.roster.members[a.number], ahead) }); a != nil {
		return s.roster.members[a.number]
	}
	return nil
}

// nearest returns, of the agents that admit a task, the one that holds most of what it reads, or nil.
func (s *Scheduler) nearest(c *claim, ahead []claim) (best *member) {
	var holders []*member
	for _, source := range c.sources[:min(len(c.sources), sourcesWeighed)] {
		holders = append(holders, source.soundHolders()...)
	}
	for _, name := range c.Near {
		if h := s.roster.hosts[name]; h != nil {
			holders = append(holders, h.members...)
		}
	}
	most := 0
	for _, m := range holders {
		held := count(holders, func(other *member) bool { return other == m })
		if (held > most || held == most && roomier(m.agent, best.agent)) && c.admits(m, ahead) {
			best, most = m, held
		}
	}
	return best
}

// startWaiting fills the agents' room, and reports whether room is left that no task waits for.
func (s *Scheduler) startWaiting(ticks bool) (idle bool) {
	var ahead []claim
	for _, step := range s.steps {
		ahead = s.startNearby(step, s.startReady(step, ahead), ticks)
	}
	if s.blocked = nil; len(ahead) > 0 {
		s.blocked = &ahead[0]
	}
	return len(ahead) == 0 && s.hasRoom()
}

// startReady starts tasks from a step's queue, and adds those that have to wait to the ones ahead.
func (s *Scheduler) startReady(step *step, ahead []claim) []claim {
	var passed []*task
	for s.hasRoom() && len(passed) < lookahead {
		t := step.next()
		if t == nil {
			break
		}
		c := s.claim(t)
		if m := s.place(&c, ahead); m != nil {
			s.start(step.ready.take(), m)
			continue
		}
		ahead = append(ahead, c)
		if len(c.avoided) == 0 && c.suited == s.roster.live[c.standing] {
			break // It waits for every agent, so none is left for those behind it.
		}
		passed = append(passed, step.ready.take())
	}
	for _, t := range passed {
		step.ready.add(t)
	}
	return ahead
}

// next brings to the head of the queue the first task whose input is there, and returns it or nil.
func (s *step) next() *task {
	for s.ready.Len() > 0 {
		t := s.ready.first()
		if t.id.Phase == streaming.Reduce && !s.mapped() {
			break
		}
		source := t.missingSource()
		if source == nil {
			return t
		}
		source.parked = append(source.parked, s.ready.take())
	}
	return nil
}

func count[T any](list []T, counts func(T) bool) (n int) {
	for _, item := range list {
		if counts(item) {
			n++
		}
	}
	return n
}
