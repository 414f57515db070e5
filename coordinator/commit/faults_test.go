package commit

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gomr/dfs"
	"gomr/dfs/local"
)

var errInjected = errors.New("injected fault")

// faulty is the local file system, but it lists its operations and fails some.
type faulty struct {
	local.FileSystem
	root  string
	fails func(number int, operation string) bool
	// noExchange makes it as NFS is.
	noExchange bool

	mutex      sync.Mutex
	operations []string
}

func (f *faulty) do(verb, path string, operation func() error) error {
	name, _ := filepath.Rel(f.root, path)
	f.mutex.Lock()
	fails := f.fails != nil && f.fails(len(f.operations), verb+" "+name)
	f.operations = append(f.operations, verb+" "+name)
	f.mutex.Unlock()
	if fails {
		return errInjected
	}
	return operation()
}

func (f *faulty) Stat(ctx context.Context, path string) (info dfs.Info, err error) {
	err = f.do("stat", path, func() error { info, err = f.FileSystem.Stat(ctx, path); return err })
	return info, err
}

func (f *faulty) Open(ctx context.Context, path string) (file dfs.File, err error) {
	err = f.do("open", path, func() error { file, err = f.FileSystem.Open(ctx, path); return err })
	return faultyFile{file, f, path}, err
}

func (f *faulty) Create(ctx context.Context, path string) (writer dfs.Writer, err error) {
	err = f.do("create", path, func() error { writer, err = f.FileSystem.Create(ctx, path); return err })
	return faultyWriter{writer, f, path}, err
}

func (f *faulty) MkdirAll(ctx context.Context, dir string) error {
	return f.do("mkdir", dir, func() error { return f.FileSystem.MkdirAll(ctx, dir) })
}

func (f *faulty) Rename(ctx context.Context, from, to string) error {
	if from == to {
		return f.FileSystem.Rename(ctx, from, to)
	}
	return f.do("rename", to, func() error { return f.FileSystem.Rename(ctx, from, to) })
}

func (f *faulty) Exchange(ctx context.Context, a, b string) error {
	if f.noExchange {
		return errors.ErrUnsupported
	}
	return f.do("exchange", b, func() error { return f.FileSystem.Exchange(ctx, a, b) })
}

func (f *faulty) SyncDir(ctx context.Context, dir string) error {
	return f.do("sync", dir, func() error { return f.FileSystem.SyncDir(ctx, dir) })
}

type faultyFile struct {
	dfs.File
	files *faulty
	path  string
}

func (f faultyFile) ReadAt(data []byte, offset int64) (n int, err error) {
	err = f.files.do("read", f.path, func() error { n, err = f.File.ReadAt(data, offset); return err })
	return n, err
}

type faultyWriter struct {
	dfs.Writer
	files *faulty
	path  string
}

func (w faultyWriter) Commit() error { return w.files.do("sync", w.path, w.Writer.Commit) }

func TestEachOperationFailsInTurn(t *testing.T) {
	for _, output := range []string{"out", "a/b/out"} {
		for failing := 0; ; failing++ {
			root := t.TempDir()
			files := &faulty{root: root, fails: func(number int, _ string) bool { return number == failing }}
			err := runJob(t, files, marked(root, output), nil, tree{"part-00000": "0", "d/same": "s"}, tree{"part-00001": "1", "d/same": "s"})
			if failing == len(files.operations) {
				must(t, err)
				wantTree(t, filepath.Join(root, output), tree{"_SUCCESS": "", "part-00000": "0", "part-00001": "1", "d/same": "s"})
				break
			}
			if !errors.Is(err, errInjected) {
				t.Fatalf("%s failed, and the result is %v", files.operations[failing], err)
			}
			want := tree{}
			if output != "out" && files.operations[failing] == "sync ." {
				want["a/b/"] = "" // others may have begun to use them
			}
			wantTree(t, root, want)
		}
	}
}

func TestAnOutputThatCannotBeWithdrawnIsReported(t *testing.T) {
	root := t.TempDir()
	files := &faulty{root: root, fails: func(_ int, operation string) bool {
		return operation == "sync ." || strings.HasSuffix(operation, "withdrawn")
	}}
	if err := runJob(t, files, marked(root, "out"), nil, tree{"part-00000": "0"}); !errors.Is(err, ErrNotDurable) {
		t.Errorf("got %v", err)
	}
	wantTree(t, root, tree{"out/_SUCCESS": "", "out/part-00000": "0"})
}

func TestAllIsSyncedOnceAndBeforeItAppears(t *testing.T) {
	root := t.TempDir()
	files := &faulty{root: root}
	must(t, runJob(t, files, marked(root, "a/out"), nil, tree{"part-00000": "0", "d/e/x": "x"}, tree{"part-00001": "1"}))
	got := files.operations[slices.IndexFunc(files.operations, func(operation string) bool { return strings.HasPrefix(operation, "sync") }):]
	slices.Sort(got[:len(got)-2])
	want := []string{
		"sync .gomr-job/tree/a",
		"sync .gomr-job/tree/a/out",
		"sync .gomr-job/tree/a/out/_SUCCESS",
		"sync .gomr-job/tree/a/out/d",
		"sync .gomr-job/tree/a/out/d/e",
		"rename a",
		"sync .",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("operations from the first sync on (-want +got):\n%s", diff)
	}
}
