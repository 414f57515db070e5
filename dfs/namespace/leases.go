package namespace

import (
	"context"
	"sync"
	"time"
)

// leaseClock times the leases. It is not stored, so each has a fresh period
// after a restart; and it counts ticks, so a stalled head revokes none.
type leaseClock struct {
	mu     sync.Mutex
	leases map[ticket]*term
}

type term struct{ period, left time.Duration }

func (c *leaseClock) start(id ticket, period time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leases == nil {
		c.leases = map[ticket]*term{}
	}
	c.leases[id] = &term{period, period}
}

func (c *leaseClock) stop(id ticket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.leases, id)
}

// renew returns the leases that it is too late to renew.
func (c *leaseClock) renew(ids ...ticket) (ended []ticket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		if lease := c.leases[id]; lease != nil && lease.left >= 0 {
			lease.left = lease.period
		} else {
			ended = append(ended, id)
		}
	}
	return ended
}

// advance returns the leases that have run out, until they are stopped.
func (c *leaseClock) advance(tick time.Duration) (expired []ticket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, lease := range c.leases {
		if lease.left -= tick; lease.left < 0 {
			expired = append(expired, id)
		}
	}
	return expired
}

func (t tree) startLease(id ticket, record leaseRecord) time.Duration {
	record.Period = t.server.settings().Lease
	store(t.Local, id.key(keyLease), record)
	t.Then(func() { t.server.clock.start(id, record.Period) })
	return record.Period
}

// endLease undoes a draft or a lock. The tombstones of a draft's chunks last at least until then.
func (t tree) endLease(id ticket, until time.Time) {
	record, found := load[leaseRecord](t.Local, id.key(keyLease))
	if !found {
		return
	}
	if record.isLock() {
		t.dequeue(id, record.Path)
	} else {
		t.endDraft(id, record, until)
	}
	t.Local.Delete(id.key(keyLease))
	t.Then(func() { t.server.clock.stop(id) })
}

func (s *Server) endLeases(ids []ticket, linger time.Duration) error {
	return s.update(func(t tree) error {
		for _, id := range ids {
			t.endLease(id, t.now.Add(linger))
		}
		return nil
	})
}

func (s *Server) release(_ context.Context, ids []ticket) (none, error) {
	return none{}, s.endLeases(ids, 0)
}

func (s *Server) renew(_ context.Context, ids []ticket) ([]ticket, error) {
	return s.clock.renew(ids...), nil
}

// fencedLinger is how long a writer that has lost its lease may still wake, land a chunk, and have it deleted.
const fencedLinger = 7 * 24 * time.Hour

func (s *Server) revokeLeases() error {
	if expired := s.clock.advance(s.settings().tick()); len(expired) > 0 {
		return s.endLeases(expired, fencedLinger)
	}
	return nil
}
