package plan

import (
	"cmp"
	"slices"

	"gomr/dfs/replica"
)

// copy makes one more replica, by a route that has failed least. With no good
// replica it offers all the rotten ones, which may be damaged in different blocks.
func (p *Planner) copy(e *entry, r rank) bool {
	sources := e.stores(holding.good)
	salvage := len(sources) == 0
	if salvage {
		sources = e.stores(holding.live)
	}
	if !slices.ContainsFunc(sources, func(s *store) bool { return s.isFree(r) }) {
		reserve(sources, r)
		return false
	}
	targets := p.targets(e)
	if len(targets) == 0 {
		return true
	}
	trouble := p.troubles[e]
	targets = least(targets, trouble.failures)
	targets = least(targets, func(s *store) int { return oneIf(e.on(s) != nil) }) // in place only if need be
	targets = least(targets, func(s *store) int { return oneIf(!s.isFree(r)) })
	if !targets[0].isFree(r) {
		reserve(append(sources, targets[0]), r)
		return false
	}
	to := p.repairs.pick(targets, 1)[0]
	if !salvage {
		sources = least(sources, func(s *store) int { return trouble.failuresBetween(s, to) })
		sources = least(sources, trouble.failures)
		sources = least(sources, func(s *store) int { return oneIf(!s.isFree(r))*Slots + s.tasks })[:1]
	}
	stores := sources
	if !slices.Contains(stores, to) {
		stores = append(stores, to)
	}
	t := p.start(e, r, stores...)
	if t == nil {
		return false
	}
	from := sources[0]
	id := p.callFor(t, to, from, func(err error) {
		if err != nil {
			t.failed = true
			p.trouble(e).accuse(from, to)
			p.noteFailure("chunk %s cannot be copied from %s to %s: %w", e.id, from.place.Host, to.place.Host, err)
			return
		}
		h := e.see(to)
		h.rotten, h.suspect = false, false
		for _, d := range p.drains {
			d.progressed = p.now
		}
	})
	p.emit(Copy{id, to.session, e.id, placesOf(sources), e.timeLimit()})
	return true
}

func placesOf(stores []*store) []replica.Place {
	var places []replica.Place
	for _, s := range stores {
		places = append(places, s.place)
	}
	return places
}

// targets returns the stores that can take a chunk, even if in place of a rotten replica.
// If only room is lacking, the chunk is reviewed when there is some.
func (p *Planner) targets(e *entry) []*store {
	var targets, full []*store
	for _, s := range p.stores {
		switch {
		case !s.accepts(e):
		case s.hasRoom(e.size):
			targets = append(targets, s)
		default:
			full = append(full, s)
		}
	}
	if len(targets) == 0 && len(full) > 0 {
		for _, s := range full {
			s.craves = min(cmp.Or(s.craves, max(e.size, 1)), max(e.size, 1))
		}
		if !e.cramped {
			e.cramped, p.cramped = true, append(p.cramped, e)
		}
	}
	return targets
}

// accepts reports whether a copy on the store would be one more for the chunk.
func (s *store) accepts(e *entry) bool {
	h := e.on(s)
	return s.listed && !s.draining && (h == nil || h.rotten)
}
