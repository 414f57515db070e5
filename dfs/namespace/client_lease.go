package namespace

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"gomr/dfs/replica"
)

// partingTime bounds a release that no caller's context does. A lease that is not released expires.
const partingTime = 2 * time.Second

// lease is a draft or a lock, which the client renews until it is dropped.
type lease struct {
	client *Client
	id     ticket
	path   string
	period time.Duration
	lost   chan struct{}
	lose   func()
	// doubt loses a held lock just before the server could give it to another. The client's mu guards it.
	doubt *time.Timer
}

func (c *Client) keep(id ticket, path string, period time.Duration) *lease {
	l := &lease{client: c, id: id, path: path, period: period, lost: make(chan struct{})}
	l.lose = sync.OnceFunc(func() { close(l.lost) })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leases[id] = l
	if !c.renewing {
		c.renewing = true
		go c.renew(period / 8)
	}
	return l
}

// trusted is the part of the lease that is surely left, if a call that was sent at that time renewed it.
func (l *lease) trusted(sent time.Time) time.Duration { return l.period*9/10 - time.Since(sent) }

// renew runs for as long as there are leases.
func (c *Client) renew(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-c.life.Done():
			return
		case <-ticker.C:
		}
		c.mu.Lock()
		ids := slices.Collect(maps.Keys(c.leases))
		c.renewing = len(ids) > 0
		c.mu.Unlock()
		if len(ids) == 0 {
			return
		}
		sent := time.Now()
		ctx, cancel := context.WithTimeout(c.life, 4*interval)
		revoked, err := ask[[]ticket](ctx, c, "", "", callRenew, ids)
		cancel()
		if err == nil {
			c.renewed(ids, revoked, sent)
		}
	}
}

func (c *Client) renewed(ids, revoked []ticket, sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range revoked {
		if l := c.leases[id]; l != nil {
			delete(c.leases, id)
			l.lose()
		}
	}
	for _, id := range ids {
		if l := c.leases[id]; l != nil && l.doubt != nil {
			l.doubt.Reset(l.trusted(sent))
		}
	}
}

// drop stops the renewals, and reports whether there were any.
func (l *lease) drop() bool {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if l.doubt != nil {
		l.doubt.Stop()
	}
	_, kept := l.client.leases[l.id]
	delete(l.client.leases, l.id)
	return kept
}

func (l *lease) release(ctx context.Context, op string) error {
	if !l.drop() {
		return nil
	}
	_, err := ask[none](ctx, l.client, op, l.path, callRelease, []ticket{l.id})
	return err
}

// part releases leases without a caller's context.
func (c *Client) part(ids ...ticket) error {
	ctx, cancel := context.WithTimeout(context.Background(), partingTime)
	defer cancel()
	_, err := ask[none](ctx, c, "", "", callRelease, ids)
	return err
}

// Close gives up every draft and lock at once. No other call may be in progress, or follow.
func (c *Client) Close() error {
	c.end()
	c.mu.Lock()
	leases := slices.Collect(maps.Values(c.leases))
	c.mu.Unlock()
	var ids []ticket
	for _, l := range leases {
		l.drop()
		l.lose()
		ids = append(ids, l.id)
	}
	if len(ids) == 0 {
		return nil
	}
	return c.part(ids...)
}

// Draft is a file that is being written: its name is taken, but shows nothing.
// It ends in Commit or Abandon, and its client renews its lease until then.
// Once that is revoked its calls fail with [ErrFenced].
type Draft struct {
	Replication int
	ChunkSize   int64
	// First is for its first chunk, if it comes to have one.
	First Allotment
	lease *lease
}

// Create starts a file, and makes its missing parents, but see [StagingPrefix].
// A replication of 0 stands for the cluster's. If there are too few places for
// the first chunk, the error matches [ErrTooFewHosts].
func (c *Client) Create(ctx context.Context, path string, replication int, first Placement) (*Draft, error) {
	reply, id, err := mutate[created](ctx, c, "create", path, callCreate, createRequest{path, replication, first})
	if err != nil {
		if ctx.Err() != nil {
			go func() { _ = c.part(id) }() // the name may have been taken all the same
		}
		return nil, err
	}
	return &Draft{reply.Replication, reply.ChunkSize, reply.First, c.keep(id, path, reply.Period)}, nil
}

// AddChunk allots another chunk, with as many places as the draft's replication.
// Calls may overlap. A chunk that Commit does not list is deleted wherever it lands.
func (d *Draft) AddChunk(ctx context.Context, where Placement) (Allotment, error) {
	l := d.lease
	allotment, _, err := mutate[Allotment](ctx, l.client, "write", l.path, callAddChunk, chunkRequest{l.id, d.Replication, where})
	return allotment, err
}

// Choose returns n more places for a chunk that is allotted already, to stand in for some that failed.
func (d *Draft) Choose(ctx context.Context, n int, where Placement) ([]replica.Place, error) {
	l := d.lease
	return ask[[]replica.Place](ctx, l.client, "write", l.path, callChoose, chunkRequest{l.id, n, where})
}

// Commit makes the file appear, as these chunks in order. They may have any size
// but 0, and each must be durable in Replication stores. If the file's folder has
// been moved or removed, the error matches [fs.ErrNotExist]. After any error, Abandon.
func (d *Draft) Commit(ctx context.Context, chunks []Written) (Entry, error) {
	l := d.lease
	entry, _, err := mutate[Entry](ctx, l.client, "write", l.path, callCommit, commitRequest{l.id, chunks})
	if err == nil {
		l.drop()
	}
	return entry, err
}

// Abandon frees the name, and has the chunks deleted. If it fails, the lease's
// end does that. After a Commit that took effect it does nothing.
func (d *Draft) Abandon(ctx context.Context) error { return d.lease.release(ctx, "discard") }

// LockOptions say how a lock is taken.
type LockOptions struct {
	// Shared locks of a path exclude only exclusive ones.
	Shared bool
	// Wait has Lock wait its turn, in order of arrival, rather than fail with [ErrLocked].
	Wait bool
	// Owner is shown to those who are refused, as in "ann@desk, process 412".
	Owner string
}

// Lock is an advisory lock that is held.
type Lock struct{ lease *lease }

// Lock locks a path, which need not exist. It bears only on other locks of that very path.
func (c *Client) Lock(ctx context.Context, path string, options LockOptions) (*Lock, error) {
	sent := time.Now()
	reply, id, err := mutate[locked](ctx, c, "lock", path, callLock, lockRequest{path, options})
	if err != nil {
		if ctx.Err() != nil {
			_ = c.part(id) // it may have been taken all the same
		}
		return nil, err
	}
	l := c.keep(id, path, reply.Period)
	// Each answer renews the lease, so one that came quickly shows how much of it is left.
	for held := reply.Held; !held || l.trusted(sent) < l.period/2; {
		sent = time.Now()
		if held, err = ask[bool](ctx, c, "lock", path, callAwait, id); err != nil {
			if l.drop() && !errors.Is(err, ErrUnreachable) {
				_ = c.part(id)
			}
			return nil, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l.doubt = time.AfterFunc(l.trusted(sent), l.lose)
	return &Lock{l}, nil
}

// Lost is closed when the lock is revoked, or has gone so long without renewal
// that it soon could be. What it guards must then stop.
func (l *Lock) Lost() <-chan struct{} { return l.lease.lost }

// Unlock releases the lock. If it was lost meanwhile, the error matches [ErrFenced].
func (l *Lock) Unlock(ctx context.Context) error {
	err := l.lease.release(ctx, "unlock")
	select {
	case <-l.Lost():
		return &fs.PathError{Op: "lock", Path: l.lease.path, Err: ErrFenced}
	default:
		return err
	}
}
