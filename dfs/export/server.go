package export

import (
	"context"
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"sync"

	"gomr/dfs"
	"gomr/internal/rpc"
)

// Server serves shares by name. It is safe for concurrent use.
type Server struct {
	mu     sync.Mutex
	shares map[string]*Share
}

// NewServer returns a server with no shares.
func NewServer() *Server { return &Server{shares: map[string]*Share{}} }

// Share starts a share of files, which shows nothing until it is allowed to.
func (s *Server) Share(name string, files dfs.FileSystem) *Share {
	share := &Share{server: s, name: name, files: files, readable: map[string]bool{}, grants: map[string]*grant{}, tokens: map[string]string{}}
	share.life, share.end = context.WithCancel(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shares[name] = share
	return share
}

func (s *Server) forget(share *Share) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shares[share.name] == share {
		delete(s.shares, share.name)
	}
}

// Register adds the server's calls to on. It may be given any number of servers.
func (s *Server) Register(on *rpc.Server) {
	handle(s, on, callStat, "stat", toRead, (*call).stat)
	handle(s, on, callVacant, "create", toWrite, (*call).vacant)
	handle(s, on, callMkdir, "mkdir", toWrite, (*call).mkdirAll)
	handle(s, on, callRemove, "remove", toWrite, (*call).removeAll)
	handle(s, on, callOffer, "create", toWrite, (*call).offer)
	rpc.Handle(on, callAnswer, func(ctx context.Context, a answer) (same bool, err error) {
		err = s.serve(ctx, a.Target, "create", toWrite, func(c *call) error {
			return c.do(func() error { same = c.checkAnswer(a.Suffix); return nil })
		})
		return same, err
	})
	rpc.HandleDownload(on, callRead, func(ctx context.Context, r reading, w io.Writer) error {
		return s.serve(ctx, r.Target, "open", toRead, func(c *call) error { return c.read(r, w) })
	})
	rpc.HandleUpload(on, callWrite, func(ctx context.Context, t target, r io.Reader) (nothing, error) {
		return nothing{}, s.serve(ctx, t, "create", toWrite, func(c *call) error { return c.write(r) })
	})
}

// handle registers a call whose work never waits for its client.
func handle[Reply any](s *Server, on *rpc.Server, name, op string, need access, work func(*call) (Reply, error)) {
	rpc.Handle(on, name, func(ctx context.Context, t target) (reply Reply, err error) {
		err = s.serve(ctx, t, op, need, func(c *call) error {
			return c.do(func() (err error) { reply, err = work(c); return err })
		})
		return reply, err
	})
}

func (s *Server) serve(ctx context.Context, t target, op string, need access, work func(*call) error) error {
	s.mu.Lock()
	share := s.shares[t.Share]
	s.mu.Unlock()
	var c *call
	err := errEnded
	if share != nil {
		c, err = share.begin(ctx, t.Path, need)
	}
	if err != nil {
		return encodeError(&fs.PathError{Op: op, Path: t.Path, Err: err})
	}
	defer c.end()
	defer c.unwatch()
	if err = work(c); c.grant != nil {
		err = about(c.path, err)
	}
	return encodeError(err)
}

// folder opens the grant's folder, for the rest of the call.
func (c *call) folder(makeStaging bool) (folder, error) {
	if makeStaging {
		if err := os.MkdirAll(c.grant.staging, 0o777); err != nil {
			return folder{}, err
		}
	}
	staging, err := os.OpenRoot(c.grant.staging)
	if err != nil {
		return folder{}, err
	}
	c.atEnd(func() { _ = staging.Close() })
	return folder{staging, c.grant.dir}, nil
}

func (c *call) stat() (dfs.Info, error) {
	if c.grant == nil {
		return c.share.files.Stat(c.ctx, c.path)
	}
	f, err := c.folder(false)
	if err != nil {
		return dfs.Info{}, err
	}
	return f.stat(c.path)
}

// open looks before it opens, as a FIFO would wait for a writer.
func (c *call) open() (dfs.File, error) {
	info, err := c.stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode.IsRegular() {
		return nil, notRegular(c.path, info.Mode)
	}
	if c.grant == nil {
		return c.share.files.Open(c.ctx, c.path)
	}
	f, err := c.folder(false)
	if err != nil {
		return nil, err
	}
	return f.open(c.path)
}

func (c *call) read(r reading, w io.Writer) error {
	var file dfs.File
	var h header
	err := c.do(func() (err error) {
		if file, err = c.open(); err != nil {
			return err
		}
		c.atEnd(func() { _ = file.Close() })
		info, err := file.Stat()
		h = header{Size: info.Size, Seconds: info.ModTime.Unix(), Nanoseconds: int64(info.ModTime.Nanosecond()), Mode: info.Mode}
		if id := identify(file); id != nil {
			h.Inode, h.Same = id.Inode, r.Unless != nil && *r.Unless == *id
		}
		return err
	})
	if err != nil {
		return err
	}
	if r.Offset < 0 || r.Length < 0 {
		return &fs.PathError{Op: "read", Path: c.path, Err: fs.ErrInvalid}
	}
	if err := binary.Write(w, binary.LittleEndian, h); err != nil || h.Same || r.Whole && h.Size >= r.Length {
		return err
	}
	_, err = io.Copy(w, io.NewSectionReader(callReader{c, file}, r.Offset, r.Length))
	return err
}

type callReader struct {
	call *call
	file dfs.File
}

func (r callReader) ReadAt(p []byte, offset int64) (n int, err error) {
	err = r.call.do(func() error { n, err = r.file.ReadAt(p, offset); return err })
	return n, err
}
