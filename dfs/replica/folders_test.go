package replica

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"gomr/dfs/chunk"
)

func TestAFullDiskLeavesNothingAndSomeRoom(t *testing.T) {
	d := newMemDisk()
	d.capacity = map[string]int64{"a": 2 << 20}
	s := openOn(t, d, "/a")
	before := d.files()
	err := s.receive(t.Context(), key{id: "large"}, 0, bytes.NewReader(noise(2<<20-1000)))
	if wantError(t, err, ErrFull, "/a"); !slices.Equal(d.files(), before) {
		t.Errorf("left: %q", d.files())
	}
	for i := range 50 {
		err = s.Put(t.Context(), chunk.ID(fmt.Sprint(i)), noise(50_000))
	}
	wantError(t, err, ErrFull, "/a")
	if info, free := s.Info(), must(d.Space("/a")).free; free < 100_000 || info.Free >= 50_000 || len(info.Faults) > 0 {
		t.Errorf("%d bytes are free; %+v", free, info)
	}
	if err := s.receive(t.Context(), key{"names", true}, 1, bytes.NewReader(noise(50_000))); err != nil {
		t.Errorf("no room for a snapshot: %v", err)
	}
}

func TestFoldersFillByTheirRoom(t *testing.T) {
	d := newMemDisk()
	d.capacity = map[string]int64{"a": 300 << 30, "b": 100 << 30, "c": 1 << 20}
	s := openOn(t, d, "/a", "/b", "/c")
	for i := range 600 {
		put(t, s, chunk.ID(fmt.Sprint(i)), nil)
	}
	counts := map[string]int{}
	for _, r := range s.records {
		counts[r.shelf.volume.dir]++
	}
	if counts["/b"] < 75 || counts["/b"] > 225 || counts["/c"] > 0 { // seven deviations
		t.Errorf("got %v", counts)
	}
}

func TestShelvesAreBounded(t *testing.T) {
	d := newMemDisk()
	s := openOn(t, d, "/a")
	put(t, s, "first", nil)
	s.volumes[0].current.files.Store(shelfSize)
	put(t, s, "second", nil)
	if want := []string{"/a/replicas/0/first.0", "/a/replicas/1/second.0"}; !slices.Equal(d.files()[2:], want) {
		t.Errorf("got %q", d.files())
	}
}

// heard gathers a store's news.
type heard struct {
	mu              sync.Mutex
	rotten, missing []chunk.ID
	found           []Entry
	info            Info
}

func listen(t *testing.T, s *Store) *heard {
	h := &heard{}
	go func() {
		_ = s.news(t.Context(), func(news News) error {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.rotten, h.missing = append(h.rotten, news.Rotten...), append(h.missing, news.Missing...)
			h.found, h.info = append(h.found, news.Found...), news.Info
			return nil
		})
	}()
	synctest.Wait()
	return h
}

// after lets time pass, and describes the news since it was last called.
func (h *heard) after(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	slices.Sort(h.rotten)
	slices.Sort(h.missing)
	text := fmt.Sprintf("rotten %v, missing %v, %d found, %d faults", h.rotten, h.missing, len(h.found), len(h.info.Faults))
	h.rotten, h.missing, h.found = nil, nil, nil
	return text
}

func failUnder(dir string, cause error, ops ...string) func(op, name string) error {
	return func(op, name string) error {
		if strings.HasPrefix(name, dir) && (ops == nil || slices.Contains(ops, op)) {
			return cause
		}
		return nil
	}
}

func TestAFolderFailsAndComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newMemDisk()
		s := openOn(t, d, "/a", "/b")
		s.startWork()
		h := listen(t, s)
		d.setBefore(failUnder("/a", syscall.EROFS, "create"))
		for _, id := range []chunk.ID{"x", "y"} {
			put(t, s, id, noise(10))
		}
		d.setBefore(nil)
		want(t, h.after(5*time.Second), "rotten [], missing [], 0 found, 0 faults")

		d.setBefore(failUnder("/b", syscall.EIO, "open", "list", "create"))
		want(t, h.after(5*time.Second), "rotten [], missing [x y], 0 found, 1 faults")
		put(t, s, "x", noise(10))

		d.setBefore(nil)
		want(t, h.after(5*time.Second), "rotten [], missing [], 1 found, 0 faults")
		wantContent(t, s, "y", noise(10))
		want(t, s.Info().Used, 20)
		// Both of x's files go.
		want(t, s.delete([]chunk.ID{"x", "y"}, false), nil)
		want(t, len(d.files()), 4)
	})
}

func TestAStoreOpensWithoutAFolderThatFails(t *testing.T) {
	d := newMemDisk()
	d.before = failUnder("/b", syscall.EACCES)
	s := openOn(t, d, "/a", "/b")
	put(t, s, "x", nil)
	if faults := s.Info().Faults; len(faults) != 1 || !strings.Contains(faults[0], "/b is out of use") {
		t.Errorf("got %q", faults)
	}
	_, err := open(t.Context(), d, []string{"/b"}, lab, "lab")
	wantError(t, err, nil, "/b cannot be used")
}

func TestAnEmptiedFolderIsUsedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newMemDisk()
		s := openOn(t, d, "/a")
		put(t, s, "x", nil)
		id, h := s.Info().Store, listen(t, s)
		s.startWork()
		want(t, d.Remove("/a"), nil)
		wantError(t, s.Put(t.Context(), "y", nil), nil, "/a")
		want(t, h.after(7*time.Second), "rotten [], missing [x], 0 found, 0 faults")
		put(t, s, "y", nil)
		want(t, openOn(t, d.after(powerCut), "/a").Info().Store, id)
	})
}

func TestTheScrubFindsRotAndLossAgainAndAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newMemDisk()
		s := openOn(t, d, "/a")
		for _, id := range []chunk.ID{"w", "x", "y", "z"} {
			put(t, s, id, noise(100))
		}
		rot := func(name string) { want(t, d.on("rot", name, func(n *node) { n.data[50]++ }), nil) }
		rot("/a/replicas/0/w.100")
		want(t, d.Remove("/a/replicas/0/x.100"), nil)
		h := listen(t, s)
		s.startWork()
		want(t, h.after(2*time.Second), "rotten [w], missing [x], 0 found, 0 faults")
		want(t, listen(t, s).after(0), "rotten [w], missing [], 0 found, 0 faults")
		rot("/a/replicas/0/z.100")
		want(t, h.after(leastRest), "rotten [w z], missing [], 0 found, 0 faults")
		want(t, len(s.inventory()), 3)
	})
}

func TestTheScrubIsPacedAndGoesOnAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newMemDisk()
		s := openOn(t, d, "/a")
		for i := range 100 {
			put(t, s, chunk.ID(fmt.Sprintf("%02d", i)), nil)
		}
		var read []string
		d.setBefore(func(op, name string) error {
			if id, ok := strings.CutPrefix(name, "/a/replicas/0/"); ok && op == "open" {
				read = append(read, id)
				time.Sleep(100 * time.Millisecond)
			}
			return nil
		})
		s.startWork()
		time.Sleep(30*time.Second + time.Millisecond)
		want(t, s.Close(), nil)
		// Ten at once, and then one each second.
		if len(read) < 37 || len(read) > 40 {
			t.Errorf("%d were read", len(read))
		}
		s = openOn(t, d, "/a")
		s.startWork()
		time.Sleep(70 * time.Second)
		want(t, s.Close(), nil)
		for i, name := range read {
			want(t, name, fmt.Sprintf("%02d.0", i%100))
		}
		if len(read) <= 100 {
			t.Errorf("%d were read", len(read))
		}
	})
}

func BenchmarkOpenAndListAMillion(b *testing.B) {
	d := newMemDisk()
	_ = must(open(b.Context(), d, []string{"/a"}, lab, "lab")).Close()
	for i := range 1_000_000 / shelfSize {
		dir := fmt.Sprint("/a/replicas/", i)
		_ = makeDir(d, dir)
		for range shelfSize {
			d.find(dir).names[rand.Text()+".1000"] = &node{}
		}
	}
	for b.Loop() {
		s := must(open(b.Context(), d, []string{"/a"}, lab, "lab"))
		s.inventory()
		_ = s.Close()
	}
}

func TestAFolderThatHasJustGoneIsAFault(t *testing.T) {
	d := newMemDisk()
	s := openOn(t, d, "/a")
	d.setBefore(failUnder("/a", syscall.ENOENT))
	if info := s.Info(); info.Capacity != 0 || len(info.Faults) != 1 || !strings.Contains(info.Faults[0], "no such file") {
		t.Errorf("got %+v", info)
	}
}
