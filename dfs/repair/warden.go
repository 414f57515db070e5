// Package repair knows where replicas are, chooses where new ones go, and keeps each chunk at its replication.
package repair

import (
	"context"
	"errors"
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
)

// Config is a warden's settings. Zero means the default.
type Config struct {
	// Members is what the ledger last saved.
	Members []Member
	// Grace is how long a store may be away before its chunks are copied again: 10 minutes.
	Grace time.Duration
	// Linger is how long a fenced writer may still finish a replica, so the least that a tombstone lasts: 10 minutes.
	Linger time.Duration
	// Log is told of each loss and failure, in a sentence.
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
type Warden struct{}

// NewWarden returns a warden that knows no chunk. Tell it of all, by Want and Doom, before the first Join.
func NewWarden(config Config, ledger Ledger) *Warden { return &Warden{} }

// Join makes a store a member, ready for writes, and starts to read its inventory.
func (w *Warden) Join(place replica.Place, client *replica.Client) error { return nil }

// Leave says that an agent is lost.
func (w *Warden) Leave(agent chunk.Holder) {}

// Forget ends the membership of a host's stores: their chunks are copied again
// at once, and no tombstone waits for them. Call it when a host is removed.
func (w *Warden) Forget(host string) error { return nil }

// Drain returns once every chunk of a host has enough copies elsewhere. progress
// is told how many chunks are left. The host takes no more until Undrain or
// Forget. If Drain fails, the host is in use as before.
func (w *Warden) Drain(ctx context.Context, host string, progress func(left int64)) error {
	return errors.ErrUnsupported
}

// DrainToFewer is as Drain, but where the other hosts are fewer than a chunk's replication, a copy on each is enough.
func (w *Warden) DrainToFewer(ctx context.Context, host string, progress func(left int64)) error {
	return errors.ErrUnsupported
}

// Undrain puts a host back in use.
func (w *Warden) Undrain(host string) {}

// Sole counts the chunks that a host holds, or may hold, and that have no good copy on another live host.
func (w *Warden) Sole(host string) int64 { return 0 }

// Want says that files have these chunks, or that their replication has changed.
func (w *Warden) Want(chunks ...Chunk) {}

// Doom says that these chunks have durable tombstones. That is final.
func (w *Warden) Doom(ids ...chunk.ID) {}

// Choose returns places on distinct hosts for a new chunk, or a [*TooFewError].
func (w *Warden) Choose(request Request) ([]replica.Place, error) { return nil, nil }

// Keeps reports whether a replica that a store has just taken will last: it will not if its host has been drained or forgotten.
func (w *Warden) Keeps(store replica.StoreID) bool { return true }

// Locate returns the live places of a chunk, the best first. Rotten copies come
// only if there is no other, as parts of them can still be read.
func (w *Warden) Locate(id chunk.ID) []replica.Place { return nil }

// Suspect says that a reader could not read a replica. The store is asked to verify it.
func (w *Warden) Suspect(id chunk.ID, store replica.StoreID) {}

// Health counts a chunk's copies.
func (w *Warden) Health(id chunk.ID) Health { return Health{} }

// Totals counts all chunks, in constant time.
func (w *Warden) Totals() Totals { return Totals{} }

// Stores describes the members, in order of host.
func (w *Warden) Stores() []Store { return nil }

// Ready waits until the members' inventories are in, or the missing ones have had some seconds to join since the start.
// Until then a chunk may have copies that Locate and Health do not know, and Choose too few hosts.
func (w *Warden) Ready(ctx context.Context) error { return nil }

// SetGrace changes [Config.Grace].
func (w *Warden) SetGrace(grace time.Duration) {}

// DeleteNothing stops all deletion, for good. Tombstones stay, and copying goes on.
func (w *Warden) DeleteNothing() {}

// Close ends all calls to stores and to the ledger, and waits for them.
func (w *Warden) Close() {}
