package schedule

import (
	"cmp"
	"slices"

	"gomr/streaming"
)

// Usage is what one of the jobs that share some hosts has of them, and wants.
type Usage struct {
	// Demand is the slots that it could use now, those that it holds among them.
	Demand int
	// Held is by host.
	Held map[string]Load
	// Wanted, unless it is zero, is the room on WantedOn that a large task waits for.
	// Other jobs leave that free, or their small tasks would keep it out for ever.
	Wanted   Load
	WantedOn string
}

// Allowance is the event that says what other jobs leave to this one. Until the
// first, the job has its agents to itself.
type Allowance struct {
	// Slots is the most that it may hold. One that holds more only starts no attempt.
	Slots int
	// Others is what the other jobs hold, by host.
	Others map[string]Load
}

func (Allowance) event() {}

// Divide shares slots among jobs, which are listed the oldest first. Each is allowed
// what it would get if it wanted all, so that it need not ask again when its demand grows:
// an equal share of what the more modest leave, and the odd slots go to the oldest.
func Divide(slots int, usages []Usage) []Allowance {
	held := map[string]Load{}
	byDemand := make([]int, len(usages))
	for job, usage := range usages {
		byDemand[job] = job
		for host, l := range usage.Held {
			held[host] = held[host].plus(l)
		}
	}
	slices.SortStableFunc(byDemand, func(a, b int) int { return cmp.Compare(usages[a].Demand, usages[b].Demand) })

	allowances := make([]Allowance, len(usages))
	for job, usage := range usages {
		others := map[string]Load{}
		for host, l := range held {
			if own := usage.Held[host]; l != own {
				others[host] = l.minus(own)
			}
		}
		for other, rival := range usages {
			// Of two that want room the older goes first, lest each wait for the other.
			if rival.Wanted != (Load{}) && (other < job || usage.Wanted == Load{}) {
				others[rival.WantedOn] = others[rival.WantedOn].plus(rival.Wanted)
			}
		}
		allowances[job] = Allowance{Slots: fairShare(slots, usages, byDemand, job), Others: others}
	}
	return allowances
}

func fairShare(slots int, usages []Usage, byDemand []int, job int) int {
	rivals, older := len(usages), job
	for _, other := range byDemand {
		if other == job {
			continue
		}
		if usages[other].Demand > slots/rivals {
			break
		}
		if slots, rivals = slots-usages[other].Demand, rivals-1; other < job {
			older--
		}
	}
	if older < slots%rivals {
		return slots/rivals + 1
	}
	return slots / rivals
}

// allow takes in what other jobs leave.
func (s *Scheduler) allow(allowance Allowance) {
	before := s.allowance.Others
	s.allowance = allowance
	for _, hosts := range []map[string]Load{before, allowance.Others} {
		for name := range hosts {
			if h := s.roster.hosts[name]; h != nil {
				for _, m := range h.members {
					s.pool.lend(m.agent, allowance.Others[name])
				}
			}
		}
	}
}

// hasRoom reports whether some agent has a free slot that the job may take.
func (s *Scheduler) hasRoom() bool { return s.held < s.allowance.Slots && s.pool.hasRoom() }

// Usage returns the job's part in [Divide]. Its cost grows with the number of agents.
func (s *Scheduler) Usage() Usage {
	usage := Usage{Demand: s.held, Held: map[string]Load{}}
	for _, step := range s.steps {
		for which := range step.phases {
			if p := &step.phases[which]; p.waiting > 0 && (streaming.Phase(which) != streaming.Reduce || step.mapped()) {
				usage.Demand += p.waiting * p.tasks[0].need().Slots
			}
		}
	}
	var best *member
	for _, m := range s.roster.members {
		if m.lost {
			continue
		}
		if own := m.used.minus(m.lent); own != (Load{}) {
			usage.Held[m.Host] = usage.Held[m.Host].plus(own)
		}
		if c := s.blocked; c != nil && c.allows(m) && (best == nil || roomier(m.agent, best.agent)) {
			best = m
		}
	}
	if best != nil && s.blocked.need() != (Load{Slots: 1}) && s.held < s.allowance.Slots {
		usage.Wanted, usage.WantedOn = best.share(s.blocked.need()), best.Host
	}
	return usage
}
