package plan

import (
	"slices"
	"time"

	"gomr/dfs/chunk"
	"gomr/dfs/replica"
)

func (w *world) destroy(d *simDisk) {
	for id := range d.replicas {
		w.chunks[id].harmed = w.now
	}
	d.gone = true
}

func (w *world) disturb() {
	h := w.hosts[w.random.IntN(len(w.hosts))]
	d := h.disk
	var c *simChunk
	if len(w.order) > 0 {
		c = w.order[w.random.IntN(len(w.order))]
	}
	switch n := w.random.IntN(100); {
	case n < 28 || c == nil || h.removed:
		w.write(h)
	case n < 36:
		w.crash(h)
		w.after(w.upTo(2*w.config.Grace), func() { w.join(h) })
	case n < 38:
		w.crash(h)
		w.after(w.upTo(2*time.Second), func() { w.join(h) })
	case n < 39:
		w.crash(h)
		w.destroy(d)
		h.disk = w.newDisk()
		w.after(w.lag(), func() { w.join(h) })
	case n < 42:
		w.startHead()
		if w.oneIn(5) {
			w.head.paused = true
			w.tell(w.head, PauseDeletion{true})
		}
	case n < 58:
		if d.replicas[c.id] == whole {
			d.replicas[c.id], c.harmed = rotting, w.now
			w.after(w.upTo(3*time.Minute), func() { _ = w.read(d, c.id) })
		}
	case n < 64:
		if d.replicas[c.id] != absent {
			delete(d.replicas, c.id)
			c.harmed = w.now
			w.announce(d, replica.News{Missing: []chunk.ID{c.id}})
		}
	case n < 70:
		w.tell(w.head, Suspected{c.id, d.id})
	case n < 82:
		if c.want > 0 && !c.doomed {
			c.want = 1 + w.random.IntN(4)
			w.tell(w.head, Wanted{[]Chunk{{ID: c.id, Size: 1, Replication: c.want}}})
		}
	case n < 88:
		w.doom(c)
	case n < 92:
		d.full = !d.full && w.oneIn(2)
		w.announce(d, replica.News{})
	case n < 94:
		d.broken = !d.broken && w.oneIn(2)
	case n < 95:
		w.addHost()
	case n < 96:
		if w.oneIn(3) {
			w.remove(h)
		} else {
			delete(w.head.draining, h.name)
			w.tell(w.head, Undrain{h.name})
		}
	default:
		if _, ok := w.head.draining[h.name]; !ok {
			w.head.draining[h.name] = Drain{h.name, w.oneIn(2)}
			w.tell(w.head, w.head.draining[h.name])
		}
	}
}

func (w *world) remove(h *simHost) {
	w.crash(h)
	w.destroy(h.disk)
	h.removed = true
	delete(w.head.draining, h.name)
	w.tell(w.head, Forget{h.name})
}

func (w *world) doom(c *simChunk) {
	if !c.doomed {
		c.doomed, w.tombstones[c.id] = true, true
		w.tell(w.head, Doomed{[]chunk.ID{c.id}})
	}
}

// write plays a writer, which goes on even if its file is doomed meanwhile.
func (w *world) write(near *simHost) {
	want := 1 + w.random.IntN(3)
	places, err := w.head.planner.Choose(Request{Copies: want, Size: 1, Near: near.name})
	if err != nil {
		w.seen["too few"]++
		return
	}
	c := &simChunk{id: chunk.ID(w.name("chunk"))}
	w.chunks[c.id], w.order = c, append(w.order, c)
	var stores []replica.StoreID
	var slowest time.Duration
	for i, place := range places {
		w.require(!slices.ContainsFunc(places[:i], func(other replica.Place) bool { return other.Host == place.Host }), "%v share a host", places)
		s := w.sessionAt(place)
		w.requireUsable(s)
		lag := w.lag()
		stores, slowest = append(stores, place.Store), max(slowest, lag)
		w.after(lag, func() {
			if s.disk.replicas[c.id] = whole; s.disk.gone {
				c.harmed = w.now
			}
		})
	}
	abandoned := w.oneIn(8)
	if abandoned {
		w.after(w.upTo(time.Second), func() { w.doom(c) })
	}
	w.after(slowest+w.lag(), func() {
		if abandoned || c.doomed {
			return
		}
		c.want = want
		w.tell(w.head, Wanted{[]Chunk{{c.id, 1, want, stores}}})
		if slices.ContainsFunc(stores, func(id replica.StoreID) bool { return !w.head.planner.Keeps(id) }) {
			w.doom(c)
		}
	})
}
