package plan

import (
	"cmp"
	"maps"
	"slices"

	"gomr/dfs/replica"
)

// maxFiles is how many files being written at once are sure to keep their rotas.
const maxFiles = 1024

// rota takes stores in turns, in proportion to their free space. It has each
// one's credit: the share of chunks that was due to it, less those that it got.
// Unlike chance, that leaves equal stores within a chunk of each other.
type rota map[*store]float64

// pick returns n of some stores, all of which have room. It reorders them.
func (r rota) pick(stores []*store, n int) []*store {
	slices.SortStableFunc(stores, func(a, b *store) int { return cmp.Compare(b.info.Free, a.info.Free) })
	var free float64
	for _, s := range stores {
		free += float64(s.info.Free)
	}
	// No store is due more than one copy; what the largest cannot take falls to the rest.
	left := float64(n)
	for _, s := range stores {
		share := min(1, left*float64(s.info.Free)/max(free, 1))
		r[s] += share
		left, free = left-share, free-float64(s.info.Free)
	}
	slices.SortStableFunc(stores, func(a, b *store) int { return cmp.Compare(r[b], r[a]) })
	for _, s := range stores[:n] {
		r[s]--
	}
	return stores[:n]
}

// Choose returns places on distinct hosts for a new chunk, the writer's own first, or a [*TooFewError].
func (p *Planner) Choose(request Request) ([]replica.Place, error) {
	var places []replica.Place
	var others []*store
	few := &TooFewError{Copies: request.Copies, Size: request.Size}
	for _, s := range p.stores {
		switch {
		case s.replaced:
		case s.session == 0:
			few.Away++
		case s.draining:
			few.Draining++
		case s.info.Capacity == 0 && len(s.info.Faults) > 0:
			few.Faulty++
		case !s.hasRoom(request.Size):
			few.Full++
		case slices.Contains(request.Exclude, s.place.Store):
			few.Excluded++
		case s.place.Host == request.Near && request.Copies > 0:
			places = append(places, s.place)
		default:
			others = append(others, s)
		}
	}
	if few.Usable = len(places) + len(others); few.Usable < request.Copies {
		return nil, few
	}
	return append(places, placesOf(p.pickFor(request.File, others, max(request.Copies-len(places), 0)))...), nil
}

// pickFor places a file's first chunk by the cluster's rota, and the rest by one of the file's own.
func (p *Planner) pickFor(file string, stores []*store, n int) []*store {
	if file == "" {
		return p.writes.pick(stores, n)
	}
	own := p.files[file]
	if own == nil {
		own = p.oldFiles[file]
	}
	var picked []*store
	if own != nil {
		picked = own.pick(stores, n)
	} else {
		// It starts with that first pick, and enough of the cluster's credits to break ties, but too little to change a round.
		const inherited = 0.25
		own = maps.Clone(p.writes)
		picked = p.writes.pick(stores, n)
		for s, credit := range p.writes {
			own[s] = credit - own[s]*(1-inherited)
		}
	}
	if p.files[file] = own; len(p.files) > maxFiles {
		p.oldFiles, p.files = p.files, map[string]rota{}
	}
	return picked
}
