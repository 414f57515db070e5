package schedule

import (
	"cmp"
	"time"
)

// localityWait is how long room stays idle for the sake of maps that can soon run beside their input.
const localityWait = time.Second

// nearby has a step's maps that have not been tried, in a line for each host that holds their input.
type nearby struct {
	byHost map[string]*line
	// lines are in the order in which they were made.
	lines   []*line
	waiting int
	// idle says that every tick since idleFrom has found room that none of them was given.
	idle     bool
	idleFrom time.Duration
}

// line has its largest task first. One that has started from another line is passed over.
type line struct {
	host    string
	tasks   queue[*task]
	waiting int
}

func bySize(a, b *task) int {
	return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.id.Number, b.id.Number))
}

func (n *nearby) add(t *task) {
	if n.byHost == nil {
		n.byHost = map[string]*line{}
	}
	for _, host := range t.Near {
		l := n.byHost[host]
		if l == nil {
			l = &line{host: host, tasks: queue[*task]{order: bySize}}
			n.byHost[host], n.lines = l, append(n.lines, l)
		}
		l.tasks.add(t)
		l.waiting++
	}
	n.waiting++
}

// first returns nil for a line that is nil or has run out.
func (l *line) first() *task {
	if l == nil || l.waiting == 0 {
		return nil
	}
	for l.tasks.first().tries > 0 {
		l.tasks.take()
	}
	return l.tasks.first()
}

func (s *Scheduler) startFromLine(t *task, m *member) {
	n := &t.step.nearby
	n.waiting--
	for _, host := range t.Near {
		n.byHost[host].waiting--
	}
	s.start(t, m)
}

// startNearby gives each agent with room the maps whose input it holds, and what
// room is left to those that would wait long. It returns ahead, with one that still waits.
func (s *Scheduler) startNearby(step *step, ahead []claim, ticks bool) []claim {
	n := &step.nearby
	for n.waiting > 0 && s.hasRoom() {
		if m := s.homeWithRoom(n, ahead); m != nil {
			s.startFromLine(n.byHost[m.Host].first(), m)
			continue
		}
		if ticks && !n.idle {
			n.idle, n.idleFrom = true, s.now
		}
		longest, isLong := s.longestLine(n)
		c := s.claim(longest.first())
		if !isLong && (!ticks || s.now < n.idleFrom+localityWait) {
			return append(ahead, c)
		}
		m := s.place(&c, ahead)
		if m == nil {
			return append(ahead, c)
		}
		s.startFromLine(c.task, m)
	}
	n.idle = n.idle && !ticks
	return ahead
}

// homeWithRoom returns an agent that admits the first task of its own host's line, or nil.
func (s *Scheduler) homeWithRoom(n *nearby, ahead []claim) *member {
	a := s.pool.roomiest(Load{Slots: 1}, func(a *agent) bool {
		t := n.byHost[a.Host].first()
		if t == nil {
			return false
		}
		c := s.claim(t)
		return c.admits(s.roster.members[a.number], ahead)
	})
	if a == nil {
		return nil
	}
	return s.roster.members[a.number]
}

// longestLine returns the line that is furthest from what its host can start in one
// wave, and whether it is beyond that. Some task must be waiting.
func (s *Scheduler) longestLine(n *nearby) (longest *line, isLong bool) {
	most := 0
	for _, l := range n.lines {
		if l.waiting == 0 {
			continue
		}
		excess := l.waiting
		if h := s.roster.hosts[l.host]; h != nil && h.standing == s.roster.best() {
			for _, m := range h.members {
				excess -= m.Slots
			}
		}
		if longest == nil || excess > most {
			longest, most = l, excess
		}
	}
	return longest, most > 0
}
