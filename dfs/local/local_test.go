package local_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"gomr/dfs"
	"gomr/dfs/dfstest"
	"gomr/dfs/local"
)

func TestContract(t *testing.T) {
	dfstest.Run(t, func(t *testing.T) (dfs.FileSystem, string) { return local.FileSystem{}, t.TempDir() })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLinks(t *testing.T) {
	files, dir, targets := local.FileSystem{}, t.TempDir(), t.TempDir()
	target := filepath.Join(targets, "target")
	must(t, os.WriteFile(target, []byte("12345"), 0o600))
	for name, to := range map[string]string{"broken": "absent", "circle": "circle", "file": target, "folder": targets} {
		must(t, os.Symlink(to, filepath.Join(dir, name)))
	}

	infos, err := files.List(t.Context(), dir)
	must(t, err)
	want := map[string]fs.FileMode{"broken": fs.ModeSymlink, "circle": fs.ModeSymlink, "file": 0, "folder": fs.ModeDir}
	if len(infos) != len(want) {
		t.Fatalf("List = %+v", infos)
	}
	for _, info := range infos {
		if mode, ok := want[info.Name]; !ok || info.Mode.Type() != mode || info.Name == "file" && info.Size != 5 {
			t.Errorf("listed %+v", info)
		}
	}

	broken := filepath.Join(dir, "broken")
	if _, err := files.Create(t.Context(), broken); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Create through a broken link: %v", err)
	}
	if err := files.Rename(t.Context(), target, broken); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Rename onto a broken link: %v", err)
	}

	must(t, files.RemoveAll(t.Context(), dir))
	if _, err := os.Stat(target); err != nil {
		t.Errorf("RemoveAll followed a link: %v", err)
	}
}

func TestOpenFileShowsChanges(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(name, []byte("12345"), 0o600))
	file, err := local.FileSystem{}.Open(t.Context(), name)
	must(t, err)
	must(t, os.Truncate(name, 2))
	if info, err := file.Stat(); err != nil || info.Size != 2 {
		t.Errorf("Stat = %+v, %v; want 2 bytes", info, err)
	}
	must(t, file.Close())
}
