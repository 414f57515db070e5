// Package dfstest checks a [dfs.FileSystem] against its contract.
package dfstest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"gomr/dfs"
)

// Run runs the suite. For each test, setUp returns a file system and an empty folder in it.
func Run(t *testing.T, setUp func(t *testing.T) (files dfs.FileSystem, dir string)) {
	for _, test := range []struct {
		name string
		run  func(fixture)
	}{
		{"RoundTrip", fixture.roundTrip},
		{"ReadAt", fixture.readAt},
		{"MissingPaths", fixture.missingPaths},
		{"CreateNeverReplaces", fixture.createNeverReplaces},
		{"Discard", fixture.discard},
		{"List", fixture.list},
		{"MkdirAll", fixture.mkdirAll},
		{"Rename", fixture.rename},
		{"RenameNeverReplaces", fixture.renameNeverReplaces},
		{"RenameRace", fixture.renameRace},
		{"Exchange", fixture.exchange},
		{"RemoveAll", fixture.removeAll},
	} {
		t.Run(test.name, func(t *testing.T) {
			files, dir := setUp(t)
			test.run(fixture{t, files, dir})
		})
	}
}

type fixture struct {
	*testing.T
	files dfs.FileSystem
	dir   string
}

func (f fixture) path(name string) string { return path.Join(f.dir, name) }

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) start(name, content string) dfs.Writer {
	f.Helper()
	w, err := f.files.Create(f.Context(), f.path(name))
	f.must(err)
	for chunk := range slices.Chunk([]byte(content), 1<<20+1) {
		n, err := w.Write(chunk)
		if n != len(chunk) || err != nil {
			f.Fatalf("Write of %d bytes = %d, %v", len(chunk), n, err)
		}
	}
	return w
}

func (f fixture) write(name, content string) {
	f.Helper()
	f.must(f.start(name, content).Commit())
}

func (f fixture) open(name string) dfs.File {
	f.Helper()
	file, err := f.files.Open(f.Context(), f.path(name))
	f.must(err)
	f.Cleanup(func() { f.must(file.Close()) })
	return file
}

func (f fixture) wantContent(name, want string) {
	f.Helper()
	got, err := io.ReadAll(io.NewSectionReader(f.open(name), 0, int64(len(want))+1))
	f.must(err)
	if string(got) != want {
		f.Errorf("%s holds %d bytes, %.40q; want %d bytes, %.40q", name, len(got), got, len(want), want)
	}
}

func (f fixture) wantError(call string, err, want error, name string) {
	f.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), f.path(name)) {
		f.Errorf("%s: got %v; want %q, with the path of %s", call, err, want, name)
	}
}

func (f fixture) wantAbsent(name string) {
	f.Helper()
	_, err := f.files.Stat(f.Context(), f.path(name))
	f.wantError("Stat", err, fs.ErrNotExist, name)
}

func (f fixture) roundTrip() {
	noise := make([]byte, 9<<20)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	f.must(err)
	for name, content := range map[string]string{"empty": "", "new/parents/large": string(noise), "a b:%20*é": "\x00\xff\r\n"} {
		f.write(name, content)
		f.wantContent(name, content)
		byName, err := f.files.Stat(f.Context(), f.path(name))
		f.must(err)
		if byName.Name != path.Base(name) || byName.Size != int64(len(content)) || !byName.Mode.IsRegular() || byName.ModTime.IsZero() {
			f.Errorf("Stat(%s) = %+v", name, byName)
		}
		opened, err := f.open(name).Stat()
		f.must(err)
		if !sameInfo(opened, byName) {
			f.Errorf("the open file is %+v, but by name it is %+v", opened, byName)
		}
	}
}

func sameInfo(a, b dfs.Info) bool {
	return a.Name == b.Name && a.Size == b.Size && a.Mode == b.Mode && a.ModTime.Equal(b.ModTime)
}

func (f fixture) readAt() {
	const content = "0123456789"
	f.write("file", content)
	file := f.open("file")
	var readers sync.WaitGroup
	for offset := range len(content) + 2 {
		readers.Go(func() {
			got := make([]byte, 3)
			want := content[min(offset, len(content)):min(offset+len(got), len(content))]
			n, err := file.ReadAt(got, int64(offset))
			// A read that just reaches the end may report it or not.
			errOK := err == nil && n == len(got) || errors.Is(err, io.EOF) && offset+len(got) >= len(content)
			if !bytes.Equal(got[:n], []byte(want)) || !errOK {
				f.Errorf("ReadAt(%d) = %q, %v; want %q", offset, got[:n], err, want)
			}
		})
	}
	readers.Wait()
}

func (f fixture) missingPaths() {
	for _, name := range []string{"absent", "absent/beneath"} {
		f.wantAbsent(name)
		_, err := f.files.List(f.Context(), f.path(name))
		f.wantError("List", err, fs.ErrNotExist, name)
		_, err = f.files.Open(f.Context(), f.path(name))
		f.wantError("Open", err, fs.ErrNotExist, name)
		f.wantError("Rename", f.files.Rename(f.Context(), f.path(name), f.path("to")), fs.ErrNotExist, name)
		f.wantError("SyncDir", f.files.SyncDir(f.Context(), f.path(name)), fs.ErrNotExist, name)
		f.must(f.files.RemoveAll(f.Context(), f.path(name)))
	}
}

func (f fixture) createNeverReplaces() {
	f.write("folder/file", "first")
	for _, name := range []string{"folder/file", "folder"} {
		_, err := f.files.Create(f.Context(), f.path(name))
		f.wantError("Create", err, fs.ErrExist, name)
	}
	f.wantContent("folder/file", "first")
}

func (f fixture) discard() {
	f.start("file", "dropped").Discard()
	f.wantAbsent("file")

	w := f.start("file", "kept")
	f.must(w.Commit())
	w.Discard()
	f.wantContent("file", "kept")
}

func (f fixture) list() {
	for _, name := range []string{"b", "sub/inner", "_a", "B", ".c", "a10", "a2"} {
		f.write(name, name)
	}
	infos, err := f.files.List(f.Context(), f.dir)
	f.must(err)
	var names []string
	for _, info := range infos {
		names = append(names, info.Name)
		byName, err := f.files.Stat(f.Context(), f.path(info.Name))
		f.must(err)
		if !sameInfo(info, byName) || info.Mode.IsDir() != (info.Name == "sub") {
			f.Errorf("listed as %+v; by name it is %+v", info, byName)
		}
	}
	if want := []string{".c", "B", "_a", "a10", "a2", "b", "sub"}; !slices.Equal(names, want) {
		f.Errorf("List = %q; want %q", names, want)
	}
	if infos, err := f.files.List(f.Context(), f.path("b")); err == nil {
		f.Errorf("List of a file = %v; want an error", infos)
	}
}

func (f fixture) mkdirAll() {
	for range 2 {
		f.must(f.files.MkdirAll(f.Context(), f.path("a/b")))
	}
	f.must(f.files.SyncDir(f.Context(), f.path("a")))
	if infos, err := f.files.List(f.Context(), f.path("a/b")); len(infos) != 0 || err != nil {
		f.Errorf("List of a new folder = %v, %v", infos, err)
	}
	f.write("file", "kept")
	if f.files.MkdirAll(f.Context(), f.path("file")) == nil {
		f.Error("MkdirAll accepts the path of a file")
	}
	f.wantContent("file", "kept")
}

func (f fixture) rename() {
	f.write("old/sub/file", "content")
	f.must(f.files.Rename(f.Context(), f.path("old"), f.path("new")))
	f.must(f.files.Rename(f.Context(), f.path("new/sub/file"), f.path("new/moved")))
	f.wantContent("new/moved", "content")
	f.wantAbsent("old")
	f.wantAbsent("new/sub/file")
}

func (f fixture) renameNeverReplaces() {
	contents := []string{"file", "folder/inner", "taken", "full/inner"}
	for _, name := range contents {
		f.write(name, name)
	}
	f.must(f.files.MkdirAll(f.Context(), f.path("empty")))
	for _, from := range []string{"file", "folder"} {
		for _, to := range []string{"taken", "full", "empty"} {
			f.wantError("Rename of "+from, f.files.Rename(f.Context(), f.path(from), f.path(to)), fs.ErrExist, to)
		}
	}
	for _, name := range contents {
		f.wantContent(name, name)
	}
}

// renameRace is several jobs publishing one output at once.
func (f fixture) renameRace() {
	results := make([]error, 8)
	for i := range results {
		f.write(fmt.Sprint(i, "/part"), fmt.Sprint(i))
	}
	var racers sync.WaitGroup
	for i := range results {
		racers.Go(func() { results[i] = f.files.Rename(f.Context(), f.path(fmt.Sprint(i)), f.path("out")) })
	}
	racers.Wait()
	winner := slices.Index(results, nil)
	f.wantContent("out/part", fmt.Sprint(winner))
	for i, err := range results {
		if i != winner {
			f.wantError("Rename", err, fs.ErrExist, "out")
			f.wantContent(fmt.Sprint(i, "/part"), fmt.Sprint(i))
		}
	}
}

func (f fixture) removeAll() {
	for _, name := range []string{"tree/a", "tree/sub/b", "file", "tree2/kept"} {
		f.write(name, name)
	}
	for _, name := range []string{"tree", "file"} {
		f.must(f.files.RemoveAll(f.Context(), f.path(name)))
		f.wantAbsent(name)
	}
	f.wantContent("tree2/kept", "tree2/kept")
}

func (f fixture) exchange() {
	f.write("a/part", "first")
	f.write("b/part", "second")
	if err := f.files.Exchange(f.Context(), f.path("a"), f.path("b")); errors.Is(err, errors.ErrUnsupported) {
		f.wantContent("a/part", "first")
		f.wantContent("b/part", "second")
		return
	}
	f.wantContent("a/part", "second")
	f.wantContent("b/part", "first")
	f.wantError("Exchange", f.files.Exchange(f.Context(), f.path("a"), f.path("c")), fs.ErrNotExist, "c")
}
