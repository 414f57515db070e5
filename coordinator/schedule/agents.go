package schedule

// load is a share of an agent.
type load struct {
	slots  int
	memory int64
}

func (l load) plus(other load) load { return load{l.slots + other.slots, l.memory + other.memory} }

func (l load) minus(other load) load { return load{l.slots - other.slots, l.memory - other.memory} }

type agent struct {
	AgentJoined
	used   load
	byStep []load
}

// claim is the next task of a step, for which no agent has room yet.
type claim struct {
	step int
	work Work
}

// need returns what a task takes here. One that needs more than the agent has runs alone.
func (a *agent) need(work Work) load {
	if need := (load{max(work.CPUs, 1), work.Memory}); a.holds(need) {
		return need
	}
	return load{a.Slots, a.Memory}
}

func (a *agent) holds(l load) bool { return l.slots <= a.Slots && l.memory <= a.Memory }

// admits reports whether a task fits, and leaves room for each earlier step's claim.
func (a *agent) admits(work Work, earlier []claim) bool {
	need := a.need(work)
	if !a.holds(a.used.plus(need)) {
		return false
	}
	later, counted := a.used.plus(need), 0
	for _, c := range earlier {
		for ; counted <= c.step; counted++ {
			later = later.minus(a.byStep[counted])
		}
		if !a.holds(later.plus(a.need(c.work))) {
			return false
		}
	}
	return true
}

func (a *agent) take(step int, work Work) {
	a.used, a.byStep[step] = a.used.plus(a.need(work)), a.byStep[step].plus(a.need(work))
}

func (a *agent) release(step int, work Work) {
	a.used, a.byStep[step] = a.used.minus(a.need(work)), a.byStep[step].minus(a.need(work))
}

// roomiest returns, of the agents that admit a task, the oldest with the most free slots, or nil.
func roomiest(agents []*agent, work Work, earlier []claim) *agent {
	var best *agent
	most := 0
	for _, a := range agents {
		if free := a.Slots - a.used.slots; free > most && a.admits(work, earlier) {
			best, most = a, free
		}
	}
	return best
}
