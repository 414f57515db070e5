package namespace

import (
	"cmp"
	"context"
	"slices"
	"time"
)

const maxOwner = 200

// holders returns the start of a queue that holds its lock: one exclusive claim, or the shared ones before the first such.
func holders(queue []claim) []claim {
	if first := slices.IndexFunc(queue, func(c claim) bool { return !c.Shared }); first >= 0 {
		return queue[:max(first, 1)]
	}
	return queue
}

func (t tree) lock(id ticket, request lockRequest) (locked, error) {
	r, err := parsePath(request.Path)
	if err != nil {
		return locked{}, err
	}
	path, options := r.String(), request.Options
	queue, _ := load[[]claim](t.Local, textKey(keyQueue, path))
	queue = append(queue, claim{id, options.Shared, options.Owner[:min(len(options.Owner), maxOwner)]})
	held := len(holders(queue)) == len(queue)
	if !held && !options.Wait {
		return locked{}, because(ErrLocked, "it is locked by %s", cmp.Or(queue[0].Owner, "another process"))
	}
	store(t.Local, textKey(keyQueue, path), queue)
	return locked{held, t.startLease(id, leaseRecord{Path: path})}, nil
}

func (t tree) dequeue(id ticket, path string) {
	key := textKey(keyQueue, path)
	queue, _ := load[[]claim](t.Local, key)
	if queue = slices.DeleteFunc(queue, func(c claim) bool { return c.Lease == id }); len(queue) > 0 {
		store(t.Local, key, queue)
	} else {
		t.Local.Delete(key)
	}
	t.Then(func() {
		t.server.mu.Lock()
		defer t.server.mu.Unlock()
		close(t.server.unlocked)
		t.server.unlocked = make(chan struct{})
	})
}

// await renews a claim, and waits a part of its period for it to hold its lock.
func (s *Server) await(ctx context.Context, id ticket) (held bool, err error) {
	if len(s.clock.renew(id)) > 0 {
		return false, ErrFenced
	}
	var timeout <-chan time.Time
	for {
		s.mu.Lock()
		unlocked := s.unlocked
		s.mu.Unlock()
		err := s.view(func(t tree) error {
			record, found := load[leaseRecord](t.Local, id.key(keyLease))
			if !found {
				return ErrFenced
			}
			if timeout == nil {
				timeout = time.After(record.Period / 4)
			}
			queue, _ := load[[]claim](t.Local, textKey(keyQueue, record.Path))
			held = slices.ContainsFunc(holders(queue), func(c claim) bool { return c.Lease == id })
			return nil
		})
		if err != nil || held {
			return held, err
		}
		select {
		case <-unlocked:
		case <-timeout:
			return false, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}
