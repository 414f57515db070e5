package shuffle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"gomr/conf"
	"gomr/dfs/chunk"
	"gomr/streaming/frame"
)

// cluster has every map's chunk in one store, and each also in its holder's. The holder "" merges.
type cluster struct {
	t       testing.TB
	whole   *chunk.Store
	dirs    map[chunk.Holder]string
	stores  map[chunk.Holder]*chunk.Store
	chunks  []chunk.ID
	holders []chunk.Holder

	mu       sync.Mutex
	requests map[chunk.Holder]int
	// spoil, unless nil, gives what arrives of a holder's stream.
	spoil func(from chunk.Holder, try int, sent []byte) io.Reader
}

func newCluster(t testing.TB) *cluster {
	return &cluster{t: t, whole: must(chunk.OpenStore(t.TempDir(), 1<<30)), dirs: map[chunk.Holder]string{}, stores: map[chunk.Holder]*chunk.Store{}}
}

func (c *cluster) store(holder chunk.Holder) *chunk.Store {
	if c.stores[holder] == nil {
		c.dirs[holder] = c.t.TempDir()
		c.stores[holder] = must(chunk.OpenStore(c.dirs[holder], 1<<30))
	}
	return c.stores[holder]
}

func (c *cluster) place(id chunk.ID, holder chunk.Holder) {
	if err := c.store(holder).CopyFrom(c.t.Context(), chunk.Mount(nil, c.whole), id); err != nil {
		c.t.Fatal(err)
	}
	c.chunks, c.holders = append(c.chunks, id), append(c.holders, holder)
}

// fill places a map of so many records on each holder.
func (c *cluster) fill(count int, holders ...chunk.Holder) *cluster {
	for i, holder := range holders {
		records := make([]record, count)
		for j := range records {
			records[j] = record{fmt.Sprint(j * 7919 % 10007), fmt.Sprint(i, "/", j)}
		}
		c.place(sortInto(c.whole, conf.Shuffle{}, 1, frame.NewEncoder(conf.Framing{Separator: "\t"}), records), holder)
	}
	return c
}

func (c *cluster) fetch(ctx context.Context, from chunk.Holder, request Request) (io.ReadCloser, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests[from]++
	var sent bytes.Buffer
	if err := Send(ctx, c.stores[from], request, &sent); err != nil || c.spoil == nil {
		return io.NopCloser(&sent), err
	}
	return io.NopCloser(c.spoil(from, c.requests[from], sent.Bytes())), nil
}

func (c *cluster) spread(query Query) Query {
	c.requests = map[chunk.Holder]int{}
	query.Chunks, query.Holders, query.Fetch = c.chunks, c.holders, c.fetch
	return query
}

func (c *cluster) local(query Query) []byte {
	query.Chunks = c.chunks
	return must(mergeAll(c.t.Context(), c.whole, query))
}

// merge also checks that the merge leaves nothing in its store.
func (c *cluster) merge(ctx context.Context, query Query) ([]byte, error) {
	store := c.store("")
	before := len(must(os.ReadDir(c.dirs[""])))
	merged, err := mergeAll(ctx, store, c.spread(query))
	if after := len(must(os.ReadDir(c.dirs[""]))); after != before {
		c.t.Errorf("the store went from %d files to %d", before, after)
	}
	return merged, err
}

func mergeAll(ctx context.Context, store *chunk.Store, query Query) ([]byte, error) {
	merger, err := Merge(ctx, store, query, Limits{FanIn: 4})
	if err != nil {
		return nil, err
	}
	defer merger.Close()
	return io.ReadAll(merger)
}

func TestPlacesNeverChangeTheStream(t *testing.T) {
	for name, shape := range keyShapes {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				t.Parallel()
				checkPlacement(t, rand.New(rand.NewPCG(seed, uint64(len(name)))), shape, seed%2 == 0)
			})
		}
	}
}

func checkPlacement(t *testing.T, rng *rand.Rand, shape func(*rand.Rand) string, byRanges bool) {
	t.Helper()
	const reducers = 3
	c, hosts := newCluster(t), 1+rng.IntN(7)
	encoder := frame.NewEncoder(conf.Framing{Protocol: []conf.Protocol{conf.Lines, conf.RawBytes}[rng.IntN(2)], Separator: "\t"})
	var samples []Samples
	for range 1 + rng.IntN(8) {
		records := make([]record, []int{0, 3, 500, 20_000}[rng.IntN(4)])
		for i := range records {
			records[i] = record{shape(rng), randomValue(rng, i)}
		}
		sorter := must(NewSorter(c.whole, conf.Shuffle{}, map[bool]int{true: 1, false: reducers}[byRanges], Limits{}))
		if byRanges {
			sorter.ByRanges(128, nil)
		}
		batch := batchOf(records)
		err := sorter.Add(batch, must(encoder.Encode(batch)))
		id, _, commitErr := sorter.Commit()
		c.place(must(id, errors.Join(err, commitErr)), chunk.Holder(strings.Repeat("h", rng.IntN(hosts+1))))
		samples = append(samples, sorter.Samples())
	}
	for partition := range reducers {
		query := Query{Partition: partition}
		if byRanges {
			query = Query{Range: RangeOf(ChooseCuts(samples, reducers), partition)}
		}
		want := c.local(query)
		if got, err := c.merge(t.Context(), query); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("partition %d has %d bytes, not the %d of a local merge: %v", partition, len(got), len(want), err)
		}
		for holder, n := range c.requests {
			if n != 1 || holder == "" {
				t.Errorf("%q got %d requests", holder, n)
			}
		}
		query.Chunks = []chunk.ID{must(Extract(t.Context(), c.store(""), c.spread(query), Limits{FanIn: 3}))}
		if got, err := mergeAll(t.Context(), c.store(""), query); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("the extract of partition %d has %d bytes, not %d: %v", partition, len(got), len(want), err)
		}
	}
}

func TestRestartFetchesNothing(t *testing.T) {
	c := newCluster(t).fill(3000, "a", "", "b", "a")
	merger := must(Merge(t.Context(), c.store(""), c.spread(Query{}), Limits{FanIn: 2}))
	defer merger.Close()
	must(merger.Read(make([]byte, 1001)))
	if err := merger.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := must(io.ReadAll(merger)); !bytes.Equal(got, c.local(Query{})) || merger.RecordsRead() != 12_000 || c.requests["a"] != 1 {
		t.Errorf("got %d records, after %v requests", merger.RecordsRead(), c.requests)
	}
}

func TestACutStreamIsTriedAgain(t *testing.T) {
	c := newCluster(t).fill(2, "a", "a", "", "a")
	want := c.local(Query{})
	for cut, more := 0, true; more; cut++ {
		c.spoil = func(_ chunk.Holder, try int, sent []byte) io.Reader {
			switch try {
			case 1:
				more = cut < len(sent)-1
				return bytes.NewReader(sent[:cut])
			case 2:
				return io.MultiReader(bytes.NewReader(sent[:len(sent)/2]), iotest.ErrReader(errors.New("reset")))
			default:
				return bytes.NewReader(sent)
			}
		}
		if got, err := c.merge(t.Context(), Query{}); err != nil || !bytes.Equal(got, want) || c.requests["a"] != 3 {
			t.Fatalf("cut at %d: got %q, %v after %d requests", cut, got, err, c.requests["a"])
		}
	}
}

func (c *cluster) wantUnread(cause string, places ...int) {
	c.t.Helper()
	var want []chunk.Copy
	for _, place := range places {
		want = append(want, chunk.Copy{Chunk: c.chunks[place], Holder: c.holders[place]})
	}
	_, err := c.merge(c.t.Context(), Query{})
	if unread, ok := errors.AsType[*chunk.UnreadError](err); !ok || !slices.Equal(unread.Copies, want) || !strings.Contains(err.Error(), cause) {
		c.t.Errorf("got %v; want %q for %v", err, cause, want)
	}
}

func TestOnlyBadCopiesAreBlamed(t *testing.T) {
	c := newCluster(t).fill(10_000, "a", "a", "b", "a", "", "a", "")
	path := filepath.Join(c.dirs["a"], string(c.chunks[1]))
	stored := must(os.ReadFile(path))
	stored[len(stored)/2] ^= 1
	if err := os.WriteFile(path, stored, 0o600); err != nil {
		t.Fatal(err)
	}
	c.wantUnread("on a cannot be read: corrupt chunk", 1)
	_ = c.stores["a"].Remove(c.chunks[5])
	c.wantUnread("no such file", 1, 5)
	_, _ = c.stores[""].Remove(c.chunks[4]), c.stores[""].Remove(c.chunks[6])
	c.wantUnread("no such file", 4, 6)
}

func TestAHolderOutOfReachLosesAllItsCopies(t *testing.T) {
	c := newCluster(t).fill(10, "a", "b", "a", "")
	c.spoil = func(from chunk.Holder, _ int, sent []byte) io.Reader {
		if from == "a" {
			return io.MultiReader(bytes.NewReader(sent[:len(sent)-1]), iotest.ErrReader(errors.New("no route")))
		}
		return bytes.NewReader(sent)
	}
	c.wantUnread("on a cannot be read: no route", 0, 2)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.merge(ctx, Query{}); !errors.Is(err, context.Canceled) || errors.As(err, new(*chunk.UnreadError)) {
		t.Errorf("a merge that was stopped gave %v", err)
	}
}

func TestAnotherChunksShareIsRefused(t *testing.T) {
	c := newCluster(t).fill(10, "a")
	c.spoil = func(_ chunk.Holder, _ int, sent []byte) io.Reader {
		return bytes.NewReader(bytes.ReplaceAll(sent, []byte(c.chunks[0]), bytes.ToLower([]byte(c.chunks[0]))))
	}
	c.wantUnread(errBadNote.Error(), 0)
}

func TestDigestFollowsRecordsAndNotBatches(t *testing.T) {
	digest := func(step int, records ...record) uint64 {
		var d Digest
		encoder := frame.NewEncoder(conf.Framing{Protocol: conf.ValueLines})
		for some := range slices.Chunk(records, step) {
			batch := batchOf(some)
			d.Add(must(encoder.Encode(batch)))
			d.AddKeys(batch)
		}
		return d.Sum()
	}
	want := digest(3, record{"a", "1"}, record{"bc", "2"}, record{"d", "3"})
	if got := digest(1, record{"a", "1"}, record{"bc", "2"}, record{"d", "3"}); got != want {
		t.Errorf("batches changed the digest from %x to %x", want, got)
	}
	for _, other := range [][]record{{{"ab", "1"}, {"c", "2"}, {"d", "3"}}, {{"a", "1"}, {"bc", "2"}, {"d", "4"}}, {{"a", "1"}, {"bc", "2"}}} {
		if digest(3, other...) == want {
			t.Errorf("%v has the same digest", other)
		}
	}
}

func FuzzFetch(f *testing.F) {
	c := newCluster(f).fill(3, "a")
	var sent bytes.Buffer
	if err := Send(f.Context(), c.stores["a"], Request{Chunks: c.chunks}, &sent); err != nil {
		f.Fatal(err)
	}
	f.Add(bytes.ReplaceAll(sent.Bytes(), []byte(c.chunks[0]), bytes.Repeat([]byte("X"), len(c.chunks[0]))))
	store := c.store("")
	f.Fuzz(func(t *testing.T, stream []byte) {
		query := Query{Chunks: []chunk.ID{chunk.ID(strings.Repeat("X", len(c.chunks[0])))}, Holders: c.holders}
		query.Fetch = func(context.Context, chunk.Holder, Request) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(stream)), nil
		}
		merger, err := Merge(t.Context(), store, query, Limits{})
		if err == nil {
			merger.Close()
		} else if !errors.As(err, new(*chunk.UnreadError)) && !errors.Is(err, chunk.ErrCorrupt) {
			t.Fatal(err)
		}
	})
}
