package scratch

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func mustCreate(t *testing.T, parent string) *Folder {
	t.Helper()
	folder, err := Create(parent)
	check(t, err)
	return folder
}

func names(t *testing.T, dir string) []string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestRemoveTakesReadOnlyTreesAndFollowsNoLink(t *testing.T) {
	parent, outside := filepath.Join(t.TempDir(), "new", "parent"), t.TempDir()
	folder := mustCreate(t, parent)
	if info, err := os.Stat(folder.Path); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("got %v, %v", info, err)
	}
	inner := filepath.Join(folder.Path, "a", "b")
	check(t, os.MkdirAll(inner, 0o700), os.WriteFile(outside+"/kept", nil, 0o600), os.Chmod(outside, 0o750),
		os.Symlink(outside, inner+"/link"), os.Chmod(inner, 0), os.Chmod(filepath.Dir(inner), 0o500))
	check(t, folder.Remove())
	if left := names(t, parent); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	if info, err := os.Stat(outside); err != nil || info.Mode().Perm() != 0o750 || len(names(t, outside)) != 1 {
		t.Errorf("the link's target was changed: %v, %v", info, err)
	}
}

func TestSweepRemovesOnlyDeadRuns(t *testing.T) {
	parent, elsewhere := t.TempDir(), t.TempDir()
	own, live, dead, linked := mustCreate(t, parent), mustCreate(t, parent), mustCreate(t, parent), mustCreate(t, elsewhere)
	check(t, os.WriteFile(dead.Path+"/data", nil, 0o600), dead.lock.Close(), linked.lock.Close())
	check(t, os.Symlink(linked.Path, filepath.Join(parent, folderPrefix+"link")), os.Mkdir(filepath.Join(parent, folderPrefix+"bare"), 0o700))
	for name, text := range map[string]string{
		"other": mark(), folderPrefix + "new": "", folderPrefix + "notes": "mine",
		folderPrefix + "remote": markPrefix + "another host", folderPrefix + "remote-old": markPrefix + "another host",
	} {
		check(t, os.Mkdir(filepath.Join(parent, name), 0o700), os.WriteFile(filepath.Join(parent, name, lockName), []byte(text), 0o600))
	}
	old := time.Now().Add(-2 * foreignAge)
	for _, name := range []string{folderPrefix + "remote-old", folderPrefix + "notes", filepath.Base(live.Path)} {
		check(t, os.Chtimes(filepath.Join(parent, name), old, old))
	}

	want := slices.DeleteFunc(names(t, parent), func(name string) bool {
		return name == filepath.Base(dead.Path) || name == folderPrefix+"remote-old"
	})
	own.Sweep()
	if got := names(t, parent); !slices.Equal(got, want) || len(names(t, linked.Path)) != 1 {
		t.Errorf("got %v, want %v", got, want)
	}
	check(t, own.Remove(), live.Remove())
}

func TestRunsNeverSweepEachOther(t *testing.T) {
	parent := t.TempDir()
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			for range 100 {
				folder, err := Create(parent)
				if err != nil {
					t.Error(err)
					return
				}
				folder.Sweep()
				if err := os.WriteFile(folder.Path+"/data", nil, 0o600); err != nil {
					t.Error(err)
				}
				if err := folder.Remove(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	runs.Wait()
	if left := names(t, parent); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestANamedFolderWaitsForItsClaim(t *testing.T) {
	parent := t.TempDir()
	named, err := create(parent, "named-")
	check(t, err)
	if claim(named.Path) != nil {
		t.Error("a folder in use was claimed")
	}
	check(t, named.release(), os.Symlink(named.Path, filepath.Join(parent, "named-link")))
	run := mustCreate(t, parent)
	run.Sweep()
	if got := list(parent, "named-"); !slices.Equal(got, []string{named.Path}) {
		t.Errorf("got %v, want only %s", got, named.Path)
	}
	claimed := claim(named.Path)
	if claimed == nil || claim(named.Path) != nil {
		t.Fatal("a released folder is to be claimed exactly once")
	}
	check(t, claimed.Remove(), run.Remove())
}
