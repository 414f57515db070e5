package export

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"gomr/dfs"
	"gomr/dfs/chunk"
)

var (
	errNotShared = fmt.Errorf("it is not among the files that the job shares: %w", fs.ErrPermission)
	errEnded     = fmt.Errorf("its job or attempt has ended: %w", fs.ErrPermission)
)

// Share is one job's view of a file system. It is safe for concurrent use.
type Share struct {
	server *Server
	name   string
	files  dfs.FileSystem

	life  context.Context
	end   context.CancelFunc
	calls sync.WaitGroup

	mu       sync.Mutex
	readable map[string]bool
	chunks   bool
	grants   map[string]*grant // by dir
	tokens   map[string]string // by staging
}

// grant is the right to use one attempt's folder.
type grant struct {
	staging, dir string
	life         context.Context
	// naming makes one step of seeing that a name is free and taking it.
	naming sync.Mutex
}

// AllowRead shows exactly these files, or what they link to.
func (s *Share) AllowRead(paths ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range paths {
		s.readable[name] = true
	}
}

// AllowChunks shows every path that names a chunk. The share's files must be as from [chunk.Mount].
func (s *Share) AllowChunks() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chunks = true
}

// AllowWrite lets clients make, read and remove what lies in dir, an attempt's
// folder in the job's staging. Both are on this machine's own disks, and neither
// need exist. After revoke, which does not block, no call succeeds there.
func (s *Share) AllowWrite(staging, dir string) (revoke func()) {
	life, end := context.WithCancel(s.life)
	g := &grant{staging: path.Clean(staging), dir: path.Clean(dir), life: life}
	s.mu.Lock()
	defer s.mu.Unlock()
	if strings.HasPrefix(g.dir, g.staging+"/") {
		s.grants[g.dir] = g
	}
	return func() {
		end()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.grants[g.dir] == g {
			delete(s.grants, g.dir)
		}
	}
}

// Close ends the calls in progress. Once it returns, none has a file open or
// will touch one, even if its client has stalled.
func (s *Share) Close() {
	s.server.forget(s)
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.calls.Wait()
}

// enclosing returns the entry for name or for the nearest folder that it lies
// in. A name that is not clean lies in none.
func enclosing[T any](folders map[string]T, name string) (found T, ok bool) {
	if !path.IsAbs(name) || path.Clean(name) != name {
		return found, false
	}
	for ; !ok && name != "/"; name = path.Dir(name) {
		found, ok = folders[name]
	}
	return found, ok
}

type access bool

const (
	toRead  access = false
	toWrite access = true
)

// begin starts a call about a path, if that is allowed.
func (s *Share) begin(ctx context.Context, name string, need access) (*call, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &call{share: s, path: name, scope: s.life}
	_, isChunk := chunk.IDOf(name)
	if need == toWrite || !s.readable[name] && (!isChunk || !s.chunks) {
		var ok bool
		if c.grant, ok = enclosing(s.grants, name); !ok {
			return nil, errNotShared
		}
		c.scope = c.grant.life
	}
	if c.scope.Err() != nil {
		return nil, errEnded
	}
	s.calls.Add(1)
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.unwatch = context.AfterFunc(c.scope, c.end)
	return c, nil
}

// call is a request that has been allowed. It touches files only within do, so
// that it can be ended while its handler waits for the client.
type call struct {
	share *Share
	path  string
	grant *grant // nil if the path is one of the share's files

	scope   context.Context // ends with the right to make the call
	unwatch func() bool
	ctx     context.Context
	cancel  context.CancelFunc

	mu       sync.Mutex
	ended    bool
	cleanups []func()
}

func (c *call) do(work func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.scope.Err() != nil {
		return c.refusal()
	}
	return work()
}

func (c *call) refusal() error { return &fs.PathError{Op: "use", Path: c.path, Err: errEnded} }

// atEnd is for within do.
func (c *call) atEnd(cleanup func()) { c.cleanups = append(c.cleanups, cleanup) }

func (c *call) end() {
	c.cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return
	}
	c.ended = true
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
	c.share.calls.Done()
}
