package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gomr/conf"
	"gomr/dfs"
	"gomr/dfs/dfstest"
	"gomr/dfs/mount"
)

// runOnCluster is runJob where root holds the files of cluster.
func runOnCluster(t *testing.T, cluster dfs.FileSystem, root string, output conf.Output, parts tree) error {
	t.Helper()
	files := mount.New(nil, func(context.Context) (dfs.FileSystem, error) { return cluster, nil })
	staging, err := Plan(t.Context(), files, output, "job")
	if err != nil {
		return err
	}
	defer func() { must(t, staging.Remove(t.Context())) }()
	must(t, staging.Create(t.Context()))
	winners := parts.write(t, root+strings.TrimPrefix(staging.AttemptDir("0"), "gomr://"))
	for i := range winners {
		winners[i].Path = "gomr://" + strings.TrimPrefix(winners[i].Path, root)
	}
	return Publish(t.Context(), []Output{{staging, winners}})
}

func TestPublishingOnACluster(t *testing.T) {
	root := t.TempDir()
	run := func(path string, overwrite bool, parts tree) error {
		return runOnCluster(t, dfstest.Folder(root), root, conf.Output{Path: path, MarkSuccess: true, Overwrite: overwrite}, parts)
	}
	must(t, run("gomr:///a/out", false, tree{"part-00000": "old"}))
	must(t, run("gomr:///a/out", true, tree{"part-00001": "new", "d/e/x": "x", "empty/": ""}))
	must(t, run("gomr:///top", false, nil))
	for _, err := range []error{run("gomr:///a/out", false, nil), run("gomr:///", true, nil), run("gomr:///top/_SUCCESS/x", false, nil)} {
		if !errors.Is(err, fs.ErrExist) {
			t.Errorf("got %v", err)
		}
	}
	if err := run("gomr:///a", true, nil); !errors.Is(err, ErrNotAnOutput) {
		t.Errorf("got %v", err)
	}
	wantTree(t, root, tree{"a/out/_SUCCESS": "", "a/out/part-00001": "new", "a/out/d/e/x": "x", "a/out/empty/": "", "top/_SUCCESS": ""})
}

// distant takes a second for each rename, and fails one of them.
type distant struct {
	dfstest.Folder
	renames atomic.Int64
	failing int64
}

func (d *distant) Rename(ctx context.Context, from, to string) error {
	time.Sleep(time.Second)
	if d.renames.Add(1) == d.failing {
		return errInjected
	}
	return d.Folder.Rename(ctx, from, to)
}

func TestManyPartsMoveTogether(t *testing.T) {
	parts, want := tree{}, tree{"out/_SUCCESS": ""}
	for i := range 100 {
		name := fmt.Sprint(i%7, "/part-", i)
		parts[name], want["out/"+name] = name, name
	}
	for _, failing := range []int64{0, 1, 50, 101} {
		synctest.Test(t, func(t *testing.T) {
			root, began := t.TempDir(), time.Now()
			err := runOnCluster(t, &distant{Folder: dfstest.Folder(root), failing: failing}, root, conf.Output{Path: "gomr:///out", MarkSuccess: true}, parts)
			if failing == 0 {
				wantTree(t, root, want)
			} else {
				wantTree(t, root, tree{})
			}
			if rounds := time.Since(began) / time.Second; rounds > 2 || errors.Is(err, errInjected) != (failing > 0) {
				t.Errorf("%d rounds of renames: %v", rounds, err)
			}
		})
	}
}
