// Package cluster is a standing cluster's head, and the way to it.
package cluster

import (
	"context"
	"errors"
	"time"

	"gomr/conf"
	"gomr/dfs/chunk"
	"gomr/dfs/client"
	"gomr/internal/rpc"
)

// Conn is a client's way to a cluster. It outlasts restarts of the head, and is safe for concurrent use.
type Conn struct{ name string }

// Dial connects to the cluster that the settings name; if they name none, to the one called
// default, or else to the only one under their Home. A head that is down fails it at once.
// One that goes later is awaited for patience. ctx bounds only the dialling.
func Dial(ctx context.Context, settings conf.Settings, patience time.Duration) (*Conn, error) {
	return nil, errors.ErrUnsupported
}

// Name returns the cluster's name.
func (c *Conn) Name() string { return c.name }

// Head returns the client of the current link, for which it may have to wait. It is a namespace.Head.
func (c *Conn) Head(ctx context.Context) (*rpc.Client, error) { return nil, errors.ErrUnsupported }

// Reach returns the client of an agent's data. It is not the caller's to close.
func (c *Conn) Reach(agent chunk.Holder) *rpc.Client { return nil }

// Files returns the cluster's file system, which Close closes.
func (c *Conn) Files() *client.FileSystem { return nil }

// Close gives up the file system's lease, and ends all calls.
func (c *Conn) Close() error { return nil }
