package commit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gomr/conf"
	"gomr/dfs"
	"gomr/dfs/local"
	"gomr/streaming"
)

// tree maps names to contents. A name that ends in a slash is an empty folder.
type tree map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (files tree) write(t *testing.T, root string) (written []streaming.OutputFile) {
	t.Helper()
	for name, data := range files {
		path := filepath.Join(root, name)
		if strings.HasSuffix(name, "/") {
			must(t, os.MkdirAll(path, 0o777))
		} else {
			must(t, os.MkdirAll(filepath.Dir(path), 0o777))
			must(t, os.WriteFile(path, []byte(data), 0o666))
		}
		written = append(written, streaming.OutputFile{Path: path, Name: strings.TrimSuffix(name, "/")})
	}
	return written
}

func read(t *testing.T, root string) tree {
	t.Helper()
	files := tree{}
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		name := path[len(root)+1:]
		delete(files, filepath.Dir(name)+"/")
		if entry.IsDir() {
			files[name+"/"] = ""
			return nil
		}
		data, err := os.ReadFile(path)
		files[name] = string(data)
		return err
	}))
	return files
}

func wantTree(t *testing.T, root string, want tree) {
	t.Helper()
	if diff := cmp.Diff(want, read(t, root)); diff != "" {
		t.Fatalf("files (-want +got):\n%s", diff)
	}
}

// runJob stages and publishes the attempts' files, calling meanwhile between the two.
func runJob(t *testing.T, files dfs.FileSystem, output conf.Output, meanwhile func(), attempts ...tree) error {
	t.Helper()
	staging, err := Plan(t.Context(), files, output, "job")
	if err != nil {
		return err
	}
	defer func() { must(t, staging.Remove(t.Context())) }()
	if err := staging.Create(t.Context()); err != nil {
		return err
	}
	var winners []streaming.OutputFile
	for number, attempt := range attempts {
		winners = append(winners, attempt.write(t, staging.AttemptDir(fmt.Sprint(number)))...)
	}
	if meanwhile != nil {
		meanwhile()
	}
	return Publish(t.Context(), []Output{{staging, winners}})
}

func marked(path ...string) conf.Output {
	return conf.Output{Path: filepath.Join(path...), MarkSuccess: true}
}

func TestPublish(t *testing.T) {
	long := strings.Repeat("x", 300<<10)
	for name, test := range map[string]struct {
		attempts []tree
		want     tree
		conflict string
	}{
		"nothing": {want: tree{"_SUCCESS": ""}},
		"parts and side files": {
			attempts: []tree{{"part-00000": "a", "d/e/1": "1", "empty/": ""}, {"part-00001": "", "d/2": "2", "\xff": "odd"}},
			want:     tree{"_SUCCESS": "", "part-00000": "a", "part-00001": "", "d/e/1": "1", "d/2": "2", "empty/": "", "\xff": "odd"},
		},
		"equal files and shared folders": {
			attempts: []tree{{"same": long, "a/": "", "b/1": "1", "c/": ""}, {"same": long, "a/1": "1", "b/": "", "c/": ""}},
			want:     tree{"_SUCCESS": "", "same": long, "a/1": "1", "b/1": "1", "c/": ""},
		},
		"files that differ in size":   {attempts: []tree{{"d/x": "1"}, {"d/x": "12"}}, conflict: "d/x"},
		"files that differ far in":    {attempts: []tree{{"x": long + "1"}, {"x": long + "2"}}, conflict: "x"},
		"a side file as a part":       {attempts: []tree{{"part-00000": "side"}, {"part-00000": "part"}}, conflict: "part-00000"},
		"a side file as the marker":   {attempts: []tree{{"_SUCCESS": "mine"}}, conflict: "_SUCCESS"},
		"a side folder as the marker": {attempts: []tree{{"_SUCCESS/x": ""}}, conflict: "_SUCCESS"},
		"a file, then a folder":       {attempts: []tree{{"x": ""}, {"x/y": ""}}, conflict: "x"},
		"a folder, then a file":       {attempts: []tree{{"x/y": ""}, {"x": ""}}, conflict: "x"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			err := runJob(t, local.FileSystem{}, marked(root, "out"), nil, test.attempts...)
			if test.conflict == "" {
				must(t, err)
				wantTree(t, filepath.Join(root, "out"), test.want)
				return
			}
			if conflict, ok := errors.AsType[*ConflictError](err); !ok || conflict.Name != test.conflict || !strings.Contains(err.Error(), test.conflict) {
				t.Errorf("got %v, want a conflict over %s", err, test.conflict)
			}
			wantTree(t, root, tree{})
		})
	}
}

func TestWithoutMarkerTheOutputMayBeEmpty(t *testing.T) {
	root := t.TempDir()
	must(t, runJob(t, local.FileSystem{}, conf.Output{Path: root + "/out"}, nil))
	wantTree(t, root, tree{"out/": ""})
}

func TestNamesStayInsideTheOutput(t *testing.T) {
	for _, name := range []string{"../x", "/x", "a/../../x", ".", ""} {
		root := t.TempDir()
		staging, err := Plan(t.Context(), local.FileSystem{}, marked(root, "out"), "job")
		must(t, err)
		file := tree{"x": ""}.write(t, staging.AttemptDir("0"))[0]
		file.Name = name
		if err := Publish(t.Context(), []Output{{staging, []streaming.OutputFile{file}}}); err == nil {
			t.Errorf("%q was published", name)
		}
		must(t, staging.Remove(t.Context()))
		wantTree(t, root, tree{})
	}
}

func TestPlanRefusesATakenPath(t *testing.T) {
	root := t.TempDir()
	tree{"file": "", "folder/": ""}.write(t, root)
	must(t, os.Symlink("nowhere", root+"/link"))
	for output, obstacle := range map[string]string{
		"file": "file", "folder": "folder", "link": "link", "file/a/out": "file", "link/a/out": "link",
	} {
		_, err := Plan(t.Context(), local.FileSystem{}, marked(root, output), "job")
		if refusal, ok := errors.AsType[*PathError](err); !ok || refusal.Obstacle != filepath.Join(root, obstacle) || !errors.Is(err, fs.ErrExist) {
			t.Errorf("%s: got %v, want %s to be in the way", output, err, obstacle)
		}
	}
}

func TestOthersMayChangeThePathMeanwhile(t *testing.T) {
	part := tree{"part-00000": "ours"}
	t.Run("a parent appears", func(t *testing.T) {
		root := t.TempDir()
		must(t, runJob(t, local.FileSystem{}, marked(root, "a/b/out"), func() { tree{"a/theirs": "1"}.write(t, root) }, part))
		wantTree(t, root, tree{"a/theirs": "1", "a/b/out/part-00000": "ours", "a/b/out/_SUCCESS": ""})
	})
	t.Run("the output appears", func(t *testing.T) {
		root := t.TempDir()
		err := runJob(t, local.FileSystem{}, marked(root, "a/out"), func() { tree{"a/out/": ""}.write(t, root) }, part)
		if !errors.Is(err, fs.ErrExist) {
			t.Errorf("got %v", err)
		}
		wantTree(t, root, tree{"a/out/": ""})
	})
	t.Run("the staging is removed", func(t *testing.T) {
		root := t.TempDir()
		err := runJob(t, local.FileSystem{}, marked(root, "out"), func() { must(t, os.RemoveAll(root+"/.gomr-job")) }, part)
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
		wantTree(t, root, tree{})
	})
}

func TestFoldersFollowTheUmask(t *testing.T) {
	root := t.TempDir()
	defer syscall.Umask(syscall.Umask(0o027))
	must(t, runJob(t, local.FileSystem{}, marked(root, "a/out"), nil))
	for _, name := range []string{"a", "a/out"} {
		info, err := os.Stat(filepath.Join(root, name))
		must(t, err)
		if info.Mode().Perm() != 0o750 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}
