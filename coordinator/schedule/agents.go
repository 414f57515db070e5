package schedule

import "container/heap"

type agent struct {
	AgentJoined
	joined  int // how many agents came before it
	running int
	room    int // how many tasks of the current phase it can run at once
	place   int // in the pool
}

// fit sets the agent's room for tasks that each need so many bytes. A task
// that needs more than the agent has runs there alone.
func (a *agent) fit(need int64) {
	a.room = a.Slots
	if need > 0 {
		a.room = int(min(int64(a.Slots), max(1, a.Memory/need)))
	}
}

// pool is a heap of agents with the most unused room on top, the oldest among equals.
type pool []*agent

func (p *pool) add(joined AgentJoined, need int64) {
	newcomer := &agent{AgentJoined: joined, joined: len(*p)}
	newcomer.fit(need)
	heap.Push(p, newcomer)
}

func (p *pool) refit(need int64) {
	for _, each := range *p {
		each.fit(need)
	}
	heap.Init(p)
}

// take returns an agent that now counts one more task, or nil if all are full.
func (p *pool) take() *agent {
	if len(*p) == 0 {
		return nil
	}
	top := (*p)[0]
	if top.running >= top.room {
		return nil
	}
	top.running++
	heap.Fix(p, 0)
	return top
}

func (p *pool) release(a *agent) {
	a.running--
	heap.Fix(p, a.place)
}

func (p *pool) Len() int { return len(*p) }

func (p *pool) Less(i, j int) bool {
	a, b := (*p)[i], (*p)[j]
	if spareA, spareB := a.room-a.running, b.room-b.running; spareA != spareB {
		return spareA > spareB
	}
	return a.joined < b.joined
}

func (p *pool) Swap(i, j int) {
	agents := *p
	agents[i], agents[j] = agents[j], agents[i]
	agents[i].place, agents[j].place = i, j
}

func (p *pool) Push(x any) {
	newcomer := x.(*agent)
	newcomer.place = len(*p)
	*p = append(*p, newcomer)
}

func (p *pool) Pop() any {
	last := (*p)[len(*p)-1]
	*p = (*p)[:len(*p)-1]
	return last
}
