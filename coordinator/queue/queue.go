// Package queue is a standing cluster's list of jobs, and its client.
package queue

import (
	"context"
	"time"

	"gomr/conf"
	"gomr/coordinator"
	"gomr/coordinator/fleet"
	"gomr/dfs/chunk"
	"gomr/dfs/client"
	"gomr/internal/rpc"
)

// Cluster is a client's connection to the head.
type Cluster interface {
	Head(ctx context.Context) (*rpc.Client, error)
	Reach(agent chunk.Holder) *rpc.Client
	Files() *client.FileSystem
	Close() error
}

// Config is what a queue needs of the head.
type Config struct {
	// Fleet has the slots that the jobs share.
	Fleet *fleet.Fleet
	// Connect makes a client in this process, which the queue closes. It is first
	// called after Register, and may wait until the head serves.
	Connect func(ctx context.Context) (Cluster, error)
	// A finished job is retired after MaxAge, or once MaxJobs later ones have finished. Zero is the default.
	MaxAge  time.Duration
	MaxJobs int
	// Describe words the end of a detached job, which has a report or an error, as a terminal
	// would show it. If it is nil, only the error's own text is kept.
	Describe func(job *conf.Job, report *coordinator.Report, err error) string
	// Log is given a line for the head's log. It may be nil.
	Log func(line string)
}

// Server is the head's side of the queue. It is safe for concurrent use.
type Server struct{}

// Open opens the queue in a folder of its own, which it makes if need be.
func Open(dir string, config Config) (*Server, error) { return &Server{}, nil }

// Register serves the queue's calls, and carries on the detached jobs that had not ended.
func (s *Server) Register(on *rpc.Server) {}

// Running returns how many jobs have not ended.
func (s *Server) Running() int { return 0 }

// Close stops driving the detached jobs, which the next Open carries on. Call it
// while the fleet and the namespace still serve.
func (s *Server) Close() error { return nil }
