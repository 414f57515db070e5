// Package client shows a cluster's files as a [dfs.FileSystem]. Names come from
// the head; bytes go straight to and from the stores.
//
// Paths are absolute and bare, as /a/b. Errors are each an [*io/fs.PathError], and
// keep only the words of what went wrong at a store: none can be taken for a
// failure of the caller's own disk or scratch.
package client

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"gomr/dfs"
	"gomr/dfs/chunk"
	"gomr/dfs/namespace"
	"gomr/dfs/replica"
	"gomr/internal/rpc"
)

// ErrUnavailable is matched by the error of a read for which no replica would
// do, and of a write whose stores failed it. Another try may fare better.
var ErrUnavailable = errors.New("the hosts that hold it are not available")

type unavailable string

func (e unavailable) Error() string { return string(e) }
func (unavailable) Unwrap() error   { return ErrUnavailable }

// Own is the store of the agent that a client runs in.
type Own struct {
	Agent chunk.Holder
	Host  string
	Store *replica.Store
}

// FileSystem is a cluster's [dfs.FileSystem].
type FileSystem struct {
	*shared
	replication int // of new files; 0 for the cluster's
}

type shared struct {
	names  *namespace.Client
	reach  func(chunk.Holder) *rpc.Client
	own    Own
	limits limits
	life   context.Context
	end    context.CancelFunc

	mu      sync.Mutex
	shunned map[chunk.Holder]time.Time // when an agent last failed to answer
}

// limits bound a client's waits.
type limits struct {
	// patience is for hosts that are being relaunched.
	patience time.Duration
	// readSilence is for a replica's next bytes, and doubles each time that it runs out.
	readSilence time.Duration
	// writeSilence is for a store to take a block or to sync. It is long, as a store that is given up costs a copy.
	writeSilence time.Duration
}

// New returns a client. It makes no call yet. own may be nil; if not, its store
// is preferred, and used without the network.
func New(head namespace.Head, reach func(agent chunk.Holder) *rpc.Client, own *Own) *FileSystem {
	s := &shared{
		names: namespace.NewClient(head), reach: reach, shunned: map[chunk.Holder]time.Time{},
		limits: limits{patience: 15 * time.Second, readSilence: 2 * time.Second, writeSilence: 2 * time.Minute},
	}
	if own != nil {
		s.own = *own
	}
	s.life, s.end = context.WithCancel(context.Background())
	return &FileSystem{shared: s}
}

// Names returns the client of the namespace, for what [dfs.FileSystem] has no method for.
func (f *FileSystem) Names() *namespace.Client { return f.names }

// WithReplication returns a view whose new files have n copies, or with 0 the cluster's number. It lasts as long as f.
func (f *FileSystem) WithReplication(n int) dfs.FileSystem { return &FileSystem{f.shared, n} }

// Close gives up all unfinished files and all locks at once.
func (f *FileSystem) Close() error {
	f.end()
	return f.names.Close()
}

// Stat implements [dfs.FileSystem].
func (f *FileSystem) Stat(ctx context.Context, path string) (dfs.Info, error) {
	entry, err := f.names.Stat(ctx, path)
	if err != nil {
		return dfs.Info{}, err
	}
	return entry.Info(), nil
}

// List implements [dfs.FileSystem].
func (f *FileSystem) List(ctx context.Context, dir string) ([]dfs.Info, error) {
	entries, err := f.names.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	infos := make([]dfs.Info, len(entries))
	for i, entry := range entries {
		infos[i] = entry.Info()
	}
	return infos, nil
}

// MkdirAll implements [dfs.FileSystem].
func (f *FileSystem) MkdirAll(ctx context.Context, dir string) error { return f.names.Mkdir(ctx, dir) }

// Rename implements [dfs.FileSystem].
func (f *FileSystem) Rename(ctx context.Context, from, to string) error {
	return f.names.Rename(ctx, from, to)
}

// Exchange implements [dfs.FileSystem].
func (f *FileSystem) Exchange(ctx context.Context, a, b string) error {
	return f.names.Exchange(ctx, a, b)
}

// RemoveAll implements [dfs.FileSystem]. It does not use the trash.
func (f *FileSystem) RemoveAll(ctx context.Context, path string) error {
	return f.names.Remove(ctx, path)
}

// SyncDir only checks that the folder is there, as every change is durable when it returns.
func (f *FileSystem) SyncDir(ctx context.Context, dir string) error {
	_, err := f.names.Stat(ctx, dir)
	return err
}

// Hosts implements [dfs.FileSystem].
func (f *FileSystem) Hosts(ctx context.Context, path string, offset, length int64) ([]dfs.Span, error) {
	layout, err := f.names.Locate(ctx, path, offset, length)
	if err != nil {
		return nil, err
	}
	var spans []dfs.Span
	for _, c := range layout.Chunks {
		span := dfs.Span{Offset: c.Offset, Length: c.Size}
		for _, place := range c.Places {
			span.Hosts = append(span.Hosts, place.Host)
		}
		spans = append(spans, span)
	}
	return spans, nil
}

// store is what a [replica.Client] does for a file's bytes.
type store interface {
	Put(ctx context.Context, id chunk.ID, data []byte) error
	Create(ctx context.Context, id chunk.ID) (replica.Writer, error)
	Read(ctx context.Context, id chunk.ID, offset, length int64) (io.ReadCloser, error)
	Pull(ctx context.Context, id chunk.ID, from []replica.Place) error
}

func (s *shared) isOwn(place replica.Place) bool {
	return s.own.Store != nil && place.Agent == s.own.Agent
}

func (s *shared) store(place replica.Place) store {
	if s.isOwn(place) {
		return ownStore{s.own.Store, s.reach}
	}
	return replica.NewClient(s.reach(place.Agent))
}

type ownStore struct {
	*replica.Store
	reach func(chunk.Holder) *rpc.Client
}

func (o ownStore) Pull(ctx context.Context, id chunk.ID, from []replica.Place) error {
	return o.Store.Pull(ctx, id, from, o.reach)
}
