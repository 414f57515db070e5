package schedule

import (
	"cmp"
	"slices"
)

// Load is a share of an agent.
type Load struct {
	Slots  int
	Memory int64
}

// Usage is what one of the jobs that share some hosts has of them, and wants.
type Usage struct {
	// Demand is the slots that it could use now, those that it holds among them.
	Demand int
	// Held is by host.
	Held map[string]Load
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
			held[host] = Load{held[host].Slots + l.Slots, held[host].Memory + l.Memory}
		}
	}
	slices.SortStableFunc(byDemand, func(a, b int) int { return cmp.Compare(usages[a].Demand, usages[b].Demand) })

	allowances := make([]Allowance, len(usages))
	for job, usage := range usages {
		others := map[string]Load{}
		for host, l := range held {
			if own := usage.Held[host]; l != own {
				others[host] = Load{l.Slots - own.Slots, l.Memory - own.Memory}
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
