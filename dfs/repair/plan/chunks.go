package plan

import (
	"math"
	"slices"

	"gomr/dfs/chunk"
)

// entry is what is known of a chunk. There may be millions, so it is kept to 64 bytes.
type entry struct {
	id       chunk.ID
	size     int64
	holdings []holding
	index    int32  // in Planner.entries
	want     uint16 // 0 if no file has it
	class    class
	queued   rank // the most urgent queue that it is in
	doomed   bool
	busy     bool // with a task
	cramped  bool
	// urgent says that it is short for a known reason, which a store that is still to be heard from does not excuse.
	urgent bool
}

// holding is a replica.
type holding struct {
	store   *store
	listing uint32 // the store's last inventory that had started when it was last known to be there
	rotten  bool
	suspect bool // it is to be verified
}

// live reports whether the replica has been seen in its store's present session.
func (h holding) live() bool { return h.store.session != 0 && h.listing >= h.store.firstListing }

func (h holding) good() bool { return h.live() && !h.rotten }

func (e *entry) on(s *store) *holding {
	for i := range e.holdings {
		if e.holdings[i].store == s {
			return &e.holdings[i]
		}
	}
	return nil
}

// see records that a store holds the chunk. It leaves any marks on the replica as they are.
func (e *entry) see(s *store) *holding {
	h := e.on(s)
	if h == nil {
		e.holdings = append(e.holdings, holding{store: s})
		h = &e.holdings[len(e.holdings)-1]
		s.held++
	}
	if h.listing != s.listing {
		h.listing = s.listing
		s.seen++
	}
	return h
}

// drop records that a store does not hold the chunk, and reports whether it was thought to.
func (e *entry) drop(s *store) bool {
	h := e.on(s)
	if h == nil {
		return false
	}
	if s.held--; h.listing == s.listing {
		s.seen--
	}
	e.holdings = slices.DeleteFunc(e.holdings, func(h holding) bool { return h.store == s })
	return true
}

// tally counts a chunk's replicas. None is counted twice.
type tally struct {
	good     int // on hosts that stay
	draining int // good, on hosts that do not
	rotten   int // live, on hosts that stay
	awaited  int // on stores that may soon be back
	suspect  bool
}

func (t tally) readable() int { return t.good + t.draining }

func (e *entry) tally() (t tally) {
	for _, h := range e.holdings {
		t.suspect = t.suspect || h.suspect && h.live()
		switch {
		case h.store.draining:
			if h.good() {
				t.draining++
			}
		case h.good():
			t.good++
		case h.live():
			t.rotten++
		case h.store.awaited && !h.rotten:
			t.awaited++
		}
	}
	return t
}

// class is the total in which a chunk counts.
type class uint8

const (
	unknown class = iota
	sound
	short
	lost
	doomed
	classCount
)

func (e *entry) classify(t tally) class {
	switch {
	case e.doomed:
		return doomed
	case e.want == 0:
		return unknown
	case t.readable() == 0:
		return lost
	case t.readable() < int(e.want):
		return short
	default:
		return sound
	}
}

// entry returns a chunk's entry, which it makes if need be. A review must follow.
func (p *Planner) entry(id chunk.ID) *entry {
	e := p.chunks[id]
	if e == nil {
		e = &entry{id: id, index: int32(len(p.entries))}
		p.chunks[id], p.entries = e, append(p.entries, e)
		p.classes[unknown]++
	}
	return e
}

func (p *Planner) remove(e *entry) {
	last := len(p.entries) - 1
	p.entries[last].index = e.index
	p.entries[e.index], p.entries[last] = p.entries[last], nil
	p.entries = p.entries[:last]
	delete(p.chunks, e.id)
	p.classes[e.class]--
}

// scan visits every entry. visit may remove the one that it is given.
func (p *Planner) scan(visit func(*entry)) {
	for i := len(p.entries) - 1; i >= 0; i-- {
		visit(p.entries[i])
	}
}

// review follows every change to a chunk: it keeps the totals and the drains up to date, and queues what is to be done.
func (p *Planner) review(e *entry) {
	if e.doomed && !p.paused {
		e.discard()
	}
	t := e.tally()
	if class := e.classify(t); class != e.class {
		p.classes[e.class]--
		p.classes[class]++
		e.class = class
	}
	for _, d := range p.drains {
		d.review(e, t)
	}
	if t.good+t.awaited >= int(e.want) {
		e.urgent = false
	}
	if e.class == unknown && len(e.holdings) == 0 {
		p.remove(e)
	}
	p.enqueue(e, p.need(e, t))
}

func (w Wanted) apply(p *Planner) {
	for _, c := range w.Chunks {
		e := p.entry(c.ID)
		if e.doomed {
			continue
		}
		want := uint16(min(max(c.Replication, 1), math.MaxUint16))
		if e.want == 0 {
			e.urgent = len(c.Stores) > 0
			e.holdings = slices.Grow(e.holdings, max(0, min(int(want), 3)-len(e.holdings)))
			for _, id := range c.Stores {
				if s := p.byID[id]; s != nil {
					e.see(s)
				}
			}
		} else if want > e.want {
			e.urgent = true
		}
		e.size, e.want = c.Size, want
		p.review(e)
	}
}

func (s Suspected) apply(p *Planner) {
	if e := p.chunks[s.ID]; e != nil {
		if h := e.on(p.byID[s.Store]); h != nil && h.good() {
			h.suspect = true
			p.review(e)
		}
	}
}
