package input

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gomr/conf"
	"gomr/dfs"
	"gomr/dfs/dfstest"
	"gomr/dfs/local"
	"gomr/dfs/mount"
)

// twinFiles returns a file system in which dir and gomr:/// hold the same files.
func twinFiles(t *testing.T) (files dfs.FileSystem, dir string) {
	dir = t.TempDir()
	for _, name := range []string{"top", "a/1.log", "a/10.log", "a/_hidden", "a/sub/x.log", "a-b/2.log", "b/[x]", "b/_SUCCESS"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	return mount.New(local.FileSystem{}, dfstest.Folder(dir).Connect), dir
}

func TestAClusterIsListedAsThisMachineIs(t *testing.T) {
	files, dir := twinFiles(t)
	for _, pattern := range []string{"", "top", "a", "*", "*/*.log", "{b,a/sub/..}/", `b/\[x]`, "b/[x]", "a/_*", "absent", "top/x", "*/none", "{a"} {
		in := conf.Input{Patterns: []string{dir + "/" + pattern}, Subfolders: conf.ReadSubfolders}
		want, wantErr := List(t.Context(), files, "/elsewhere", in)
		in.Patterns = []string{"gomr:///" + pattern}
		got, err := List(t.Context(), files, "/elsewhere", in)
		same := cmp.Comparer(func(a, b string) bool {
			return strings.ReplaceAll(a, dir, "gomr://") == strings.ReplaceAll(b, dir, "gomr://")
		})
		if diff := cmp.Diff(want, got, same); diff != "" || err != nil && (!errors.Is(err, ErrBadPath) || !cmp.Equal(err.Error(), wantErr.Error(), same)) {
			t.Errorf("%s: got %v, want %v; %s", pattern, err, wantErr, diff)
		}
	}
}

func TestGlob(t *testing.T) {
	files, dir := twinFiles(t)
	for _, root := range []string{dir, "gomr://"} {
		for pattern, want := range map[string]string{
			"/a*": "/a/ /a-b/", "/{b,a,b}/_*": "/a/_hidden /b/_SUCCESS", "/b/_SUCCESS": "/b/_SUCCESS", "/*/*/*": "/a/sub/x.log", "/none/*": "", "/none": "",
		} {
			matches, err := Glob(t.Context(), files, root+pattern)
			must(t, err)
			var got []string
			for _, match := range matches {
				if match.Mode.IsDir() {
					match.Path += "/"
				}
				got = append(got, strings.TrimPrefix(match.Path, root))
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s%s matches %q, want %s", root, pattern, got, want)
			}
		}
	}
	if top, err := Glob(t.Context(), files, "gomr:///"); err != nil || len(top) != 1 || top[0].Path != "gomr:///" || !top[0].Mode.IsDir() {
		t.Errorf("the top is %v: %v", top, err)
	}
	_, err := Glob(t.Context(), files, "gomr:///{a")
	wantError(t, err, "gomr:///{a is not a usable glob")
	if _, err := Glob(t.Context(), mount.New(nil, nil), "gomr:///*"); !errors.Is(err, mount.ErrNoCluster) {
		t.Errorf("with no cluster: %v", err)
	}
}
