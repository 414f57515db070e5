package schedule

import "slices"

// standing is how far a job trusts a host. It never improves, and tasks go only
// to the best that any live agent has.
type standing uint8

const (
	good    standing = iota
	suspect          // it fails what others pass, or cannot serve or read chunks
	faulty           // it has had a HostFault
)

// host is a job's account of a host, which outlasts the host's agents.
type host struct {
	name     string
	standing standing
	members  []*member // the live ones
}

// member is a job's account of an agent.
type member struct {
	*agent
	host   *host
	byStep []Load
	runs   []*run
	// held has the tasks whose chunks it has been given. It may have lost some since.
	held     []*task
	fetching []transfer

	// resting says that an attempt's link has broken. It gets no task before the
	// next tick, by when it will have been lost if the link was its own.
	resting bool
	// dropped has those attempts' tasks, until it is heard from again.
	dropped []*task

	// pending has the complaints about its chunks since it was last heard from, and upheld the earlier ones.
	pending, upheld []complaint
	// accused has the holder of each upheld complaint that it has made since it last read from another agent.
	accused []*member
}

// roster is a job's account of the pool.
type roster struct {
	// members is indexed by [agent.number].
	members []*member
	hosts   map[string]*host
	// live counts the agents by standing.
	live [faulty + 1]int
	// fitting remembers the answers of countFitting.
	fitting map[Load]int
	resting []*member
}

func newRoster() roster { return roster{hosts: map[string]*host{}, fitting: map[Load]int{}} }

func (r *roster) add(a *agent, steps int) {
	h := r.hosts[a.Host]
	if h == nil {
		h = &host{name: a.Host}
		r.hosts[a.Host] = h
	}
	m := &member{agent: a, host: h, byStep: make([]Load, steps)}
	r.members, h.members = append(r.members, m), append(h.members, m)
	r.live[h.standing]++
	clear(r.fitting)
}

func (r *roster) remove(m *member) {
	m.host.members = without(m.host.members, m)
	r.live[m.host.standing]--
	clear(r.fitting)
}

func (r *roster) demote(h *host, to standing) {
	r.live[h.standing] -= len(h.members)
	r.live[to] += len(h.members)
	h.standing = to
	clear(r.fitting)
}

// best returns the best standing of any live agent.
func (r *roster) best() standing {
	best := good
	for best < faulty && r.live[best] == 0 {
		best++
	}
	return best
}

// hasOther reports whether another host has a live agent, and at worst the given standing.
func (r *roster) hasOther(h *host, worst standing) bool {
	others := 0
	for _, count := range r.live[:worst+1] {
		others += count
	}
	if h.standing <= worst {
		others -= len(h.members)
	}
	return others > 0
}

// countFitting returns how many live agents of the best standing are large enough for a need.
func (r *roster) countFitting(need Load) int {
	count, known := r.fitting[need]
	if !known {
		best := r.best()
		for _, m := range r.members {
			if !m.lost && m.host.standing == best && m.size().covers(need) {
				count++
			}
		}
		r.fitting[need] = count
	}
	return count
}

func (r *roster) rest(m *member) {
	m.resting, r.resting = true, append(r.resting, m)
}

func (r *roster) endRests() {
	for _, m := range r.resting {
		m.resting = false
	}
	r.resting = nil
}

// member returns a live agent's account, or nil.
func (s *Scheduler) member(id AgentID) *member {
	if a := s.pool.byID[id]; a != nil && !a.lost {
		return s.roster.members[a.number]
	}
	return nil
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
