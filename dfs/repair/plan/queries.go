package plan

import (
	"cmp"
	"slices"

	"gomr/dfs/chunk"
	"gomr/dfs/replica"
)

// Locate returns the live places of a chunk, with suspects last. Rotten copies
// come only if there is no other, as parts of them can still be read.
func (p *Planner) Locate(id chunk.ID) []replica.Place {
	e := p.chunks[id]
	if e == nil {
		return nil
	}
	stores := e.stores(holding.good)
	if len(stores) == 0 {
		stores = e.stores(holding.live)
	}
	slices.SortStableFunc(stores, func(a, b *store) int { return oneIf(e.on(a).suspect) - oneIf(e.on(b).suspect) })
	return placesOf(stores)
}

// Health counts a chunk's copies.
func (p *Planner) Health(id chunk.ID) Health {
	e := p.chunks[id]
	if e == nil || e.doomed {
		return Health{}
	}
	health := Health{Replication: int(e.want), Good: e.tally().readable()}
	for _, h := range e.holdings {
		if !h.store.replaced && !h.live() {
			health.Away = append(health.Away, h.store.place.Host)
		}
	}
	slices.Sort(health.Away)
	return health
}

// Totals counts all chunks, in constant time.
func (p *Planner) Totals() Totals {
	n := p.classes
	return Totals{Chunks: n[sound] + n[short] + n[lost], Short: n[short], Lost: n[lost], Unknown: n[unknown], Doomed: n[doomed]}
}

// Stores describes the members, in order of host.
func (p *Planner) Stores() []Store {
	var stores []Store
	for _, s := range p.stores {
		stores = append(stores, Store{
			Place: s.place, Info: s.info, Replicas: s.held,
			Live: s.session != 0, Listed: s.listed, Draining: s.draining, Replaced: s.replaced,
		})
	}
	slices.SortStableFunc(stores, func(a, b Store) int { return cmp.Compare(a.Host, b.Host) })
	return stores
}

// Members returns what the next planner must be told in its [Config].
func (p *Planner) Members() []Member {
	var members []Member
	for _, s := range p.stores {
		members = append(members, Member{Store: s.place.Store, Host: s.place.Host, LostSince: s.lostSince})
	}
	return members
}

// Keeps reports whether a store is a member, on a host that has not been drained.
func (p *Planner) Keeps(id replica.StoreID) bool {
	s := p.byID[id]
	return s != nil && !s.replaced && (!s.draining || p.drains[s.place.Host].owed != nil)
}
