package schedule

import (
	"cmp"
	"slices"
)

// maxTransfers is how many copies an agent makes at once.
const maxTransfers = 4

// Load is a share of an agent.
type Load struct {
	Slots  int
	Memory int64
}

func (l Load) plus(other Load) Load { return Load{l.Slots + other.Slots, l.Memory + other.Memory} }

func (l Load) minus(other Load) Load { return Load{l.Slots - other.Slots, l.Memory - other.Memory} }

func (l Load) covers(other Load) bool { return other.Slots <= l.Slots && other.Memory <= l.Memory }

// agent is what holds of an agent whatever jobs it works for.
type agent struct {
	AgentJoined
	// number is its place in the order of joining.
	number int
	// used includes what is lent to other jobs.
	used, lent Load
	transfers  int
	lost       bool
}

func (a *agent) size() Load { return Load{a.Slots, a.Memory} }

func (a *agent) free() Load { return a.size().minus(a.used) }

// share returns what a need takes here. One that is more than the agent has takes all of it.
func (a *agent) share(need Load) Load {
	if a.size().covers(need) {
		return need
	}
	return a.size()
}

// roomier orders agents by the share of their slots in use, then by free slots, then by age.
// Nil comes last.
func roomier(a, b *agent) bool {
	if a == nil || b == nil {
		return a != nil
	}
	return cmp.Or(
		cmp.Compare(a.used.Slots*b.Slots, b.used.Slots*a.Slots),
		cmp.Compare(b.free().Slots, a.free().Slots),
		cmp.Compare(a.number, b.number),
	) < 0
}

// pool holds the agents, and finds those that have room.
type pool struct {
	agents []*agent
	byID   map[AgentID]*agent
	// tree is a tournament: node 1 is the root, node n is over 2n and 2n+1, and the second half are the agents.
	tree []room
	// copiers are the agents that can make one more copy, in the order of their turns.
	copiers []*agent
}

// room sums up some agents that have a free slot.
type room struct {
	roomiest *agent
	// most has the most slots, and the most memory, that any has free.
	most Load
}

func newPool() *pool { return &pool{byID: map[AgentID]*agent{}, tree: make([]room, 2)} }

// join returns nil for an agent that has joined before.
func (p *pool) join(joined AgentJoined) *agent {
	if p.byID[joined.Agent] != nil {
		return nil
	}
	if 2*len(p.agents) == len(p.tree) {
		p.tree = make([]room, 2*len(p.tree))
		for _, a := range p.agents {
			p.update(a)
		}
	}
	a := &agent{AgentJoined: joined, number: len(p.agents)}
	p.agents, p.copiers, p.byID[a.Agent] = append(p.agents, a), append(p.copiers, a), a
	p.update(a)
	return a
}

func (p *pool) lose(a *agent) {
	a.lost = true
	p.copiers = slices.DeleteFunc(p.copiers, func(other *agent) bool { return other == a })
	p.update(a)
}

func (p *pool) take(a *agent, share Load) {
	a.used = a.used.plus(share)
	p.update(a)
}

func (p *pool) release(a *agent, share Load) {
	a.used = a.used.minus(share)
	p.update(a)
}

// lend sets what other jobs have of an agent.
func (p *pool) lend(a *agent, share Load) {
	a.used, a.lent = a.used.minus(a.lent).plus(share), share
	p.update(a)
}

func (p *pool) update(a *agent) {
	node := len(p.tree)/2 + a.number
	p.tree[node] = room{}
	if !a.lost && a.free().Slots > 0 {
		p.tree[node] = room{a, a.free()}
	}
	for node /= 2; node > 0; node /= 2 {
		left, right := p.tree[2*node], p.tree[2*node+1]
		if roomier(right.roomiest, left.roomiest) {
			left.roomiest = right.roomiest
		}
		p.tree[node] = room{left.roomiest, Load{max(left.most.Slots, right.most.Slots), max(left.most.Memory, right.most.Memory)}}
	}
}

func (p *pool) hasRoom() bool { return p.tree[1].roomiest != nil }

// roomiest returns the roomiest of the agents that have so much free and are accepted, or nil.
func (p *pool) roomiest(need Load, accept func(*agent) bool) *agent {
	return p.search(1, need, accept, nil)
}

func (p *pool) search(node int, need Load, accept func(*agent) bool, best *agent) *agent {
	switch here := p.tree[node]; {
	case !here.most.covers(need) || !roomier(here.roomiest, best):
		return best
	case node >= len(p.tree)/2:
		if accept(here.roomiest) {
			return here.roomiest
		}
		return best
	default:
		first := 2 * node
		if p.tree[first].roomiest != here.roomiest {
			first++
		}
		return p.search(first^1, need, accept, p.search(first, need, accept, best))
	}
}

// beginTransfer books a copy on the next agent in turn that is accepted, and returns it or nil.
func (p *pool) beginTransfer(accept func(*agent) bool) *agent {
	place := slices.IndexFunc(p.copiers, accept)
	if place < 0 {
		return nil
	}
	a := p.copiers[place]
	p.copiers = cut(p.copiers, place)
	if a.transfers++; a.transfers < maxTransfers {
		p.copiers = append(p.copiers, a)
	}
	return a
}

func (p *pool) endTransfer(a *agent) {
	if a.transfers == maxTransfers && !a.lost {
		p.copiers = append(p.copiers, a)
	}
	a.transfers--
}
