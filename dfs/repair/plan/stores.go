package plan

import (
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"gomr/dfs/chunk"
	"gomr/dfs/replica"
)

// store is a member.
type store struct {
	place    replica.Place
	info     replica.Info
	session  Session // 0 while it is away
	joined   time.Time
	draining bool
	replaced bool

	// A store that is not listed is awaited for the grace period, and then lost.
	listed, everListed bool
	awaited            bool
	awaitedSince       time.Time
	lostSince          time.Time

	// Inventories are numbered from 1. One that ends with seen < held has left some replicas out.
	listing, firstListing uint32 // the latest, and this session's first
	held, seen            int64
	// gone has the chunks that have left the store since the inventory under way began, which may yet name them.
	// It is nil between inventories.
	gone     map[chunk.ID]bool
	relist   time.Time
	listings backoff

	tasks    int   // at most Slots
	reserved rank  // for a waiting task of this rank, during a dispatch
	craves   int64 // the smallest cramped chunk for which it had no room, or 0

	trash    []chunk.ID // doomed chunks to delete now
	swept    int64      // the tombstones that it is rid of
	cleaning bool
	cleans   backoff
}

func (s *store) hasRoom(size int64) bool { return s.info.Free >= max(size, 1) }

func (p *Planner) admit(m Member) *store {
	s := &store{
		place:   replica.Place{Store: m.Store, Host: m.Host},
		awaited: m.LostSince.IsZero(), awaitedSince: p.now, lostSince: m.LostSince,
		listing: 1, swept: p.graveyard.dropped,
	}
	p.stores, p.byID[m.Store] = append(p.stores, s), s
	return s
}

func (j Joined) apply(p *Planner) {
	s := p.byID[j.Place.Store]
	if s == nil {
		s = p.admit(Member{Store: j.Place.Store})
	}
	if s.place.Host != j.Place.Host {
		p.emit(SaveMembers{})
	}
	p.leave(s)
	for _, old := range p.stores {
		if old != s && old.place.Host == j.Place.Host {
			p.leave(old)
			p.giveUp(old, "has come back with another store")
			old.replaced = true
		}
	}
	s.place, s.info, s.session, s.joined = j.Place, j.Info, j.Session, p.now
	d := p.drains[j.Place.Host]
	if s.replaced, s.draining = false, d != nil; s.draining {
		d.hostStores, p.rescan = p.storesOf(j.Place.Host), true
	}
	s.firstListing = s.listing + 1
	p.sessions[j.Session] = s
	p.lastArrival = p.now
	p.list(s)
}

func (l Left) apply(p *Planner) {
	if s := p.sessions[l.Session]; s != nil {
		p.leave(s)
	}
}

// leave ends a store's session, if it has one.
func (p *Planner) leave(s *store) {
	if s.session == 0 {
		return
	}
	delete(p.sessions, s.session)
	if s.listed {
		s.awaited, s.awaitedSince = true, p.now
	}
	s.session, s.place.Agent, s.listed = 0, "", false
	s.gone, s.trash = nil, nil
	p.abandonCalls(s)
	s.listings, s.cleans = backoff{}, backoff{}
	p.rescan = p.rescan || s.held > 0
}

// giveUp stops waiting for a store.
func (p *Planner) giveUp(s *store, why string) {
	if s.awaited {
		s.awaited, s.lostSince, p.rescan = false, p.now, true
		p.emit(SaveMembers{})
		p.note("%s %s: its chunks are copied again", s.place.Host, why)
	}
}

func (f Forget) apply(p *Planner) {
	p.endDrain(f.Host)
	for _, s := range slices.Clone(p.stores) {
		if s.place.Host == f.Host {
			p.expel(s)
		}
	}
}

func (p *Planner) expel(s *store) {
	p.leave(s)
	p.scan(func(e *entry) { e.urgent = e.drop(s) || e.urgent })
	p.stores = slices.DeleteFunc(p.stores, func(other *store) bool { return other == s })
	delete(p.byID, s.place.Store)
	delete(p.writes, s)
	delete(p.repairs, s)
	p.rescan = true
	p.emit(SaveMembers{})
}

// tendStores does what time has made due: the end of the start, of a grace period or of a membership, and inventories.
func (p *Planner) tendStores() {
	p.unheard = 0
	for i := len(p.stores) - 1; i >= 0; i-- {
		switch s := p.stores[i]; {
		case !p.ready:
		case s.awaited && p.due(s.awaitedSince.Add(p.grace)):
			p.giveUp(s, "has not been heard from for "+p.grace.String())
		case !s.awaited && s.session == 0 && p.due(s.lostSince.Add(MaxAbsence)) && p.due(p.started.Add(p.grace)):
			p.note("the store that %s last had on %s is no longer waited for", s.place.Host, s.lostSince.Format(time.DateOnly))
			p.expel(s)
		}
	}
	for _, s := range p.stores {
		if s.awaited && !s.everListed {
			p.unheard++
		}
		if s.session != 0 && s.gone == nil && p.due(s.relist) {
			p.list(s)
		}
	}
	if !p.ready && p.startIsOver() {
		p.ready, p.rescan = true, true
		p.tendStores()
	}
}

func (p *Planner) startIsOver() bool {
	// With chunks but no member to expect, nothing says how many stores are on their way.
	if p.unheard == 0 && (p.expectsMembers || len(p.stores) > 0 && p.Totals().Chunks == 0) {
		return true
	}
	patience := min(max(p.grace, minPatience), maxPatience)
	return p.due(p.lastArrival.Add(patience)) || p.due(p.started.Add(maxStart))
}

func (p *Planner) list(s *store) {
	s.listing++
	s.seen, s.gone, s.relist = 0, map[chunk.ID]bool{}, p.now.Add(relistEvery)
	p.emit(List{s.session})
}

func (l Listed) apply(p *Planner) {
	s := p.sessions[l.Session]
	if s == nil {
		return
	}
	p.lastArrival = p.now
	for _, listed := range l.Entries {
		if !s.gone[listed.ID] {
			p.find(listed, s)
		}
	}
}

// find records a replica that a store says it has.
func (p *Planner) find(listed replica.Entry, s *store) {
	e := p.entry(listed.ID)
	// Where an inventory and the news differ, either may be the later.
	if h := e.see(s); listed.Rotten && !h.rotten {
		h.rotten, h.suspect, e.urgent = true, false, true
	} else if h.rotten && !listed.Rotten {
		h.suspect = true
	}
	p.review(e)
}

func (l ListEnded) apply(p *Planner) {
	s := p.sessions[l.Session]
	if s == nil {
		return
	}
	if s.gone = nil; l.Err != nil {
		p.noteFailure("%s cannot list its chunks: %w", s.place.Host, l.Err)
		s.listings.fail(p.now)
		s.relist = s.listings.until
		return
	}
	s.listings = backoff{}
	if s.seen < s.held {
		p.note("%s has lost %s", s.place.Host, english.Plural(int(s.held-s.seen), "replica", "replicas"))
		p.scan(func(e *entry) {
			if h := e.on(s); h != nil && h.listing != s.listing {
				p.lose(e, s)
			}
		})
	}
	if s.listed {
		return
	}
	if !s.lostSince.IsZero() {
		p.emit(SaveMembers{})
	}
	s.listed, s.everListed, s.awaited, s.lostSince = true, true, false, time.Time{}
	p.relistSoon(s)
	for _, t := range p.troubles { // there is a new source or target to try
		t.backoff = backoff{}
	}
	p.rescan = p.rescan || p.ready || len(p.drains) > 0
}

// relistSoon follows a time at which a store may have lost replicas whose writers are still to tell of them.
func (p *Planner) relistSoon(s *store) {
	if soon := p.now.Add(relistAfterLoss); s.relist.After(soon) {
		s.relist = soon
	}
}

func (t Told) apply(p *Planner) {
	s := p.sessions[t.Session]
	if s == nil {
		return
	}
	s.info = t.News.Info
	damaged := 0 // as a store tells of one each time that it is read
	for _, id := range t.News.Rotten {
		e := p.entry(id)
		damaged += oneIf(!e.see(s).rotten)
		p.markRotten(e, s)
	}
	for _, id := range t.News.Missing {
		p.lose(p.entry(id), s)
	}
	for _, found := range t.News.Found {
		p.find(found, s)
	}
	if damaged > 0 {
		p.note("%s has %s", s.place.Host, english.Plural(damaged, "damaged replica", "damaged replicas"))
	}
	if n := len(t.News.Missing); n > 0 {
		p.note("%s has lost %s", s.place.Host, english.Plural(n, "replica", "replicas"))
		p.relistSoon(s)
	}
	if s.craves > 0 && s.hasRoom(s.craves) {
		s.craves = 0
		p.resumeCramped()
	}
}

func (p *Planner) markRotten(e *entry, s *store) {
	h := e.see(s)
	h.rotten, h.suspect, e.urgent = true, false, true
	p.review(e)
}

// lose records that a store no longer has a replica.
func (p *Planner) lose(e *entry, s *store) {
	if s.gone != nil {
		s.gone[e.id] = true
	}
	e.drop(s)
	e.urgent = true
	p.review(e)
}
