package plan

import (
	"cmp"
	"slices"

	"gomr/dfs/chunk"
)

// trim verifies the replicas that a chunk is to keep, and then deletes the others.
func (p *Planner) trim(e *entry) bool {
	holders := e.stores(func(h holding) bool { return h.live() && !h.store.draining })
	for _, s := range holders {
		// A Delete of the store's last session, even an earlier head's, could still undo a verification.
		if settled := s.joined.Add(min(p.grace, maxSettle)); settled.After(p.now) {
			p.postpone(e, settled)
			return true
		}
	}
	trouble := p.troubles[e]
	slices.SortStableFunc(holders, func(a, b *store) int {
		return cmp.Or(oneIf(e.on(a).rotten)-oneIf(e.on(b).rotten),
			trouble.failures(a)-trouble.failures(b), cmp.Compare(b.info.Free, a.info.Free))
	})
	t := p.start(e, trimming, holders...)
	if t == nil {
		return false
	}
	keep, victims := holders[:e.want], holders[e.want:]
	began, passed := p.now, 0
	sessions := map[*store]Session{}
	for _, s := range holders {
		sessions[s] = s.session
	}
	for _, s := range keep {
		p.verify(t, s, func() { passed++ })
	}
	t.then = func() {
		changed := func(s *store) bool {
			h := e.on(s)
			return h == nil || !h.live() || s.draining || s.session != sessions[s]
		}
		if passed < len(keep) || len(keep) < int(e.want) || p.paused || p.now.Sub(began) > e.timeLimit() ||
			slices.ContainsFunc(holders, changed) || slices.ContainsFunc(keep, func(s *store) bool { return !e.on(s).good() }) {
			return
		}
		for _, s := range victims {
			p.delete(t, s)
		}
	}
	return true
}

// delete forgets the replica even if the call fails: the next inventory says whether it is still there.
func (p *Planner) delete(t *task, s *store) {
	e := t.entry
	e.drop(s)
	p.review(e)
	id := p.callFor(t, s, nil, func(err error) {
		if err != nil {
			p.noteFailure("%s cannot delete chunk %s: %w", s.place.Host, e.id, err)
			p.relistSoon(s)
		}
		p.lose(e, s)
	})
	p.emit(Delete{id, s.session, []chunk.ID{e.id}})
}
