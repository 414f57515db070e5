package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"gomr/dfs/replica"
)

// maxStall is how long a drain waits while no copy is under way or succeeds.
const maxStall = time.Minute

// drain is a host that is being emptied, or has been. Its replicas are read, but neither counted nor deleted.
type drain struct {
	hostStores
	most       int             // copies elsewhere that are enough for any chunk
	owed       map[*entry]bool // chunks with too few; nil once the drain is done
	progressed time.Time
}

// hostStores are some of a host's stores.
type hostStores []*store

// storesOf leaves out those that the host no longer has.
func (p *Planner) storesOf(host string) hostStores {
	return slices.DeleteFunc(slices.Clone(p.stores), func(s *store) bool { return s.place.Host != host || s.replaced })
}

func (stores hostStores) mayHold(e *entry) bool {
	return e.want > 0 && !e.doomed && slices.ContainsFunc(stores, func(s *store) bool { return !s.everListed || e.on(s) != nil })
}

// missing returns how many more copies the drain needs of a chunk.
func (d *drain) missing(e *entry, t tally) int {
	if !d.mayHold(e) {
		return 0
	}
	return min(int(e.want), d.most) - t.good
}

func (d *drain) review(e *entry, t tally) {
	if d.owed != nil && d.missing(e, t) > 0 {
		d.owed[e] = true
	} else {
		delete(d.owed, e)
	}
}

func (p *Planner) isOwed(e *entry) bool {
	for _, d := range p.drains {
		if d.owed[e] {
			return true
		}
	}
	return false
}

func (p *Planner) setDraining(host string, draining bool) {
	for _, s := range p.stores {
		if s.place.Host == host {
			s.draining = draining
		}
	}
}

func (ask Drain) apply(p *Planner) {
	p.endDrain(ask.Host)
	p.setDraining(ask.Host, true)
	d := &drain{hostStores: p.storesOf(ask.Host), most: math.MaxInt, owed: map[*entry]bool{}, progressed: p.now}
	others := slices.DeleteFunc(slices.Clone(p.stores), func(s *store) bool { return s.session == 0 || s.draining })
	if ask.ToFewer {
		d.most = max(len(others), 1)
	}
	if err := p.rehearse(d, others); err != nil {
		p.setDraining(ask.Host, false)
		p.emit(DrainEnded{ask.Host, fmt.Errorf("%s cannot be drained: %w", ask.Host, err)})
		return
	}
	p.drains[ask.Host], p.rescan, p.lastFailure = d, true, nil
}

// rehearse places a drain's copies on paper, each where the most room is left, and says why they do not fit.
func (p *Planner) rehearse(d *drain, others []*store) error {
	var unreadable, toCopy, unplaced, free int64
	var replication int
	room := map[*store]int64{}
	for _, s := range others {
		room[s] = s.info.Free
		free += s.info.Free
	}
	var targets []*store
	p.scan(func(e *entry) {
		t := e.tally()
		missing := d.missing(e, t)
		if missing <= 0 {
			return
		}
		unreadable += int64(oneIf(t.readable() == 0))
		replication = max(replication, t.good+missing)
		toCopy += int64(missing) * e.size
		targets = slices.DeleteFunc(append(targets[:0], others...), func(s *store) bool {
			h := e.on(s)
			return h != nil && h.good() || room[s] < max(e.size, 1)
		})
		slices.SortFunc(targets, func(a, b *store) int { return cmp.Compare(room[b], room[a]) })
		for _, s := range targets[:min(missing, len(targets))] {
			room[s] -= e.size
		}
		unplaced += int64(oneIf(len(targets) < missing))
	})
	switch {
	case replication > len(others):
		return &DrainTooFewError{replication, len(others)}
	case unreadable > 0:
		return fmt.Errorf("%s no good copy on a host that is up; `gomr fs fsck` names the files",
			english.Plural(int(unreadable), "chunk that it may hold has", "chunks that it may hold have"))
	case unplaced > 0:
		return fmt.Errorf("%s must be copied, and the other hosts have %s free, with no room for %s; delete files, or add a host",
			humanize.IBytes(uint64(toCopy)), humanize.IBytes(uint64(free)), english.Plural(int(unplaced), "chunk", "chunks"))
	}
	return nil
}

// DrainTooFewError says that a drain would leave fewer hosts than some chunk's replication.
type DrainTooFewError struct{ Replication, Hosts int }

func (e *DrainTooFewError) Error() string {
	way := "add a host"
	if e.Hosts > 0 {
		way += ", or lower the replication with `gomr fs setrep`"
	}
	return fmt.Sprintf("it has files of replication %d, and %s up; %s", e.Replication, english.Plural(e.Hosts, "other host is", "other hosts are"), way)
}

func (u Undrain) apply(p *Planner) { p.endDrain(u.Host) }

func (p *Planner) endDrain(host string) {
	if p.drains[host] != nil {
		delete(p.drains, host)
		p.setDraining(host, false)
		p.rescan = true
	}
}

func (p *Planner) tendDrains() {
	if len(p.drains) == 0 {
		return
	}
	copying := false
	for _, c := range p.calls {
		copying = copying || c.from != nil
	}
	for _, host := range slices.Sorted(maps.Keys(p.drains)) {
		switch d := p.drains[host]; {
		case d.owed == nil:
		case len(d.owed) == 0:
			d.owed = nil
			p.emit(DrainEnded{Host: host})
		case !copying && p.due(d.progressed.Add(maxStall)):
			cause := cmp.Or(p.lastFailure, errors.New("the hosts that have them or could take them are down or full"))
			p.emit(DrainEnded{host, fmt.Errorf("%s cannot be drained: %s left, and none has been copied for a minute: %w",
				host, english.Plural(len(d.owed), "chunk is", "chunks are"), cause)})
			p.endDrain(host)
			p.wake = p.now // for the rescan
		}
	}
}

// Owed returns how many of a draining host's chunks still have too few copies elsewhere.
func (p *Planner) Owed(host string) int64 {
	if d := p.drains[host]; d != nil {
		return int64(len(d.owed))
	}
	return 0
}

// Sole counts the chunks that a host's stores, former ones too, hold or may hold, and
// that have no good copy on any other live store. The store but, unless "", is one of the others.
func (p *Planner) Sole(host string, but replica.StoreID) (n int64) {
	other := func(s *store) bool { return s.place.Host != host || s.place.Store == but }
	stores := hostStores(slices.DeleteFunc(slices.Clone(p.stores), other))
	elsewhere := func(h holding) bool { return h.good() && other(h.store) }
	p.scan(func(e *entry) { n += int64(oneIf(stores.mayHold(e) && !slices.ContainsFunc(e.holdings, elsewhere))) })
	return n
}
