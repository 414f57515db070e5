package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"gomr/dfs/chunk"
	"gomr/internal/rpc"
)

var lab = Identity{Cluster: "LAB", Epoch: 3}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v; want %v", got, want)
	}
}

func wantError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) || is[*chunk.UnreadError](err) {
		t.Fatalf("got %v; want %v, with %q", err, kind, words)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

// openOn opens a store that does nothing in the background.
func openOn(t *testing.T, d disk, dirs ...string) *Store {
	s := must(open(t.Context(), d, dirs, lab, "lab"))
	t.Cleanup(func() { want(t, s.Close(), nil) })
	return s
}

type putReader interface {
	Put(ctx context.Context, id chunk.ID, data []byte) error
	Read(ctx context.Context, id chunk.ID, offset, length int64) (io.ReadCloser, error)
}

func put(t *testing.T, s putReader, id chunk.ID, data []byte) {
	t.Helper()
	if err := s.Put(t.Context(), id, data); err != nil {
		t.Error(err)
	}
}

func readAll(r io.ReadCloser, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	return io.ReadAll(r)
}

func wantContent(t *testing.T, s putReader, id chunk.ID, content []byte) {
	t.Helper()
	if got, err := readAll(s.Read(t.Context(), id, 0, int64(len(content)))); err != nil || !bytes.Equal(got, content) {
		t.Fatalf("%s gives %d bytes, %v; want %d", id, len(got), err, len(content))
	}
}

// host is a store on the real disk, behind a link.
type host struct {
	*Client
	store *Store
	dir   string
	place Place
}

func hosts(t *testing.T, n int) []host {
	links := map[chunk.Holder]*rpc.Client{}
	var all []host
	for i := range n {
		name, dir := fmt.Sprint("h", i), t.TempDir()
		s, server := openOn(t, systemDisk{}, dir), &rpc.Server{}
		s.Register(server, func(agent chunk.Holder) *rpc.Client { return links[agent] })
		a, b := net.Pipe()
		near, far := must(rpc.NewLink(a, rpc.Near, false)), must(rpc.NewLink(b, rpc.Far, false))
		var served sync.WaitGroup
		served.Go(func() { _ = server.Serve(t.Context(), far) })
		t.Cleanup(served.Wait)
		links[chunk.Holder(name)] = near.Client()
		all = append(all, host{NewClient(near.Client()), s, dir, Place{s.Info().Store, chunk.Holder(name), name}})
	}
	return all
}

// pathOfX returns the file of the replica x.
func (h host) pathOfX() string {
	r, _ := h.store.find(key{id: "x"})
	return r.path(key{id: "x"})
}

func rot(t *testing.T, path string, at int) {
	content := must(os.ReadFile(path))
	content[at]++
	want(t, os.WriteFile(path, content, 0o600), nil)
}

func wantInventory(t *testing.T, c *Client, want ...Entry) {
	t.Helper()
	var got []Entry
	err := c.Inventory(t.Context(), func(batch []Entry) { got = append(got, batch...) })
	slices.SortFunc(got, func(a, b Entry) int { return strings.Compare(string(a.ID), string(b.ID)) })
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Entry{})); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func TestCalls(t *testing.T) {
	ctx, h, data := t.Context(), hosts(t, 1)[0], noise(1<<20+7)
	put(t, h, "small", data[:10])
	put(t, h, "empty", nil)
	w := must(h.Create(ctx, "large"))
	must(w.Write(data))
	wantInventory(t, h.Client, Entry{ID: "empty"}, Entry{ID: "small", Size: 10})
	want(t, w.Commit(), nil)
	w.Discard()
	wantContent(t, h, "large", data)
	wantContent(t, h, "empty", nil)
	want(t, string(must(readAll(h.Read(ctx, "large", 20_000, 50_000)))), string(data[20_000:70_000]))
	want(t, must(h.Info(ctx)).Used, int64(len(data))+10)

	_, err := readAll(h.Read(ctx, "small", 5, 6))
	wantError(t, err, nil, "has 10 bytes")
	_, err = readAll(h.Read(ctx, "other", 0, 1))
	wantError(t, err, ErrMissing, "other")
	for _, id := range []chunk.ID{"", "..", "a/b", "a.1", chunk.ID(strings.Repeat("a", 101))} {
		wantError(t, h.Put(ctx, id, nil), nil, "not fit")
	}
	want(t, h.Delete(ctx, []chunk.ID{"large", "other", "empty", "../" + labelName}), nil)
	wantInventory(t, h.Client, Entry{ID: "small", Size: 10})
}

func TestAFailedReadIsNewsAndAPullMendsIt(t *testing.T) {
	ctx, all, data := t.Context(), hosts(t, 4), noise(1<<20)
	for i, h := range all {
		put(t, h, "x", data)
		rot(t, h.pathOfX(), i*200_000)
	}
	h, news := all[0], make(chan News, 100)
	go func() { _ = h.News(ctx, func(n News) { news <- n }) }()
	want(t, (<-news).Info.Store, h.place.Store)
	_, err := readAll(h.Read(ctx, "x", 0, 100))
	wantError(t, err, ErrRotten, h.pathOfX())
	for told := false; !told; {
		told = slices.Contains((<-news).Rotten, "x")
	}
	want(t, os.Remove(all[1].pathOfX()), nil)
	wantError(t, all[1].Verify(ctx, "x"), ErrMissing, "x")

	err = h.Pull(ctx, "x", []Place{all[1].place, all[2].place})
	wantError(t, err, nil, "h1: replica x: it is not in the store; h2: replica x: it is damaged")
	wantInventory(t, h.Client, Entry{ID: "x", Size: 1 << 20, Rotten: true})

	// No source is whole, but together they are.
	want(t, h.Pull(ctx, "x", []Place{all[1].place, all[3].place, all[2].place}), nil)
	wantInventory(t, h.Client, Entry{ID: "x", Size: 1 << 20})
	wantContent(t, h, "x", data)
	want(t, h.Pull(ctx, "x", nil), nil)
	want(t, len(must(os.ReadDir(filepath.Dir(h.pathOfX())))), 1)
}

func TestRotThatWasReplacedIsNotNews(t *testing.T) {
	h := hosts(t, 1)[0]
	put(t, h, "x", noise(100))
	rot(t, h.pathOfX(), 0)
	old := must(h.store.Read(t.Context(), "x", 0, 100))
	put(t, h, "x", noise(100))
	_, err := readAll(old, nil)
	wantError(t, err, ErrRotten, "x")
	wantInventory(t, h.Client, Entry{ID: "x", Size: 100})
}

func TestSnapshots(t *testing.T) {
	ctx, h := t.Context(), hosts(t, 1)[0]
	want(t, h.PutSnapshot(ctx, "a", 9, strings.NewReader("old")), nil)
	want(t, h.PutSnapshot(ctx, "a", 12, strings.NewReader("newer")), nil)
	want(t, h.PutSnapshot(ctx, "b", 10, bytes.NewReader(noise(500_000))), nil)
	wantError(t, h.PutSnapshot(ctx, "c", 13, iotest.ErrReader(io.ErrNoProgress)), io.ErrNoProgress, "")
	want(t, fmt.Sprint(must(h.ListSnapshots(ctx))), "[{b 10 500000} {a 12 5}]")
	want(t, string(must(readAll(h.ReadSnapshot(ctx, "a")))), "newer")
	want(t, must(h.Info(ctx)).Snapshot, 12)
	wantInventory(t, h.Client)

	rot(t, filepath.Join(h.dir, "snapshots/b.500000.10"), 400_000)
	_, err := readAll(h.ReadSnapshot(ctx, "b"))
	wantError(t, err, ErrRotten, "snapshot b")
	want(t, h.DeleteSnapshot(ctx, "a"), nil)
	want(t, must(h.Info(ctx)).Snapshot, 10)
}

// describe returns all that is in a folder.
func describe(t *testing.T, dir string) (text string) {
	want(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			text += fmt.Sprintln(path, info.Mode(), info.Size(), info.ModTime())
		}
		return err
	}), nil)
	return text
}

func TestFoldersThatAreNotOursAreLeftAlone(t *testing.T) {
	made := func(who Identity) func(string) {
		return func(dir string) { want(t, must(Open(t.Context(), []string{dir}, who, "theirs")).Close(), nil) }
	}
	holding := func(name, content string) func(string) {
		return func(dir string) {
			want(t, os.Mkdir(dir, 0o755), nil)
			want(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644), nil)
		}
	}
	for words, prepare := range map[string]func(dir string){
		`another cluster, "theirs"`:   made(Identity{"OTHER", 1}),
		"recovered on another head":   made(Identity{lab.Cluster, lab.Epoch + 1}),
		`not empty (it has "my.tmp")`: holding("my.tmp", "mine"),
		"use a newer gomr":            holding(labelName, `{"version": 2, "store": {}}`),
		"is damaged":                  holding(labelName, `{"version": 1, "sto`),
	} {
		top := t.TempDir()
		prepare(filepath.Join(top, "taken"))
		before := describe(t, top)
		_, err := Open(t.Context(), []string{filepath.Join(top, "new"), filepath.Join(top, "taken")}, lab, "lab")
		wantError(t, err, nil, words)
		want(t, describe(t, top), before)
	}
	a, b := t.TempDir(), t.TempDir()
	made(lab)(a)
	made(lab)(b)
	_, err := Open(t.Context(), []string{a, b}, lab, "lab")
	wantError(t, err, nil, "two different stores")
	_, err = Open(t.Context(), []string{a, a + "/inner"}, lab, "lab")
	wantError(t, err, nil, "overlap")
}

func TestAStoreIsPrivateAndLocked(t *testing.T) {
	dir := t.TempDir()
	want(t, os.Chmod(dir, 0o777), nil)
	first := openOn(t, systemDisk{}, dir)
	want(t, must(os.Stat(dir)).Mode().Perm(), 0o700)
	ctx, cancel := context.WithTimeout(t.Context(), 2*lockPoll)
	defer cancel()
	_, err := Open(ctx, []string{dir}, lab, "lab")
	wantError(t, err, nil, "in use by another agent")

	w := must(first.Create(t.Context(), "late"))
	time.AfterFunc(lockPoll, func() { _ = first.Close() })
	want(t, openOn(t, systemDisk{}, dir).Info().Store, first.Info().Store)
	wantError(t, w.Commit(), errClosed, "")
}

func TestRecoveryFindsOutWhoseAStoreIs(t *testing.T) {
	top := t.TempDir()
	dirs := []string{filepath.Join(top, "a"), filepath.Join(top, "b")}
	_, err := Open(t.Context(), dirs, Identity{}, "")
	wantError(t, err, fs.ErrNotExist, dirs[0])
	want(t, openOn(t, systemDisk{}, dirs[1]).Close(), nil)

	s := must(Open(t.Context(), dirs, Identity{}, ""))
	want(t, s.Info().Identity, lab)
	want(t, s.Info().Name, "lab")
	wantError(t, s.adopt(Identity{"OTHER", 9}), nil, "another cluster")
	wantError(t, s.adopt(Identity{lab.Cluster, 2}), nil, "another head")
	want(t, s.adopt(Identity{lab.Cluster, 4}), nil)
	want(t, s.Close(), nil)
	want(t, len(must(os.ReadDir(top))), 1)
	_, err = Open(t.Context(), dirs, lab, "lab")
	want(t, is[*ForeignError](err), true)
}

func TestVersion1Opens(t *testing.T) {
	dir := t.TempDir()
	want(t, os.CopyFS(dir, os.DirFS("testdata/v1")), nil)
	s := must(open(t.Context(), systemDisk{}, []string{dir}, Identity{}, ""))
	defer func() { want(t, s.Close(), nil) }()
	info := s.Info()
	info.Free, info.Capacity = 0, 0
	want(t, cmp.Diff(Info{Store: "SAMPLE", Identity: lab, Name: "lab", Used: 18_005, Snapshot: 7}, info), "")
	want(t, len(s.inventory()), 2)
	wantContent(t, s, "short", []byte("hello"))
	wantContent(t, s, "two-blocks", bytes.Repeat([]byte("replicas\n"), 2000))
	want(t, fmt.Sprint(s.listSnapshots()), "[{base 7 5}]")
	want(t, string(must(readAll(s.read(key{"base", true}, 0, toEnd)))), "names")
}

func FuzzNames(f *testing.F) {
	for _, name := range []string{"a.0", "a.01", "a.1.2", "a.+1", ".1", "a.", "a.9223372036854775808"} {
		f.Add(name, false)
		f.Add(name, true)
	}
	f.Fuzz(func(t *testing.T, name string, snapshot bool) {
		if k, r, ok := parseName(name, snapshot); ok {
			r.shelf = &shelf{dir: "/shelf"}
			want(t, r.path(k), "/shelf/"+name)
		}
	})
}

func FuzzLabel(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/v1/" + labelName)))
	f.Fuzz(func(t *testing.T, content []byte) {
		if l, err := parseLabel("label", content); err == nil && (l.Version != version || l.Store == "" || l.Cluster == "") {
			t.Errorf("got %+v", l)
		}
	})
}
