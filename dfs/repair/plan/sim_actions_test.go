package plan

import (
	"slices"
	"time"

	"gomr/dfs/chunk"
	"gomr/dfs/replica"
)

// obey checks an action against the invariants, and carries it out.
func (w *world) obey(action Action) {
	switch a := action.(type) {
	case List:
		w.list(w.head.sessions[a.On])
	case Copy:
		w.copy(a)
	case Verify:
		w.verify(a)
	case Delete:
		w.delete(a)
	case Cancel:
		w.seen["cancelled"]++
	case SaveMembers:
		w.config.Members = w.head.planner.Members()
	case DropTombstones:
		for _, id := range a.IDs {
			w.require(w.tombstones[id] && !w.head.paused, "%s has no tombstone to drop", id)
			delete(w.tombstones, id)
		}
	case DrainEnded:
		w.endDrain(a)
	}
}

func (w *world) requireUsable(s *simSession) {
	_, draining := w.head.draining[s.host.name]
	w.require(!s.toldFull && !draining, "%s is given a chunk, though it is full or draining", s.host.name)
}

// list takes the inventory at one moment, and sends it slowly.
func (w *world) list(s *simSession) {
	w.after(w.lag(), func() {
		if s.over {
			return
		}
		var entries []replica.Entry
		for _, id := range s.disk.ids() {
			entries = append(entries, replica.Entry{ID: id, Size: 1, Rotten: s.disk.replicas[id] == rotten})
		}
		var delay time.Duration
		var err error
		for batch := range slices.Chunk(entries, 16) {
			if w.flaky() {
				err = errFlaky
				break
			}
			delay += w.lag() + 1
			w.after(delay, func() { w.tell(s.head, Listed{s.id, batch}) })
		}
		w.after(delay+1, func() { w.tell(s.head, ListEnded{s.id, err}) })
	})
}

// serve has a store do something within seconds, perhaps even after its session
// has ended, and answers whenever. A call that worked may be answered as failed.
func (w *world) serve(call Call, s *simSession, do func() error, answered func(error)) {
	w.after(w.upTo(3*time.Second), func() {
		err := errFlaky
		if !w.flaky() && (!s.over || w.oneIn(2)) {
			err = do()
		}
		if w.flaky() {
			err = errFlaky
		}
		w.after(w.lag(), func() {
			delete(s.head.calls, call)
			answered(err)
			w.tell(s.head, Done{call, err})
		})
	})
}

func (s *simSession) doubt(id chunk.ID) (answered func(error)) {
	s.disk.doubts[id]++
	return func(err error) { s.disk.doubts[id] -= oneIf(err == nil && !s.over) }
}

// load checks the bound on each store's tasks.
func (w *world) load(call Call, stores ...*simSession) {
	w.head.calls[call] = stores
	for _, s := range stores {
		n := 0
		for _, loaded := range w.head.calls {
			n += oneIf(!loaded[0].over && slices.Contains(loaded, s))
		}
		w.require(n <= Slots, "%s has %d tasks", s.host.name, n)
	}
}

func (w *world) copy(a Copy) {
	to, c := w.head.sessions[a.On], w.chunks[a.ID]
	w.require(c.want > 0 && !c.doomed, "%s is copied, though no file has it", c.id)
	w.requireUsable(to)
	var from []*simSession
	for _, place := range a.From {
		from = append(from, w.sessionAt(place))
	}
	w.load(a.Call, append([]*simSession{to}, from...)...)
	w.serve(a.Call, to, func() error {
		if w.read(to.disk, c.id) == nil {
			return nil
		}
		if to.disk.full || to.disk.broken || from[0].disk.broken || from[0].over {
			return errFlaky
		}
		if w.read(from[0].disk, c.id) != nil {
			if len(from) == 1 || w.copies(c, rotten) < 2 || c.id[len(c.id)-1]%2 == 0 {
				return errFlaky
			}
			w.seen["salvaged"]++
		}
		w.seen["copied"]++
		w.seen["replaced in place"] += oneIf(to.disk.replicas[c.id] == rotten)
		if to.disk.replicas[c.id] = whole; to.disk.gone {
			c.harmed = w.now
		}
		return nil
	}, to.doubt(c.id))
}

func (w *world) verify(a Verify) {
	s := w.head.sessions[a.On]
	w.load(a.Call, s)
	var at time.Time
	w.serve(a.Call, s, func() error {
		at = w.now
		return w.read(s.disk, a.ID)
	}, func(err error) {
		if err == nil {
			s.proofs[a.ID] = at
		}
	})
}

func (w *world) delete(a Delete) {
	s := w.head.sessions[a.On]
	w.require(!w.head.paused, "%v are deleted, though nothing may be", a.IDs)
	proved := w.now.Add(-time.Minute)
	for _, id := range a.IDs {
		c, witnesses := w.chunks[id], 0
		for _, other := range w.head.sessions {
			_, draining := w.head.draining[other.host.name]
			witnesses += oneIf(other.disk != s.disk && !draining && w.head.planner.sessions[other.id] != nil && !other.proofs[id].Before(proved))
		}
		w.require(c.doomed || c.want > 0 && witnesses >= c.want, "%s is deleted without cause: it wants %d, and %d were verified", id, c.want, witnesses)
	}
	w.serve(a.Call, s, func() error {
		for _, id := range a.IDs {
			c, was := w.chunks[id], s.disk.replicas[id]
			delete(s.disk.replicas, id)
			switch {
			case was == absent:
			case c.doomed:
				w.seen["deleted doomed"]++
			default:
				// Only a fault since the verification can have left it without a good copy.
				w.require(w.copies(c, whole) > 0 || !c.harmed.Before(proved), "the last copy of %s is deleted", id)
				w.seen["deleted surplus"] += oneIf(was == whole)
				w.seen["deleted rotten"] += oneIf(was == rotten)
				w.seen["deleted late"] += oneIf(s.over)
			}
		}
		return nil
	}, s.doubt(a.IDs[0]))
}

func (w *world) endDrain(a DrainEnded) {
	ask, ok := w.head.draining[a.Host]
	w.require(ok, "%s was not being drained", a.Host)
	if a.Err != nil {
		w.seen["drain failed"]++
		delete(w.head.draining, a.Host)
		return
	}
	w.seen["drained"]++
	h := w.hosts[slices.IndexFunc(w.hosts, func(h *simHost) bool { return h.name == a.Host })]
	for id, state := range h.disk.replicas {
		if c := w.chunks[id]; c.want > 0 && !c.doomed && c.harmed.IsZero() && !h.disk.gone {
			elsewhere := w.copies(c, whole) - oneIf(state == whole)
			w.require(elsewhere >= c.want || elsewhere > 0 && (ask.ToFewer || h.disk.doubts[id] > 0), "%s is drained, and %s has %d of %d copies elsewhere", a.Host, id, elsewhere, c.want)
		}
	}
	head := w.head
	w.after(w.lag(), func() {
		if _, still := head.draining[a.Host]; still && head == w.head {
			w.remove(h)
		}
	})
}
