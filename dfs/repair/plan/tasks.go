package plan

import (
	"errors"
	"maps"
	"slices"
	"time"

	"gomr/dfs/replica"
)

var errLeft = errors.New("the host was lost")

// task is the one thing that is being done for a chunk. It has a slot on each of its stores.
type task struct {
	entry  *entry
	stores []*store
	calls  int  // under way
	failed bool // so the next must wait
	// then follows when all calls so far have ended, and may make more.
	then func()
}

// call is an action that awaits its Done.
type call struct {
	on, from *store // from is a copy's source
	done     func(err error)
}

// trouble is the history of a chunk whose task has had to wait, until it needs none.
type trouble struct {
	backoff
	alarm  time.Time         // the last for which it was postponed
	blame  map[*store]int    // failures with the store at either end
	routes map[[2]*store]int // failures from one store to another
}

func (p *Planner) trouble(e *entry) *trouble {
	if p.troubles[e] == nil {
		p.troubles[e] = &trouble{}
	}
	return p.troubles[e]
}

func (t *trouble) failures(s *store) int {
	if t == nil {
		return 0
	}
	return t.blame[s]
}

func (t *trouble) failuresBetween(from, to *store) int {
	if t == nil {
		return 0
	}
	return t.routes[[2]*store{from, to}]
}

func (t *trouble) accuse(from, to *store) {
	if t.blame == nil {
		t.blame, t.routes = map[*store]int{}, map[[2]*store]int{}
	}
	t.blame[from]++
	t.blame[to]++
	t.routes[[2]*store{from, to}]++
}

// timeLimit is how long a chunk may take to copy or verify: a minute, and a second for each MiB.
func (e *entry) timeLimit() time.Duration {
	return time.Minute + time.Duration(e.size>>20)*time.Second
}

// start returns a chunk's new task, or nil if one of the stores is busy.
func (p *Planner) start(e *entry, r rank, stores ...*store) *task {
	if slices.ContainsFunc(stores, func(s *store) bool { return !s.isFree(r) }) {
		reserve(stores, r)
		return nil
	}
	for _, s := range stores {
		s.tasks++
	}
	e.busy = true
	return &task{entry: e, stores: stores}
}

func (p *Planner) call(c *call) Call {
	p.lastCall++
	p.calls[p.lastCall] = c
	return p.lastCall
}

// callFor makes a call of a task's, and ends the task with its last.
func (p *Planner) callFor(t *task, on, from *store, done func(error)) Call {
	t.calls++
	return p.call(&call{on, from, func(err error) {
		done(err)
		if t.calls--; t.calls == 0 && t.then != nil {
			then := t.then
			t.then = nil
			then()
		}
		if t.calls == 0 {
			p.finish(t)
		}
	}})
}

func (p *Planner) finish(t *task) {
	for _, s := range t.stores {
		s.tasks--
	}
	if t.entry.busy = false; t.failed {
		p.trouble(t.entry).fail(p.now)
	}
	p.review(t.entry)
}

func (d Done) apply(p *Planner) {
	if c := p.calls[d.Call]; c != nil {
		delete(p.calls, d.Call)
		c.done(d.Err)
	}
}

func (p *Planner) abandonCalls(s *store) {
	for _, id := range slices.Sorted(maps.Keys(p.calls)) {
		if c := p.calls[id]; c.on == s {
			Done{id, errLeft}.apply(p)
		} else if c.from == s {
			p.emit(Cancel{id})
		}
	}
}

// verify reads a replica back, and calls passed if it is whole.
func (p *Planner) verify(t *task, s *store, passed func()) {
	e := t.entry
	id := p.callFor(t, s, nil, func(err error) {
		switch {
		case err == nil:
			passed()
		case errors.Is(err, replica.ErrRotten):
			p.markRotten(e, s)
		case errors.Is(err, replica.ErrMissing):
			p.lose(e, s)
		default:
			t.failed = true
			p.trouble(e).accuse(s, s)
			p.noteFailure("%s cannot verify chunk %s: %w", s.place.Host, e.id, err)
		}
	})
	p.emit(Verify{id, s.session, e.id, e.timeLimit()})
}

// check verifies a suspect replica. One that cannot be verified is taken for rotten,
// so that the chunk is copied again; the next inventory brings it another try.
func (p *Planner) check(e *entry) bool {
	s := e.holdings[slices.IndexFunc(e.holdings, func(h holding) bool { return h.suspect && h.live() })].store
	t := p.start(e, checking, s)
	if t == nil {
		return false
	}
	p.verify(t, s, func() {
		if h := e.on(s); h != nil && h.suspect { // or else news of rot has overtaken this answer
			h.suspect, h.rotten = false, false
		}
	})
	t.then = func() {
		if h := e.on(s); t.failed && h != nil && h.live() {
			p.markRotten(e, s)
			p.relistSoon(s)
		}
	}
	return true
}

// stores returns the stores of those replicas that match.
func (e *entry) stores(match func(holding) bool) []*store {
	var stores []*store
	for _, h := range e.holdings {
		if match(h) {
			stores = append(stores, h.store)
		}
	}
	return stores
}

// least returns those of some stores that have the lowest cost.
func least(stores []*store, cost func(*store) int) []*store {
	lowest := cost(slices.MinFunc(stores, func(a, b *store) int { return cost(a) - cost(b) }))
	return slices.DeleteFunc(slices.Clone(stores), func(s *store) bool { return cost(s) > lowest })
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
