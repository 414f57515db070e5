package plan

import (
	"time"

	"gomr/dfs/chunk"
)

// batchSize bounds the chunks of one Delete.
const batchSize = 1024

// graveyard has the tombstones, oldest first. A doomed chunk is deleted at once
// wherever it is known to be. But a fenced writer, or a copy that seemed to fail,
// may leave one anywhere. So once a tombstone has lingered it is ripe, and every
// member is swept for it; it is dropped when all have been.
type graveyard struct {
	tombs []tomb
	// Counts since the start: tombs[0] is number dropped, and those before number ripe are ripe.
	dropped, ripe int64
}

type tomb struct {
	entry  *entry
	ripens time.Time
}

func (g *graveyard) ids(from, to int64) []chunk.ID {
	ids := make([]chunk.ID, 0, to-from)
	for _, t := range g.tombs[from-g.dropped : to-g.dropped] {
		ids = append(ids, t.entry.id)
	}
	return ids
}

func (d Doomed) apply(p *Planner) {
	g := &p.graveyard
	// Tombstones of about the same time ripen together, and share their calls.
	ripens := p.now.Add(p.linger + p.linger/8)
	if n := len(g.tombs); n > 0 && !g.tombs[n-1].ripens.Before(p.now.Add(p.linger)) {
		ripens = g.tombs[n-1].ripens
	}
	for _, id := range d.IDs {
		e := p.entry(id)
		if e.want == 0 || e.doomed { // its writer never said where it is, or has been heard from since
			for _, s := range p.stores {
				if s.session != 0 {
					e.see(s)
				}
			}
		}
		if !e.doomed {
			e.doomed, g.tombs = true, append(g.tombs, tomb{e, ripens})
		}
		p.review(e)
	}
}

// discard hands a doomed chunk's replicas to their stores' trash. A store that is away will list it again.
func (e *entry) discard() {
	for len(e.holdings) > 0 {
		s := e.holdings[0].store
		if e.drop(s); s.session != 0 {
			s.trash = append(s.trash, e.id)
		}
	}
	e.holdings = nil
}

func (p *Planner) tendGraveyard() {
	if p.paused {
		return
	}
	g := &p.graveyard
	for g.ripe-g.dropped < int64(len(g.tombs)) && p.due(g.tombs[g.ripe-g.dropped].ripens) {
		g.ripe++
	}
	swept := g.ripe
	for _, s := range p.stores {
		swept = min(swept, s.swept)
		if s.session != 0 && !s.cleaning && (len(s.trash) > 0 || s.swept < g.ripe) && p.due(s.cleans.until) {
			p.clean(s)
		}
	}
	if swept == g.dropped || !p.ready {
		return
	}
	p.emit(DropTombstones{g.ids(g.dropped, swept)})
	done := g.tombs[:swept-g.dropped]
	for _, t := range done {
		p.remove(t.entry)
	}
	clear(done)
	g.tombs, g.dropped = g.tombs[len(done):], swept
}

// clean deletes a batch of a store's trash, or else sweeps it. Trash that fails is left to the sweep.
func (p *Planner) clean(s *store) {
	var ids []chunk.ID
	swept := s.swept
	if n := min(len(s.trash), batchSize); n > 0 {
		ids, s.trash = s.trash[:n:n], s.trash[n:]
	} else {
		swept = min(swept+batchSize, p.graveyard.ripe)
		ids = p.graveyard.ids(s.swept, swept)
	}
	s.cleaning = true
	id := p.call(&call{on: s, done: func(err error) {
		if s.cleaning = false; err != nil {
			p.noteFailure("%s cannot delete chunks: %w", s.place.Host, err)
			s.cleans.fail(p.now)
			return
		}
		s.swept, s.cleans = swept, backoff{}
	}})
	p.emit(Delete{id, s.session, ids})
}
