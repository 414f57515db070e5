package replica

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"gomr/dfs/chunk"
)

// promises has, for each file, the contents that it may be found with. "" stands for its absence.
type promises struct {
	files map[key][]string
	epoch int64
	store StoreID
}

func (p promises) clone() promises {
	p.files = maps.Clone(p.files)
	return p
}

// live takes a store through all that changes its disk. A call that fails, or has not ended, promises nothing new.
func live(t *testing.T, d *memDisk, dirs []string, p *promises) {
	s, err := open(t.Context(), d, dirs, lab, "lab")
	if err != nil {
		return
	}
	defer func() { _ = s.Close() }()
	p.store, p.epoch = s.Info().Store, lab.Epoch
	change := func(k key, sequence uint64, content string) {
		if p.files[k] == nil {
			p.files[k] = []string{""}
		}
		p.files[k] = append(slices.Clone(p.files[k]), content)
		if content == "" {
			err = s.delete([]chunk.ID{k.id}, k.snapshot)
		} else {
			err = s.receive(t.Context(), k, sequence, strings.NewReader(content))
		}
		if _, errno := errors.AsType[syscall.Errno](err); errno && content != "" {
			t.Errorf("%v could be taken for the caller's own disk's", err)
		}
		if err == nil {
			p.files[k] = []string{content}
		}
	}
	small, large, snapshot := key{id: "small"}, key{id: "large"}, key{"names", true}
	change(small, 0, "small")
	change(large, 0, string(noise(40_000)))
	change(small, 0, "small")
	change(snapshot, 1, "first")
	change(snapshot, 2, "second")
	for range 2 {
		change(large, 0, "")
	}
	if s.adopt(Identity{lab.Cluster, lab.Epoch + 1}) == nil {
		p.epoch++
	}
	change(snapshot, 0, "")
	change(key{id: "last"}, 0, "last")
}

// check opens a disk, and returns what the store then says that it has.
func check(t *testing.T, d *memDisk, dirs []string, p promises) promises {
	t.Helper()
	if p.epoch > lab.Epoch {
		if _, err := open(t.Context(), d, dirs, lab, "lab"); !is[*ForeignError](err) {
			t.Fatalf("it opens for an old epoch: %v", err)
		}
	}
	s := must(open(t.Context(), d, dirs, Identity{lab.Cluster, lab.Epoch + 1}, "lab"))
	defer func() { _ = s.Close() }()
	if info := s.Info(); p.store != "" && info.Store != p.store || len(info.Faults) > 0 {
		t.Fatalf("the store was %s, and is %+v", p.store, info)
	}
	found := promises{map[key][]string{}, lab.Epoch + 1, s.Info().Store}
	for k, allowed := range p.files {
		var content []byte
		if r, err := s.read(k, 0, toEnd); err == nil {
			content = must(io.ReadAll(r))
		} else if !errors.Is(err, ErrMissing) {
			t.Fatal(err)
		}
		if found.files[k] = []string{string(content)}; !slices.Contains(allowed, string(content)) {
			t.Fatalf("%v holds %.20q; want one of %.20q", k, content, allowed)
		}
	}
	for _, name := range d.files() {
		if strings.HasSuffix(name, tempSuffix) {
			t.Fatalf("%s is left", name)
		}
	}
	return found
}

func eachLayout(t *testing.T, test func(t *testing.T, dirs []string)) {
	for _, dirs := range [][]string{{"/a/new/data"}, {"/a/data", "/b/data"}} {
		t.Run(fmt.Sprint(len(dirs), " folders"), func(t *testing.T) { test(t, dirs) })
	}
}

func TestACrashAtAnyPointKeepsEveryPromise(t *testing.T) {
	eachLayout(t, func(t *testing.T, dirs []string) {
		d, p, crashes := newMemDisk(), promises{files: map[key][]string{}}, 0
		crash := func(op, name string) error {
			crashes++
			t.Logf("before %s %s", op, name)
			for _, e := range []ending{powerCut, namesFirst, processKilled} {
				// What the next store lists, a head counts on.
				next := d.after(e)
				found := check(t, next, dirs, p.clone())
				check(t, next.after(powerCut), dirs, found)
			}
			return nil
		}
		d.before = crash
		live(t, d, dirs, &p)
		if _ = crash("the", "end"); crashes < 80 || !slices.Equal(p.files[key{id: "last"}], []string{"last"}) {
			t.Errorf("after %d crashes: %.20q", crashes, p.files[key{id: "last"}])
		}
	})
}

func TestAFailureOfAnyOperationKeepsEveryPromise(t *testing.T) {
	eachLayout(t, func(t *testing.T, dirs []string) {
		for _, cause := range []error{syscall.EIO, syscall.ENOSPC} {
			for _, lasting := range []bool{false, true} {
				for n, reached := 1, true; reached; n++ {
					d, p, count := newMemDisk(), promises{files: map[key][]string{}}, 0
					d.before = func(op, name string) error {
						if count++; count == n {
							t.Logf("%s %s fails: %v", op, name, cause)
						}
						if count == n || lasting && count > n {
							return cause
						}
						return nil
					}
					live(t, d, dirs, &p)
					reached = count >= n
					for _, e := range []ending{powerCut, namesFirst, processKilled} {
						check(t, d.after(e), dirs, p)
					}
				}
			}
		}
	})
}

func TestPutsShareTheirFolderSyncs(t *testing.T) {
	d := newMemDisk()
	s := openOn(t, d, "/a")
	put(t, s, "first", nil)
	const writers = 32
	var syncs atomic.Int32
	var done sync.WaitGroup
	d.setBefore(func(op, _ string) error {
		if op == "syncdir" && syncs.Add(1) == 1 {
			for s.volumes[0].current.changes.Load() <= writers {
				runtime.Gosched()
			}
		}
		return nil
	})
	for i := range writers {
		done.Go(func() { put(t, s, chunk.ID(fmt.Sprint(i)), nil) })
	}
	if done.Wait(); syncs.Load() > 2 {
		t.Errorf("%d syncs", syncs.Load())
	}
	if n := len(openOn(t, d.after(powerCut), "/a").inventory()); n != writers+1 {
		t.Errorf("%d replicas are left", n)
	}
}
