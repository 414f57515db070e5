package queue

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gomr/agent"
	"gomr/conf"
	"gomr/coordinator"
	"gomr/coordinator/fleet"
	"gomr/coordinator/record"
	"gomr/dfs"
	"gomr/dfs/local"
	"gomr/dfs/mount"
	"gomr/internal/proto"
	"gomr/internal/rpc"
)

const siteSlots = 8

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string, mode os.FileMode) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode)))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// folderFiles stands in for a cluster's file system.
type folderFiles struct {
	local.FileSystem
	root string
	// renamed, unless nil, hears of each name that a rename or an exchange has given.
	renamed func(to string)
}

func (f *folderFiles) Stat(ctx context.Context, path string) (dfs.Info, error) {
	return f.FileSystem.Stat(ctx, f.root+path)
}

func (f *folderFiles) List(ctx context.Context, dir string) ([]dfs.Info, error) {
	return f.FileSystem.List(ctx, f.root+dir)
}

func (f *folderFiles) Open(ctx context.Context, path string) (dfs.File, error) {
	return f.FileSystem.Open(ctx, f.root+path)
}

func (f *folderFiles) Create(ctx context.Context, path string) (dfs.Writer, error) {
	return f.FileSystem.Create(ctx, f.root+path)
}

func (f *folderFiles) MkdirAll(ctx context.Context, dir string) error {
	return f.FileSystem.MkdirAll(ctx, f.root+dir)
}

func (f *folderFiles) RemoveAll(ctx context.Context, path string) error {
	return f.FileSystem.RemoveAll(ctx, f.root+path)
}

func (f *folderFiles) SyncDir(ctx context.Context, dir string) error {
	return f.FileSystem.SyncDir(ctx, f.root+dir)
}

func (f *folderFiles) Rename(ctx context.Context, from, to string) error {
	return f.tell(to, f.FileSystem.Rename(ctx, f.root+from, f.root+to))
}

func (f *folderFiles) Exchange(ctx context.Context, a, b string) error {
	return f.tell(b, f.FileSystem.Exchange(ctx, f.root+a, f.root+b))
}

func (f *folderFiles) tell(to string, err error) error {
	if err == nil && f.renamed != nil {
		f.renamed(to)
	}
	return err
}

// site is a head that can stop and start. All that it stores is under root.
type site struct {
	t       *testing.T
	root    string
	files   *folderFiles
	server  *Server
	calls   *rpc.Server
	stopAll func()

	mu sync.Mutex
	up chan struct{} // closed while it serves
	// life ends the links of this start.
	life context.Context
}

func newSite(t *testing.T) *site { return siteAt(t, t.TempDir()) }

func siteAt(t *testing.T, root string) *site {
	s := &site{t: t, root: root, files: &folderFiles{root: filepath.Join(root, "files")}, up: make(chan struct{})}
	must(t, os.MkdirAll(s.files.root, 0o755))
	t.Cleanup(s.stop)
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.files.root, name) }

func (s *site) cluster(context.Context) (dfs.FileSystem, error) { return s.files, nil }

func (s *site) trash(ctx context.Context, path string) (string, error) {
	bare := strings.TrimPrefix(path, "gomr://")
	err := errors.Join(s.files.MkdirAll(ctx, "/.trash"), os.Rename(s.path(bare), s.path("/.trash"+bare)))
	return "gomr:///.trash" + bare, err
}

// serveOn serves calls at one end of a pipe until ctx ends, and returns the other end.
func serveOn(ctx context.Context, calls *rpc.Server) net.Conn {
	near, far := net.Pipe()
	go func() {
		if link, err := rpc.NewLink(far, rpc.Far, false); err == nil {
			_ = calls.Serve(ctx, link)
		}
	}()
	return near
}

func (s *site) start() *site {
	s.t.Helper()
	life, end := context.WithCancel(context.Background())
	var host rpc.Server
	rpc.Handle(&host, proto.CallHello, func(context.Context, proto.Hello) (proto.Resources, error) {
		return proto.Resources{Host: "a", Slots: siteSlots}, nil
	})
	standing, err := fleet.Here(life, serveOn(life, &host))
	must(s.t, err)
	server, err := Open(filepath.Join(s.root, "queue"), Config{
		Fleet: standing,
		Describe: func(_ *conf.Job, _ *coordinator.Report, err error) string {
			if err != nil {
				return "in words: " + err.Error()
			}
			return "all is well"
		},
	})
	must(s.t, err)
	var agents sync.WaitGroup
	attach := func(ctx context.Context) *fleet.Fleet {
		near, far := net.Pipe()
		settings := conf.Settings{Slots: 1, Scratch: filepath.Join(s.root, "host")}
		agents.Go(func() { _ = agent.Serve(ctx, far, settings, false, s.cluster) })
		here, err := fleet.Here(ctx, near)
		if err != nil {
			panic(err)
		}
		return here
	}
	server.connect = func(context.Context) (*access, error) {
		return &access{files: mount.New(local.FileSystem{}, s.cluster), trash: s.trash, attach: attach, close: func() error { return nil }}, nil
	}
	calls := new(rpc.Server)
	server.Register(calls)
	s.stopAll = func() {
		must(s.t, server.Close())
		end()
		standing.Close()
		agents.Wait()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.server, s.calls, s.life = server, calls, life
	close(s.up)
	return s
}

func (s *site) stop() {
	if s.stopAll == nil {
		return
	}
	s.mu.Lock()
	s.up = make(chan struct{})
	s.mu.Unlock()
	s.stopAll()
	s.stopAll = nil
}

// user is a command's connection to a site.
type user struct {
	Client
	stopped chan error

	mu   sync.Mutex
	link *rpc.Link
	// cutOff is held while it cannot reach the head.
	cutOff chan struct{}
}

func (s *site) user() *user {
	u := &user{stopped: make(chan error, 8), cutOff: make(chan struct{}, 1)}
	u.Stop = func(cause error) { u.stopped <- cause }
	u.Head = func(ctx context.Context) (_ *rpc.Client, err error) {
		select {
		case u.cutOff <- struct{}{}:
			<-u.cutOff
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		s.mu.Lock()
		up := s.up
		s.mu.Unlock()
		select {
		case <-up:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		s.mu.Lock()
		life, calls := s.life, s.calls
		s.mu.Unlock()
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.link == nil || u.link.Err() != nil {
			if u.link, err = rpc.NewLink(serveOn(life, calls), rpc.Near, false); err != nil {
				return nil, err
			}
		}
		return u.link.Client(), nil
	}
	return u
}

// vanish ends the user's link, and lets it make no other until it is back.
func (u *user) vanish() (back func()) {
	u.cutOff <- struct{}{}
	u.mu.Lock()
	defer u.mu.Unlock()
	_ = u.link.Close()
	return func() { <-u.cutOff }
}

func (s *site) find(number string) *record.Info {
	s.t.Helper()
	job, err := s.user().Find(s.t.Context(), number)
	must(s.t, err)
	return job
}

func (s *site) wait(number string) *record.Info {
	s.t.Helper()
	job, err := s.user().Wait(s.t.Context(), &record.Info{Number: number})
	must(s.t, err)
	return job
}

// logs returns the text of each of a job's logs.
func (s *site) logs(number string) map[string]string {
	s.t.Helper()
	u, job, texts := s.user(), &record.Info{Number: number}, map[string]string{}
	logs, err := u.Logs(s.t.Context(), job)
	must(s.t, err)
	for _, log := range logs {
		text, err := u.ReadLog(s.t.Context(), job, log)
		must(s.t, err)
		texts[log.Name] = string(text)
	}
	return texts
}
