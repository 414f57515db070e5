package mount

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"testing"

	"gomr/dfs"
	"gomr/dfs/dfstest"
	"gomr/dfs/local"
)

func TestContract(t *testing.T) {
	t.Run("plain", func(t *testing.T) {
		dfstest.Run(t, func(t *testing.T) (dfs.FileSystem, string) { return New(local.FileSystem{}, nil), t.TempDir() })
	})
	t.Run("cluster", func(t *testing.T) {
		dfstest.Run(t, func(t *testing.T) (dfs.FileSystem, string) {
			return New(nil, dfstest.Folder(t.TempDir()).Connect), "gomr:///"
		})
	})
}

func TestTheClusterIsReachedOnceAndOnNeed(t *testing.T) {
	calls, cluster := 0, dfstest.Folder(t.TempDir())
	files := New(local.FileSystem{}, func(context.Context) (dfs.FileSystem, error) {
		if calls++; calls == 1 {
			return nil, fmt.Errorf("no credentials: %w", &fs.PathError{Op: "open", Path: "/home/me/lab", Err: syscall.ENOENT})
		}
		return cluster, nil
	})
	if _, err := files.Stat(t.Context(), t.TempDir()); err != nil || calls != 0 {
		t.Fatalf("a plain path took %d calls: %v", calls, err)
	}
	_, err := files.Stat(t.Context(), "gomr:///")
	if failure, ok := errors.AsType[*Error](err); !ok || errors.Is(err, fs.ErrNotExist) || !failure.MayPass() {
		t.Errorf("a cluster that is not reached gives %#v", err)
	}
	var users sync.WaitGroup
	for range 8 {
		users.Go(func() {
			if _, err := files.Stat(t.Context(), "gomr:///"); err != nil {
				t.Error(err)
			}
		})
	}
	if users.Wait(); calls != 2 {
		t.Errorf("%d calls", calls)
	}
}

func TestErrors(t *testing.T) {
	ctx, plain := t.Context(), t.TempDir()
	files := New(local.FileSystem{}, dfstest.Folder(t.TempDir()).Connect)
	_, missing := files.Open(ctx, "gomr:///a/b")
	if file, ok := errors.AsType[*fs.PathError](missing); !ok || file.Path != "gomr:///a/b" {
		t.Errorf("got %#v", missing)
	}
	const across = ": they are on different file systems, so the data must be copied"
	for _, test := range []struct {
		err, kind error
		text      string
	}{
		{missing, fs.ErrNotExist, "open gomr:///a/b: no such file or directory"},
		{files.Rename(ctx, "gomr:///a", "gomr:///b"), fs.ErrNotExist, "rename gomr:///a gomr:///b: no such file or directory"},
		{files.Rename(ctx, plain, "gomr:///b"), ErrAcross, "rename " + plain + " gomr:///b" + across},
		{files.Exchange(ctx, "gomr:///", plain), ErrAcross, "exchange gomr:/// " + plain + across},
		{New(nil, nil).MkdirAll(ctx, "gomr:///a"), ErrNoCluster, "mkdir gomr:///a: " + ErrNoCluster.Error()},
		{files.MkdirAll(ctx, "s3://b/k"), errors.ErrUnsupported, "mkdir s3://b/k: unsupported operation: gomr cannot reach s3://b"},
	} {
		if failure, ok := errors.AsType[*Error](test.err); !errors.Is(test.err, test.kind) || test.err.Error() != test.text || ok && failure.MayPass() {
			t.Errorf("got %v, want %s", test.err, test.text)
		}
	}
	if _, err := os.Stat(plain); err != nil {
		t.Error(err)
	}
}
