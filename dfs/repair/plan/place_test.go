package plan

import (
	"crypto/rand"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gomr/dfs/chunk"
	"gomr/dfs/replica"
)

func (r *rig) choose(request Request, counts map[string]int) {
	r.t.Helper()
	places, err := r.Choose(request)
	if err != nil || len(places) != request.Copies {
		r.t.Fatalf("%+v gives %v, %v", request, places, err)
	}
	for _, place := range places {
		counts[place.Host]++
	}
}

func TestEachFileSpreadsEvenly(t *testing.T) {
	for hosts := 2; hosts <= 7; hosts++ {
		for copies := 1; copies <= min(hosts, 3); copies++ {
			names := strings.Fields("a b c d e f g")[:hosts]
			r := running(t, strings.Join(names, " "))
			counts := make([]map[string]int, hosts) // as many writers as hosts, in step
			for i := range counts {
				counts[i] = map[string]int{}
			}
			for n := 1; n <= 40; n++ {
				for i, count := range counts {
					r.choose(Request{Copies: copies, Size: 1, File: fmt.Sprint(i)}, count)
					for _, host := range names {
						if fair := float64(n*copies) / float64(hosts); math.Abs(float64(count[host])-fair) >= 1 {
							t.Fatalf("%d chunks at %d copies on %d hosts: %v", n, copies, hosts, count)
						}
					}
					r.setFree(names[i], plenty-int64(n*i)<<20)
				}
			}
		}
	}
}

func TestSmallFilesFollowFreeSpace(t *testing.T) {
	for copies, want := range map[int]map[string]int{
		1: {"a": 300, "b": 300, "c": 600, "d": 1800},
		2: {"a": 750, "b": 750, "c": 1500, "d": 3000},
	} {
		r := running(t, "a b c d")
		for host, free := range map[string]int64{"a": 1000, "b": 1000, "c": 2000, "d": 6000} {
			r.setFree(host, free)
		}
		counts := map[string]int{}
		for i := range 3000 {
			r.choose(Request{Copies: copies, Size: 1, File: fmt.Sprint(i)}, counts)
		}
		for host := range want {
			if off := counts[host] - want[host]; off < -1 || off > 1 {
				t.Errorf("at %d copies: %v, want %v", copies, counts, want)
			}
		}
		if kept := len(r.files) + len(r.oldFiles); kept > 2*maxFiles+1 {
			t.Errorf("%d files' rotas are kept", kept)
		}
	}
}

func TestChooseRulesHostsOut(t *testing.T) {
	r := running(t, "a b c d e f")
	r.setFree("a", 99)
	r.tell(Drain{Host: "b"})
	r.leave("c")
	request := Request{Copies: 2, Size: 100, Exclude: []replica.StoreID{"d"}}
	for near, want := range map[string]string{"e": "e f", "f": "f e"} {
		request.Near = near
		if places, err := r.Choose(request); hostsOf(places) != want {
			t.Errorf("near %s: %v, %v", near, places, err)
		}
	}
	request.Copies, request.Near = 3, "a"
	_, err := r.Choose(request)
	want := "3 copies on different hosts are needed, and 2 hosts can take one; 1 is full; 1 is being removed; " +
		"1 has been tried; 1 is down: free 100 B or more on a full host, or add a host"
	if err == nil || err.Error() != want {
		t.Errorf("the error is %q, want %q", err, want)
	}
}

// load tells a new planner of n chunks, and has three stores list them all.
func load(n int) *Planner {
	config := Config{Grace: testGrace, Members: []Member{{Store: "a", Host: "a"}, {Store: "b", Host: "b"}, {Store: "c", Host: "c"}}}
	p := New(config, epoch())
	entries := make([]replica.Entry, n)
	for i := range entries {
		entries[i].ID = chunk.ID(rand.Text())
		p.Step(epoch(), Wanted{[]Chunk{{ID: entries[i].ID, Size: 1, Replication: 3}}})
	}
	for i, m := range config.Members {
		session := Session(i + 1)
		p.Step(epoch(), Joined{session, replica.Place{Store: m.Store, Host: m.Host}, replica.Info{Free: plenty}})
		for batch := range slices.Chunk(entries, 8192) {
			p.Step(epoch(), Listed{session, batch})
		}
		p.Step(epoch(), ListEnded{Session: session})
	}
	return p
}

func heapSize() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestChunkTakesLittleMemory(t *testing.T) {
	const n = 100_000
	before := heapSize()
	p := load(n)
	if each := (heapSize() - before) / n; each > 250 {
		t.Errorf("a chunk takes %d bytes", each)
	}
	if got := p.Totals(); got != (Totals{Chunks: n}) {
		t.Errorf("the totals are %+v", got)
	}
}

func BenchmarkMillionChunks(b *testing.B) {
	for b.Loop() {
		p := load(1_000_000)
		b.ReportMetric(float64(heapSize())/1e6, "MB")
		start := time.Now()
		p.Step(epoch(), Left{1})
		b.ReportMetric(time.Since(start).Seconds(), "s/leave")
	}
}

func TestAHostWhoseFoldersFailIsNotCalledFull(t *testing.T) {
	r := running(t, "a")
	r.tell(Told{r.sessions["a"], replica.News{Info: replica.Info{Faults: []string{"it has gone"}}}})
	want := "1 copy is needed, and 0 hosts can take one; 1 has no data folder that works: `gomr cluster status` says what is wrong with the folders"
	if _, err := r.Choose(Request{Copies: 1, Size: 1}); err == nil || err.Error() != want {
		t.Errorf("the error is %q, want %q", err, want)
	}
}

func TestAHostsFormerStores(t *testing.T) {
	r := running(t, "a b")
	r.want("sole", 1, "a")
	r.want("shared", 2, "a b")
	r.leave("a")
	r.arrive("a", "new")
	r.list("a", "")
	r.want("late", 1, "new")
	if all, former, latest := r.Sole("a", ""), r.Sole("a", "new"), r.Sole("a", "a"); all != 2 || former != 1 || latest != 1 {
		t.Errorf("the sole chunks are %d in all, %d in the former store, and %d in the latest", all, former, latest)
	}
}
