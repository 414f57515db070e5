// Package export serves some of one machine's files to others.
package export

import (
	"context"
	"errors"

	"gomr/dfs"
	"gomr/internal/rpc"
)

// Server serves shares.
type Server struct{}

// NewServer returns a server with no shares.
func NewServer() *Server { return &Server{} }

// Register adds the server's calls to on.
func (s *Server) Register(on *rpc.Server) {}

// Share is a view of a file system.
type Share struct{}

// Share starts a share that shows nothing.
func (s *Server) Share(name string, files dfs.FileSystem) *Share { return &Share{} }

// AllowRead shows exactly these files.
func (s *Share) AllowRead(paths ...string) {}

// AllowChunks shows every chunk.
func (s *Share) AllowChunks() {}

// AllowWrite lets clients write under dir.
func (s *Share) AllowWrite(staging, dir string) (revoke func()) { return func() {} }

// Close ends calls in progress, and waits for them.
func (s *Share) Close() {}

// Client is a share as a file system.
type Client struct{ dfs.FileSystem }

// NewClient returns a share's client.
func NewClient(c *rpc.Client, share string) *Client { return &Client{} }

// NewSharedClient is as NewClient, but opens what is proved the same itself.
func NewSharedClient(c *rpc.Client, share string) *Client { return &Client{} }

// Sees says whether this host's path is that very file.
func (c *Client) Sees(ctx context.Context, path string) (bool, error) {
	return false, errors.ErrUnsupported
}
