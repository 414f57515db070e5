package plan

import (
	"container/heap"
	"time"
)

// rank says what a chunk needs. Lower ranks go first.
type rank uint8

const (
	nothing rank = iota
	checking
	copyingLast // at most one copy is good
	copyingSecond
	copyingMore
	trimming
	rankCount
)

// lookAhead bounds the chunks that one dispatch passes over because their stores are busy.
const lookAhead = 64

func (p *Planner) need(e *entry, t tally) rank {
	want := int(e.want)
	switch {
	case want == 0 || e.doomed:
		return nothing
	case t.suspect:
		return checking
	case !p.ready || t.readable() == 0 && t.rotten < 2:
		return nothing
	case t.readable() == 0:
		return copyingLast
	case t.good >= want:
		if (t.good > want || t.rotten > 0) && !p.paused {
			return trimming
		}
		return nothing
	}
	expected := t.good + t.awaited
	if !e.urgent {
		expected += p.unheard
	}
	if expected >= want && (t.readable() > 1 || want == 1) && !p.isOwed(e) {
		return nothing
	}
	return copyingLast + rank(min(t.readable(), 3)-1)
}

// enqueue leaves the chunk in any less urgent queue too, where it is passed over.
func (p *Planner) enqueue(e *entry, r rank) {
	if r == nothing {
		delete(p.troubles, e)
	} else if !e.busy && (e.queued == nothing || r < e.queued) {
		e.queued, p.queues[r] = r, append(p.queues[r], e)
	}
}

// dispatch starts tasks, the most urgent first. A chunk whose stores are busy goes to the back
// of its queue, and keeps less urgent ones off those stores. The end of a task brings the next dispatch.
func (p *Planner) dispatch() {
	for _, s := range p.stores {
		s.reserved = rankCount
	}
	blocked := 0
	for r := checking; r < rankCount; r++ {
		for n := len(p.queues[r]); n > 0 && blocked < lookAhead; n-- {
			e := p.queues[r][0]
			if p.queues[r] = p.queues[r][1:]; len(p.queues[r]) == 0 {
				p.queues[r] = nil
			}
			if e.queued != r {
				continue
			}
			e.queued = nothing
			if need := p.need(e, e.tally()); need != r {
				p.enqueue(e, need)
			} else if !p.try(e, r) {
				p.enqueue(e, r)
				blocked++
			}
		}
	}
	if len(p.postponed) > 0 {
		p.due(p.postponed[0].at)
	}
}

// try starts a chunk's task, or leaves the chunk to whatever event will make one possible.
// It returns false if the chunk must wait for a slot.
func (p *Planner) try(e *entry, r rank) bool {
	if t := p.troubles[e]; t != nil && t.until.After(p.now) {
		p.postpone(e, t.until)
		return true
	}
	switch r {
	case checking:
		return p.check(e)
	case trimming:
		return p.trim(e)
	default:
		return p.copy(e, r)
	}
}

func (s *store) isFree(r rank) bool { return s.tasks < Slots && r <= s.reserved }

func reserve(stores []*store, r rank) {
	for _, s := range stores {
		s.reserved = min(s.reserved, r)
	}
}

func (p *Planner) postpone(e *entry, until time.Time) {
	if t := p.trouble(e); !t.alarm.Equal(until) {
		t.alarm = until
		heap.Push(&p.postponed, alarm{until, e})
	}
}

func (p *Planner) resumePostponed() {
	for len(p.postponed) > 0 && !p.postponed[0].at.After(p.now) {
		p.review(heap.Pop(&p.postponed).(alarm).entry)
	}
}

func (p *Planner) resumeCramped() {
	for _, e := range p.cramped {
		e.cramped = false
		p.review(e)
	}
	p.cramped = nil
}

type alarm struct {
	at    time.Time
	entry *entry
}

// alarms is a heap, with the earliest first.
type alarms []alarm

func (a alarms) Len() int           { return len(a) }
func (a alarms) Less(i, j int) bool { return a[i].at.Before(a[j].at) }
func (a alarms) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *alarms) Push(x any)        { *a = append(*a, x.(alarm)) }

func (a *alarms) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
