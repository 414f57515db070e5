// Package repair knows where replicas are, chooses where new ones go, and keeps
// each chunk at its replication. Package plan takes every decision. The [Warden]
// tells it what the namespace and the stores say, and carries out its actions.
package repair

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"gomr/dfs/chunk"
	"gomr/dfs/repair/plan"
	"gomr/dfs/replica"
)

// The planner's vocabulary.
type (
	// Chunk is a chunk that some file has.
	Chunk = plan.Chunk
	// Member is a store that belongs to the cluster.
	Member = plan.Member
	// Request asks where to write a chunk.
	Request = plan.Request
	// Health counts a chunk's copies.
	Health = plan.Health
	// Totals counts chunks.
	Totals = plan.Totals
	// Store describes a member.
	Store = plan.Store
	// TooFewError says that too few hosts can take a chunk.
	TooFewError = plan.TooFewError
	// DrainTooFewError says that a drain would leave too few hosts.
	DrainTooFewError = plan.DrainTooFewError
)

const defaultGrace, defaultLinger = 10 * time.Minute, 10 * time.Minute

var errClosed = errors.New("the cluster's head is stopping")

// Config is a warden's settings. Zero means the default.
type Config struct {
	// Members is what the ledger last saved.
	Members []Member
	// Grace is how long a store may be away before its chunks are copied again: 10 minutes.
	Grace time.Duration
	// Linger is how long a fenced writer may still finish a replica, so the least that a tombstone lasts: 10 minutes.
	Linger time.Duration
	// Log is told of each loss and failure, in a sentence. It must not call the warden.
	Log func(format string, args ...any)
}

// Ledger is what a warden needs to be durable. It is never called from within
// Want, Doom, Choose or a query, and may itself call those.
type Ledger interface {
	// SaveMembers replaces the list of members.
	SaveMembers(members []Member) error
	// DropTombstones forgets doomed chunks that no member can hold any more.
	DropTombstones(ids []chunk.ID) error
}

// Warden is safe for concurrent use. Only Join, Forget, Ready, the drains and Close wait for anything.
type Warden struct {
	ledger Ledger
	log    func(format string, args ...any)
	life   context.Context
	end    context.CancelCauseFunc
	work   sync.WaitGroup
	ready  chan struct{}

	saving sync.Mutex // is taken before mu
	saved  []Member

	mu          sync.Mutex
	planner     *plan.Planner
	timer       *time.Timer
	wake        time.Time // for which timer is set
	isReady     bool
	keepsAll    bool
	guests      map[chunk.Holder]*guest
	sessions    map[plan.Session]*session
	lastSession plan.Session
	copies      map[plan.Call]context.CancelFunc
	drains      map[string]*drain
}

// NewWarden returns a warden that knows no chunk. Tell it of all that are wanted before the first Join.
func NewWarden(config Config, ledger Ledger) *Warden {
	w := &Warden{
		ledger: ledger, log: config.Log, ready: make(chan struct{}), saved: config.Members,
		planner: plan.New(plan.Config{
			Members: config.Members,
			Grace:   cmp.Or(config.Grace, defaultGrace),
			Linger:  cmp.Or(config.Linger, defaultLinger),
		}, time.Now()),
		guests: map[chunk.Holder]*guest{}, sessions: map[plan.Session]*session{},
		copies: map[plan.Call]context.CancelFunc{}, drains: map[string]*drain{},
	}
	if w.log == nil {
		w.log = func(string, ...any) {}
	}
	w.life, w.end = context.WithCancelCause(context.Background())
	w.timer = time.AfterFunc(time.Hour, w.tick)
	w.tick()
	return w
}

// Want says that files have these chunks, or that their replication has changed.
func (w *Warden) Want(chunks ...Chunk) { w.tell(plan.Wanted{Chunks: chunks}) }

// Doom says that these chunks have durable tombstones. That is final. To say it again has every store look for them again.
func (w *Warden) Doom(ids ...chunk.ID) { w.tell(plan.Doomed{IDs: ids}) }

// Suspect says that a reader could not read a replica. The store is asked to verify it.
func (w *Warden) Suspect(id chunk.ID, store replica.StoreID) {
	w.tell(plan.Suspected{ID: id, Store: store})
}

// SetGrace changes [Config.Grace].
func (w *Warden) SetGrace(grace time.Duration) {
	w.tell(plan.SetGrace{Grace: cmp.Or(grace, defaultGrace)})
}

// PauseDeletion stops all deletion, or lets it go on. Meanwhile tombstones stay, and copying goes on.
func (w *Warden) PauseDeletion(paused bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.step(plan.PauseDeletion{Paused: paused || w.keepsAll})
}

// DeleteNothing pauses deletion for good.
func (w *Warden) DeleteNothing() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keepsAll = true
	w.step(plan.PauseDeletion{Paused: true})
}

// Choose returns places on distinct hosts for a new chunk, or a [*TooFewError].
func (w *Warden) Choose(request Request) ([]replica.Place, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.planner.Choose(request)
}

// Keeps reports whether a replica that a store has just taken will last: it will
// not if its host has been drained or forgotten. A drain that ends after a true
// answer has waited for the chunks that were wanted before it.
func (w *Warden) Keeps(store replica.StoreID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.planner.Keeps(store)
}

// Locate returns the live places of a chunk, the best first. Rotten copies come
// only if there is no other, as parts of them can still be read.
func (w *Warden) Locate(id chunk.ID) []replica.Place {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.planner.Locate(id)
}

// Health counts a chunk's copies.
func (w *Warden) Health(id chunk.ID) Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.planner.Health(id)
}

// Totals counts all chunks, in constant time.
func (w *Warden) Totals() Totals {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.planner.Totals()
}

// Stores describes the members, in order of host.
func (w *Warden) Stores() []Store {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.planner.Stores()
}

// Sole counts the chunks that a host's stores, former ones too, hold or may hold, and
// that have no good copy on any other live store. The store but, unless "", is one of the others.
func (w *Warden) Sole(host string, but replica.StoreID) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.planner.Sole(host, but)
}

// Ready waits until the members' inventories are in, or the missing ones have had some seconds to join since the start.
// Until then a chunk may have copies that Locate and Health do not know, and Choose too few hosts.
func (w *Warden) Ready(ctx context.Context) error {
	select {
	case <-w.ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-w.life.Done():
		return errClosed
	}
}

// Close ends all calls to stores and to the ledger, and waits for them.
func (w *Warden) Close() {
	w.mu.Lock()
	w.end(errClosed)
	w.timer.Stop()
	w.mu.Unlock()
	w.work.Wait()
}
