package export

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"gomr/dfs"
	"gomr/dfs/chunk"
	"gomr/dfs/dfstest"
	"gomr/dfs/local"
	"gomr/internal/rpc"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// served is a share of a temporary folder, on a link.
type served struct {
	*testing.T
	*Share
	link               *rpc.Link
	home, staging, dir string
	files              *watched
}

// watched counts what a server does, and can show another folder under home's name.
type watched struct {
	dfs.FileSystem
	opens      atomic.Int64
	home, real string
}

func (w *watched) place(name string) string {
	if rest, err := filepath.Rel(w.home, name); err == nil && w.real != "" {
		return filepath.Join(w.real, rest)
	}
	return name
}

func (w *watched) Stat(ctx context.Context, name string) (dfs.Info, error) {
	return w.FileSystem.Stat(ctx, w.place(name))
}

func (w *watched) Open(ctx context.Context, name string) (dfs.File, error) {
	w.opens.Add(1)
	return w.FileSystem.Open(ctx, w.place(name))
}

func serve(t *testing.T, files dfs.FileSystem) *served {
	t.Helper()
	home := t.TempDir()
	s := &served{T: t, home: home, staging: home + "/.gomr-1", dir: home + "/.gomr-1/map-0", files: &watched{FileSystem: files, home: home}}
	server, calls := NewServer(), &rpc.Server{}
	server.Register(calls)
	s.Share = server.Share("job", s.files)
	near, far := net.Pipe()
	serving := must(rpc.NewLink(near, rpc.Near, true))
	s.link = must(rpc.NewLink(far, rpc.Far, true))
	var done sync.WaitGroup
	done.Go(func() { _ = calls.Serve(context.WithoutCancel(t.Context()), serving) })
	t.Cleanup(func() {
		s.Close()
		_, _ = s.link.Close(), serving.Close()
		done.Wait()
	})
	return s
}

func (s *served) client() *Client { return NewClient(s.link.Client(), "job") }

func (s *served) shared() *Client {
	c := NewSharedClient(s.link.Client(), "job")
	s.Cleanup(c.Close)
	return c
}

// input makes a file that may be read, of bytes that do not shrink.
func (s *served) input(name string, size int) (path string, content []byte) {
	path, content = filepath.Join(s.home, name), noise(size)
	check(s.T, os.WriteFile(path, content, 0o600))
	s.AllowRead(path)
	return path, content
}

func noise(size int) []byte {
	content := make([]byte, size)
	must(rand.NewChaCha8([32]byte{byte(size)}).Read(content))
	return content
}

func (s *served) open(files dfs.FileSystem, path string) dfs.File {
	s.Helper()
	f, err := files.Open(s.Context(), path)
	check(s.T, err)
	s.Cleanup(func() { _ = f.Close() })
	return f
}

func write(ctx context.Context, files dfs.FileSystem, path string, content []byte) error {
	w, err := files.Create(ctx, path)
	if err != nil {
		return err
	}
	defer w.Discard()
	if _, err := w.Write(content); err != nil {
		return err
	}
	return w.Commit()
}

// filesUnder lists all but folders.
func filesUnder(dir string) (names []string) {
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// completed does on the server's own disk what a client does not offer.
type completed struct {
	*Client
	own local.FileSystem
}

func (c completed) List(ctx context.Context, dir string) ([]dfs.Info, error) {
	return c.own.List(ctx, dir)
}
func (c completed) Rename(ctx context.Context, a, b string) error { return c.own.Rename(ctx, a, b) }
func (c completed) SyncDir(ctx context.Context, dir string) error { return c.own.SyncDir(ctx, dir) }

func eachClient(t *testing.T, test func(t *testing.T, clientOf func(*served) *Client)) {
	t.Run("link", func(t *testing.T) { test(t, (*served).client) })
	t.Run("shared", func(t *testing.T) { test(t, (*served).shared) })
}

func TestContract(t *testing.T) {
	eachClient(t, func(t *testing.T, clientOf func(*served) *Client) {
		dfstest.Run(t, func(t *testing.T) (dfs.FileSystem, string) {
			s := serve(t, local.FileSystem{})
			s.AllowWrite(s.staging, s.dir)
			return completed{Client: clientOf(s)}, s.dir
		})
	})
}

func TestOnlyWhatIsAllowedCanBeRead(t *testing.T) {
	eachClient(t, func(t *testing.T, clientOf func(*served) *Client) {
		store := must(chunk.OpenStore(t.TempDir(), 0))
		id := must(must(store.Create()).Commit())
		s := serve(t, chunk.Mount(local.FileSystem{}, store))
		input, _ := s.input("input", 10)
		other := s.home + "/other"
		check(t, os.WriteFile(other, []byte("private"), 0o600))
		s.AllowWrite(s.staging, s.dir)
		c := clientOf(s)
		for _, path := range []string{other, s.home, input + "/../other", s.home + "//input", "input", "", s.dir + "/../../other", s.staging, id.Path()} {
			_, statErr := c.Stat(t.Context(), path)
			if _, err := c.Open(t.Context(), path); !errors.Is(err, fs.ErrPermission) || !errors.Is(statErr, fs.ErrPermission) {
				t.Errorf("%q: Open gave %v, and Stat %v", path, err, statErr)
			}
		}
		if _, err := NewClient(s.link.Client(), "another job").Open(t.Context(), input); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("another share: %v", err)
		}
		s.AllowChunks()
		s.open(c, id.Path())
		if _, err := c.Open(t.Context(), chunk.ID("../"+filepath.Base(s.home)+"/other").Path()); err == nil {
			t.Error("a chunk's id led out of the store")
		}
	})
}

func TestOnlyAnAllowedFolderCanBeWritten(t *testing.T) {
	eachClient(t, func(t *testing.T, clientOf func(*served) *Client) {
		s := serve(t, local.FileSystem{})
		input, _ := s.input("input", 10)
		tree, linked := s.staging+"/tree", s.staging+"/map-1"
		check(t, os.MkdirAll(s.dir, 0o700), os.Mkdir(tree, 0o700), os.WriteFile(tree+"/kept", nil, 0o600),
			os.Symlink(tree, s.dir+"/far"), os.Symlink("../tree", s.dir+"/near"), os.Symlink("tree", linked))
		s.AllowWrite(s.staging, s.dir)
		s.AllowWrite(s.staging, linked)
		c := clientOf(s)
		for _, dir := range []string{s.home, tree, s.dir + "0", s.dir + "/../tree", s.dir + "/far", s.dir + "/near", linked} {
			_, openErr := c.Open(t.Context(), dir+"/kept")
			for i, err := range []error{openErr, write(t.Context(), c, dir+"/new", nil), c.MkdirAll(t.Context(), dir+"/new"), c.RemoveAll(t.Context(), dir+"/kept")} {
				if err == nil {
					t.Errorf("call %d succeeded in %s", i, dir)
				}
			}
		}
		if err := c.RemoveAll(t.Context(), input); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("removing an input: %v", err)
		}
		check(t, c.RemoveAll(t.Context(), s.dir), c.RemoveAll(t.Context(), linked))
		if left := must(os.ReadDir(tree)); len(left) != 1 || left[0].Name() != "kept" {
			t.Errorf("the tree holds %v", left)
		}
	})
}

func TestAFIFOIsRefused(t *testing.T) {
	eachClient(t, func(t *testing.T, clientOf func(*served) *Client) {
		s := serve(t, local.FileSystem{})
		check(t, os.MkdirAll(s.dir, 0o700), syscall.Mkfifo(s.dir+"/fifo", 0o600), syscall.Mkfifo(s.home+"/fifo", 0o600))
		s.AllowRead(s.home + "/fifo")
		s.AllowWrite(s.staging, s.dir)
		for _, path := range []string{s.home + "/fifo", s.dir + "/fifo"} {
			if _, err := clientOf(s).Open(t.Context(), path); err == nil || err.Error() != "open "+path+": it is not a regular file" {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestErrorsKeepTheirCause(t *testing.T) {
	dir := t.TempDir()
	store := must(chunk.OpenStore(dir, 0))
	w := must(store.Create())
	must(w.Write(noise(4 * blockSize)))
	id := must(w.Commit())
	stored := must(os.ReadFile(filepath.Join(dir, string(id))))
	stored[3*blockSize] ^= 1
	check(t, os.WriteFile(filepath.Join(dir, string(id)), stored, 0o600))
	s := serve(t, chunk.Mount(local.FileSystem{}, store))
	s.AllowChunks()
	input, _ := s.input("input", 2*blockSize)
	s.AllowRead(input + "/beneath")

	_, err := s.client().Open(t.Context(), input+"/beneath")
	if file, ok := errors.AsType[*fs.PathError](err); !ok || file.Path != input+"/beneath" || !errors.Is(err, syscall.ENOTDIR) || !errors.As(err, new(*Error)) {
		t.Errorf("got %#v", err)
	}
	got, err := io.ReadAll(io.NewSectionReader(s.open(s.client(), id.Path()), 0, 4*blockSize))
	if unread, ok := errors.AsType[*chunk.UnreadError](err); !ok || unread.Copies[0].Chunk != id || !errors.Is(err, chunk.ErrCorrupt) || !bytes.HasPrefix(stored[:3*blockSize], got) {
		t.Errorf("a damaged chunk gave %d bytes and %v", len(got), err)
	}
	f := s.open(s.client(), input)
	check(t, s.link.Close())
	if _, err := f.ReadAt(make([]byte, 1), 0); !errors.Is(err, ErrUnreachable) || errors.Is(err, io.EOF) {
		t.Errorf("a closed link gave %v", err)
	}
}
