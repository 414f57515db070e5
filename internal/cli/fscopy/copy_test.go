package fscopy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gomr/conf/urlpath"
	"gomr/dfs"
	"gomr/dfs/local"
	"gomr/dfs/mount"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree has the contents of files by path. A path that ends in / is an empty folder, and "-> x" is a link.
type tree map[string]string

func (files tree) plant(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		switch target, isLink := strings.CutPrefix(text, "-> "); {
		case strings.HasSuffix(name, "/"):
			must(t, os.MkdirAll(path, 0o777))
		case isLink:
			must(t, os.Symlink(target, path))
		case text == "pipe":
			must(t, syscall.Mkfifo(path, 0o666))
		default:
			must(t, os.WriteFile(path, []byte(text), 0o666))
		}
	}
	return dir
}

func wantTree(t *testing.T, dir string, want tree) {
	t.Helper()
	got := tree{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch name := strings.TrimPrefix(path, dir+"/"); {
		case err != nil || path == dir:
		case entry.IsDir():
			if inside, _ := os.ReadDir(path); len(inside) == 0 {
				got[name+"/"] = ""
			}
		case entry.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(path)
			got[name] = "-> " + target
		case entry.Type() == fs.ModeNamedPipe:
			got[name] = "pipe"
		default:
			data, _ := os.ReadFile(path)
			got[name] = string(data)
		}
		return err
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the files (-want +got):\n%s", diff)
	}
}

// meddler is the local file system, with hooks.
type meddler struct {
	local.FileSystem
	listing  []dfs.Info
	read     func(path string, offset int64) error
	synced   func()
	listedAt string
}

func (m meddler) List(ctx context.Context, dir string) ([]dfs.Info, error) {
	if dir == m.listedAt {
		return m.listing, nil
	}
	return m.FileSystem.List(ctx, dir)
}

func (m meddler) Open(ctx context.Context, path string) (dfs.File, error) {
	file, err := m.FileSystem.Open(ctx, path)
	if err != nil || m.read == nil {
		return file, err
	}
	return meddledFile{file, func(offset int64) error { return m.read(path, offset) }}, nil
}

func (m meddler) SyncDir(ctx context.Context, dir string) error {
	if m.synced != nil {
		m.synced()
	}
	return m.FileSystem.SyncDir(ctx, dir)
}

type meddledFile struct {
	dfs.File
	read func(offset int64) error
}

func (f meddledFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.read(offset); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func run(ctx context.Context, c *Copier, pairs ...Pair) error {
	if c.Files == nil {
		c.Files = local.FileSystem{}
	}
	plan, err := c.Plan(ctx, pairs)
	if err != nil {
		return err
	}
	return c.Run(ctx, plan)
}

func within(dir, from, to string) Pair {
	return Pair{From: filepath.Join(dir, from), To: filepath.Join(dir, to)}
}

func TestTreeIsCopiedWithItsEmptyFoldersAndThroughItsLinks(t *testing.T) {
	large := strings.Repeat("0123456789", 300_000)
	source := tree{"a": "1", "none": "", "block": large[:blockSize], "d/large": large, "d/empty/": "", "l": "-> a", "m": "-> d/empty"}
	want := tree{"a": "1", "none": "", "block": large[:blockSize], "d/large": large, "d/empty/": "", "l": "1", "m/": ""}
	from, to := source.plant(t), filepath.Join(t.TempDir(), "new/copy")
	c := &Copier{}
	must(t, run(t.Context(), c, Pair{From: from, To: to}))
	wantTree(t, from, source)
	wantTree(t, to, want)
	if files, bytes := c.CopiedFiles.Load(), c.CopiedBytes.Load(); files != 5 || bytes != int64(len(large)+blockSize+2) {
		t.Errorf("it has counted %d files and %d bytes", files, bytes)
	}
}

func TestWhatCanBeForeseenChangesNothing(t *testing.T) {
	for want, test := range map[string]struct {
		files    tree
		from, to string
		existing Policy
	}{
		"t/b: it exists":                       {tree{"s/a": "1", "s/b": "2", "t/b": "old"}, "s", "t", Refuse},
		"s: a folder cannot be copied into it": {tree{"s/a": "1", "alias": "-> s"}, "s", "alias/in/side", Replace},
		"a: it cannot be copied onto itself":   {tree{"a": "1", "here": "-> ."}, "a", "here/a", Replace},
		"s/d/up: it is a link to a folder":     {tree{"s/a": "1", "s/d/up": "-> .."}, "s", "t", Refuse},
		"s/l: it is a link that leads nowhere": {tree{"s/a": "1", "s/l": "-> l"}, "s", "t", Refuse},
		"s/p: it is a pipe":                    {tree{"s/a": "1", "s/p": "pipe"}, "s", "t", Refuse},
		"t: it is a pipe":                      {tree{"a": "1", "t": "pipe"}, "a", "t", Replace},
		"t/d: it is a link, and a copy":        {tree{"s/d/a": "1", "t/d": "-> ../out", "out/": ""}, "s", "t", Replace},
		"t/a: it is a link, and a copy":        {tree{"s/a": "1", "t/a": "-> ../out", "out": "old"}, "s", "t", Replace},
		"t/a: it is a folder":                  {tree{"s/a": "1", "t/a/b": "old"}, "s", "t", Replace},
		"t: it is a file":                      {tree{"s/a": "1", "t": "old"}, "s", "t", Replace},
		"a file has the name of one of its":    {tree{"a": "1", "t": "old"}, "a", "t/a", Replace},
		"has 256 bytes, and the limit is 255":  {tree{"a": "1"}, "a", "t/" + strings.Repeat("n", 256), Refuse},
		"and the limit is 4096":                {tree{"a": "1"}, "a", strings.Repeat("long/", 900), Refuse},
	} {
		t.Run(want, func(t *testing.T) {
			dir := test.files.plant(t)
			err := run(t.Context(), &Copier{Existing: test.existing, Move: true}, within(dir, test.from, test.to))
			if _, ok := errors.AsType[Faults](err); !ok || !strings.Contains(strings.ReplaceAll(err.Error(), dir, ""), want) {
				t.Errorf("got %v", err)
			}
			wantTree(t, dir, test.files)
		})
	}
}

func TestTwoSourcesDoNotShareATarget(t *testing.T) {
	files := tree{"x/a": "1", "y/a": "2"}
	dir := files.plant(t)
	if err := run(t.Context(), &Copier{Existing: Replace}, within(dir, "x/a", "a"), within(dir, "y/a", "a")); err == nil {
		t.Error("one has replaced the other")
	}
	wantTree(t, dir, files)
}

func TestNoListingLeadsOutOfTheTarget(t *testing.T) {
	for _, name := range []string{"..", ".", "", "../out", "/out", "a/b", "a\x00"} {
		from, dir := tree{"s/": "", "out": "1"}.plant(t), t.TempDir()
		cluster := meddler{listedAt: from + "/s", listing: []dfs.Info{{Name: name}}}
		files := mount.New(local.FileSystem{}, func(context.Context) (dfs.FileSystem, error) { return cluster, nil })
		err := run(t.Context(), &Copier{Files: files}, Pair{From: urlpath.Cluster + from + "/s", To: dir + "/t"})
		if err == nil || !strings.Contains(err.Error(), "cannot be the name of a file") {
			t.Errorf("%q: %v", name, err)
		}
		wantTree(t, dir, tree{})
	}
}

func TestPolicies(t *testing.T) {
	for policy, want := range map[Policy]tree{
		Skip:    {"s/b": "new", "t/a": "1", "t/b": "old", "t/c": "other"},
		Replace: {"t/a": "1", "t/b": "new", "t/c": "other"},
	} {
		dir := tree{"s/a": "1", "s/b": "new", "t/b": "old", "t/c": "other"}.plant(t)
		must(t, run(t.Context(), &Copier{Existing: policy, Move: true}, within(dir, "s", "t")))
		wantTree(t, dir, want)
	}
}

func TestManyTargetsOnTheClusterAreFoundByAListing(t *testing.T) {
	source, want := tree{}, tree{}
	for i := range 3 * mostLookUps {
		name := fmt.Sprintf("%02d", i)
		if source["s/"+name], want[name] = "new", "new"; i%5 == 0 {
			source["t/"+name], want[name] = "old", "old"
		}
	}
	dir := source.plant(t)
	files := mount.New(local.FileSystem{}, func(context.Context) (dfs.FileSystem, error) { return local.FileSystem{}, nil })
	must(t, run(t.Context(), &Copier{Files: files, Existing: Skip}, Pair{From: dir + "/s", To: urlpath.Cluster + dir + "/t"}))
	wantTree(t, dir+"/t", want)
}

func TestWhatIsPrivateStaysSo(t *testing.T) {
	dir := tree{"s/secret": "1", "open": "2", "old": "3"}.plant(t)
	must(t, errors.Join(os.Chmod(dir+"/s", 0o700), os.Chmod(dir+"/s/secret", 0o600), os.Chmod(dir+"/old", 0o600)))
	must(t, run(t.Context(), &Copier{Existing: Replace}, within(dir, "s", "t"), within(dir, "open", "old")))
	for name, want := range map[string]fs.FileMode{"t": 0o700, "t/secret": 0o600, "old": 0o600} {
		if info, err := os.Stat(dir + "/" + name); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestAFileThatFailsHalfwayLeavesItsTargetAsItWas(t *testing.T) {
	errDisk := errors.New("bad disk")
	for name, test := range map[string]struct {
		meddle func(path string, cancel func()) error
		want   error
	}{
		"a read fails": {func(string, func()) error { return errDisk }, errDisk},
		"interrupted":  {func(_ string, cancel func()) error { cancel(); return nil }, context.Canceled},
		"cut":          {func(path string, _ func()) error { return os.Truncate(path, 5) }, ErrChanged},
		"grown":        {func(path string, _ func()) error { return os.Truncate(path, 9*blockSize) }, ErrChanged},
		"replaced": {func(path string, _ func()) error {
			return errors.Join(os.WriteFile(path+"2", make([]byte, 2*blockSize), 0o666), os.Rename(path+"2", path))
		}, ErrChanged},
	} {
		for _, before := range []tree{{}, {"a": "old"}} {
			from, to := tree{"a": strings.Repeat("x", 2*blockSize)}.plant(t), before.plant(t)
			ctx, cancel := context.WithCancel(t.Context())
			files := meddler{read: func(path string, offset int64) error {
				if offset != blockSize {
					return nil
				}
				if text, _ := os.ReadFile(to + "/a"); string(text) != before["a"] {
					t.Errorf("%s: halfway, the target has %d bytes", name, len(text))
				}
				return test.meddle(path, cancel)
			}}
			err := run(ctx, &Copier{Files: files, Existing: Replace, Move: true}, Pair{From: from + "/a", To: to + "/a"})
			if _, gone := os.Stat(from + "/a"); !errors.Is(err, test.want) || gone != nil {
				t.Errorf("%s: got %v; the source: %v", name, err, gone)
			}
			wantTree(t, to, before)
			cancel()
		}
	}
}

func TestAFileThatAppearsMeanwhileIsNotReplaced(t *testing.T) {
	dir := tree{"a": "1"}.plant(t)
	files := meddler{read: func(string, int64) error { return os.WriteFile(dir+"/b", []byte("theirs"), 0o666) }}
	if err := run(t.Context(), &Copier{Files: files}, within(dir, "a", "b")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	wantTree(t, dir, tree{"a": "1", "b": "theirs"})
}

func TestADraftWithAHiddenName(t *testing.T) {
	for _, replaces := range []bool{false, true} {
		dir := tree{"a": "old"}.plant(t)
		d := &draft{ctx: t.Context(), path: dir + "/a", hidden: hiddenBeside(dir + "/a"), replaces: replaces}
		var err error
		d.file, err = os.Create(d.hidden)
		must(t, err)
		_, err = io.WriteString(d, "new")
		must(t, err)
		if err := d.Commit(); errors.Is(err, fs.ErrExist) == replaces {
			t.Errorf("replaces is %t: %v", replaces, err)
		}
		d.Discard()
		wantTree(t, dir, tree{"a": map[bool]string{false: "old", true: "new"}[replaces]})
	}
}

func TestMoveRemovesLinksButNotWhatTheyLeadTo(t *testing.T) {
	from, to := tree{"s/a": "1", "s/b": "-> a", "s/file": "-> ../out/c", "s/folder": "-> ../out", "out/c": "2"}.plant(t), t.TempDir()
	must(t, os.Link(from+"/s/a", from+"/s/twin"))
	must(t, run(t.Context(), &Copier{Move: true}, Pair{From: from + "/s", To: to, Contents: true}))
	wantTree(t, from, tree{"s/": "", "out/c": "2"})
	wantTree(t, to, tree{"a": "1", "b": "1", "twin": "1", "file": "2", "folder/c": "2"})
}

func TestMoveKeepsWhatHasChangedOrComeSince(t *testing.T) {
	for name, want := range map[string]string{"s/d/a": "it has changed", "s/d/new": "something has been put in it"} {
		dir := tree{"s/d/a": "1", "s/b": "2"}.plant(t)
		files := meddler{synced: func() { _ = os.WriteFile(dir+"/"+name, []byte("later"), 0o666) }}
		err := run(t.Context(), &Copier{Files: files, Move: true}, within(dir, "s", "t"))
		if kept, ok := errors.AsType[Kept](err); !ok || len(kept.Faults) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v", err)
		}
		wantTree(t, dir, tree{name: "later", "t/d/a": "1", "t/b": "2"})
	}
}

func TestASilentStdinDoesNotHoldUpAnInterruption(t *testing.T) {
	dir := t.TempDir()
	stdin, feed := io.Pipe()
	defer func() { _ = feed.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.WriteString(feed, "a start")
		cancel()
	}()
	if err := run(ctx, &Copier{Stdin: stdin}, Pair{From: Stream, To: dir + "/a"}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	wantTree(t, dir, tree{})
}

func TestEveryFolderThatGainsANameIsSynced(t *testing.T) {
	dir := t.TempDir()
	plan := &Plan{files: []*item{{Pair: Pair{To: dir + "/a/b/f"}}, {Pair: Pair{To: dir + "/a/g"}}, {Pair: Pair{To: "gomr:///c/f"}}}}
	if got, want := slices.Sorted(slices.Values(plan.localParents())), []string{dir, dir + "/a", dir + "/a/b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
