package chunk

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gomr/dfs"
)

// copies is one chunk in the stores of a, b and c.
type copies struct {
	id      ID
	data    []byte
	stores  map[Holder]*Store
	reached []Holder
}

func newCopies(t *testing.T) *copies {
	t.Helper()
	c := &copies{data: randomBytes(rand.New(rand.NewPCG(4, 4)), 2*copyBufferSize+77), stores: map[Holder]*Store{}}
	for _, holder := range []Holder{"a", "b", "c"} {
		c.stores[holder] = must(OpenStore(t.TempDir(), 1<<30))
	}
	c.id = put(c.stores["a"], c.data, len(c.data))
	for _, holder := range []Holder{"b", "c"} {
		if err := c.stores[holder].CopyFrom(t.Context(), Mount(nil, c.stores["a"]), c.id); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func (c *copies) mount(self Holder, holders ...Holder) *Spread {
	return MountPlaces(nil, Places{c.id: holders}, self, func(holder Holder) dfs.FileSystem {
		c.reached = append(c.reached, holder)
		return Mount(nil, c.stores[holder])
	})
}

// damage flips a bit of a's copy.
func (c *copies) damage(t *testing.T, at int) {
	t.Helper()
	path := must(c.stores["a"].path(c.id))
	stored := must(os.ReadFile(path))
	stored[at] ^= 1
	if err := os.WriteFile(path, stored, 0o600); err != nil {
		t.Fatal(err)
	}
}

func (c *copies) read(ctx context.Context, files dfs.FileSystem) ([]byte, error) {
	f, err := files.Open(ctx, c.id.Path())
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(io.NewSectionReader(f, 0, 1<<40))
}

func TestOwnCopyIsReadFirst(t *testing.T) {
	c := newCopies(t)
	for _, holders := range [][]Holder{{"a", "b", "c"}, nil} {
		c.reached = nil
		if got, err := c.read(t.Context(), c.mount("b", holders...)); err != nil || !bytes.Equal(got, c.data) {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
		if !slices.Equal(c.reached, []Holder{"b"}) {
			t.Errorf("with holders %v it reached %v", holders, c.reached)
		}
	}
}

func TestReadGoesOnFromAnotherCopy(t *testing.T) {
	c := newCopies(t)
	c.damage(t, 5*blockSize)
	_ = c.stores["b"].Remove(c.id)
	files := c.mount("a", "a", "b", "c")
	if got, err := c.read(t.Context(), files); err != nil || !bytes.Equal(got, c.data) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
	if want := []Copy{{c.id, "a"}, {c.id, "b"}}; !slices.Equal(files.Bad(), want) {
		t.Errorf("Bad = %v, want %v", files.Bad(), want)
	}
	c.reached = nil
	if info, err := files.Stat(t.Context(), c.id.Path()); err != nil || info.Size != int64(len(c.data)) || !slices.Equal(c.reached, []Holder{"c"}) {
		t.Errorf("Stat = %+v, %v, by way of %v", info, err, c.reached)
	}
}

func TestNoCopyLeftNamesEachCause(t *testing.T) {
	c := newCopies(t)
	c.damage(t, 5*blockSize)
	_ = c.stores["b"].Remove(c.id)
	files := c.mount("c", "a", "b")
	got, err := c.read(t.Context(), files)
	unread, ok := errors.AsType[*UnreadError](err)
	if !ok || !slices.Equal(unread.Copies, []Copy{{c.id, "a"}, {c.id, "b"}}) || !bytes.HasPrefix(c.data, got) || len(files.Bad()) > 0 {
		t.Fatalf("got %#v after %d bytes, with Bad %v", err, len(got), files.Bad())
	}
	for _, want := range []string{"on a cannot be read: corrupt chunk", "on b cannot be read: open "} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%q lacks %q", err, want)
		}
	}
	if !errors.Is(err, ErrCorrupt) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v has lost a cause", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.read(ctx, files); !errors.Is(err, context.Canceled) || errors.As(err, &unread) {
		t.Errorf("a reader that gave up got %v", err)
	}
}

func TestALinksEndIsNotTheDatasEnd(t *testing.T) {
	if err := UnreadFrom("a", &fs.PathError{Op: "read", Err: io.EOF}, "id"); errors.Is(err, io.EOF) {
		t.Errorf("%v matches io.EOF", err)
	}
}

func TestCopyIsWholeOrAbsent(t *testing.T) {
	c := newCopies(t)
	c.damage(t, len(c.data)-1)
	store := must(OpenStore(t.TempDir(), 0))
	err := store.CopyFrom(t.Context(), c.mount("", "a"), c.id)
	if left := must(os.ReadDir(store.dir)); !errors.Is(err, ErrCorrupt) || len(left) > 0 || store.size.Load() != 0 {
		t.Errorf("a copy of a damaged chunk gave %v, and left %v", err, left)
	}
}

func TestCopyReplacesOnlyADamagedOne(t *testing.T) {
	c := newCopies(t)
	store := c.stores["a"]
	size := store.size.Load()
	c.damage(t, 3)
	for range 2 {
		if err := store.CopyFrom(t.Context(), c.mount("a", "b"), c.id); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := c.read(t.Context(), Mount(nil, store)); err != nil || !bytes.Equal(got, c.data) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	if len(c.reached) != 1 || store.size.Load() != size || len(must(os.ReadDir(store.dir))) != 1 {
		t.Errorf("it fetched %d times, and the store went from %d to %d bytes", len(c.reached), size, store.size.Load())
	}
}

func TestListLeavesOutWhatIsUnfinished(t *testing.T) {
	store := must(OpenStore(t.TempDir(), 0))
	want := []ID{put(store, []byte("one"), 3), put(store, nil, 1)}
	slices.Sort(want)
	unfinished := must(store.Create())
	defer unfinished.Discard()
	must(unfinished.Write(make([]byte, 100)))
	if err := os.Mkdir(filepath.Join(store.dir, "folder"), 0o700); err != nil {
		t.Fatal(err)
	}
	if got := must(store.List()); !slices.Equal(got, want) {
		t.Errorf("List = %v, want %v", got, want)
	}
}
