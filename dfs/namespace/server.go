// Package namespace keeps a cluster's names, leases and locks.
package namespace

import (
	"context"
	"errors"
	"time"

	"gomr/dfs/repair"
	"gomr/dfs/replica"
	"gomr/internal/rpc"
)

const outcomeLife = time.Hour

// Config is a namespace's settings. Zero means the default.
type Config struct {
	// Identity is what the namespace must have, or is made with. With none, any will do, or a new one is made.
	Identity replica.Identity
	// Replication, 3, and ChunkSize, 64 MiB, are those of new files.
	Replication int
	ChunkSize   int64
	// TrashExpiry is how long the trash keeps things: 24 hours.
	TrashExpiry time.Duration
	// Grace is how long a store may be away before it is taken for lost: 10 minutes.
	Grace time.Duration
	// Lease is how long a silent client keeps its drafts and locks: 15 seconds.
	Lease time.Duration
	// Log is told of each failure in the background, in a sentence.
	Log func(format string, args ...any)
}

// Status sums up a namespace, at little cost.
type Status struct {
	// Files and Bytes count the trash too, and what has only just been removed.
	Files, Bytes int64
	// Sequence is that of the newest snapshot, which Copies live stores hold.
	Sequence uint64
	Copies   int
	// Awaited lists the hosts that must be heard from before anything is deleted or a snapshot is written.
	Awaited []string
	// Err matches [ErrOutOfDate] if everything is refused.
	Err error
}

// Recovered describes a namespace that was rebuilt.
type Recovered struct {
	Identity replica.Identity
	// Time is that of the newest snapshot that was used. Later changes are lost.
	Time         time.Time
	Files, Bytes int64
	// Problems has a sentence for each damaged copy that was passed over, and for newer changes that could not be used.
	Problems []string
}

// Server is an open namespace.
type Server struct{}

// Open opens the namespace in dir, which it makes if need be.
func Open(dir string, config Config) (*Server, error) { return nil, errors.ErrUnsupported }

// Register adds the namespace's calls to a server.
func (s *Server) Register(on *rpc.Server) {}

// Identity returns what the cluster's stores must have.
func (s *Server) Identity() replica.Identity { return replica.Identity{} }

// Warden returns the keeper of the namespace's replicas.
func (s *Server) Warden() *repair.Warden { return nil }

// Configure applies all of config but its Identity and Log.
func (s *Server) Configure(config Config) error { return nil }

// Status sums up the namespace. The warden's Totals count the chunks that lack copies.
func (s *Server) Status() Status { return Status{} }

// Admit checks a store, and has it join the warden.
func (s *Server) Admit(ctx context.Context, place replica.Place, client *replica.Client) error {
	return errors.ErrUnsupported
}

// Witness is for a host whose store refused to open, because it has the identity found.
// If that proves the namespace to be out of date, it returns the error that all calls now get.
func (s *Server) Witness(host string, found replica.Identity) error { return nil }

// Close brings the snapshots up to date, so call it while the agents are still linked.
func (s *Server) Close() error { return nil }

// Sound reports whether dir has a namespace that opens, and that none of these stores proves to be out of date.
func Sound(dir string, stores []replica.Info) bool { return false }

// Recover writes a new namespace in dir from the stores' newest snapshots. Any old one is set aside.
func Recover(ctx context.Context, dir string, stores []*replica.Client) (Recovered, error) {
	return Recovered{}, errors.ErrUnsupported
}
