// Package replica keeps one host's durable replicas of chunks, and serves them.
package replica

import (
	"context"
	"errors"

	"gomr/dfs/chunk"
	"gomr/internal/rpc"
)

// Store is a host's replicas, over its data folders. It is safe for concurrent use.
type Store struct{}

// Open returns the store in dirs, which it makes if need be, for the cluster of
// that identity and name. It waits a bounded time for another process to let go
// of it. With who.Cluster "" it opens whatever store is there and makes none, so
// that its Info and snapshots can be read and Adopt can be called; if there is none, the error matches fs.ErrNotExist.
func Open(ctx context.Context, dirs []string, who Identity, name string) (*Store, error) {
	return nil, errors.ErrUnsupported
}

// Register adds the store's calls to a server. reach leads to the stores that it pulls from.
func (s *Store) Register(on *rpc.Server, reach func(agent chunk.Holder) *rpc.Client) {}

// Info describes the store.
func (s *Store) Info() Info { return Info{} }

// Close ends the scrub, and lets go of the folders.
func (s *Store) Close() error { return nil }
