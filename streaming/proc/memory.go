package proc

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v3/process"
)

// MemoryLimit bounds the memory of a program and its descendants together.
//
// Only anonymous pages count, and one that several processes share counts once:
// mapped files and shared memory are left out. Where the system does not give
// that figure, as on macOS, no program is killed.
type MemoryLimit struct {
	// Bytes is 0 for no limit.
	Bytes int64
	// Setting is what a user raises it with.
	Setting string
}

const (
	weighEvery = 200 * time.Millisecond
	// Weighing rests so many times as long as it worked, which bounds its cost on a host with many processes.
	restPerWork = 20
	longestRest = 3 * time.Second
)

// scales weighs all programs that have a limit, with one look at the process
// table for them all. It runs only while there are any.
var scales struct {
	mutex   sync.Mutex
	loads   map[*load]struct{}
	running bool
}

// load is a program on the scales. A nil one has no limit.
type load struct {
	leader int
	limit  int64
	// excess, unless 0, is the weight for which it was killed.
	excess atomic.Int64
}

func startWeighing(leader int, limit int64) *load {
	if limit == 0 || !canWeigh {
		return nil
	}
	l := &load{leader: leader, limit: limit}
	scales.mutex.Lock()
	defer scales.mutex.Unlock()
	if !scales.running {
		scales.running, scales.loads = true, map[*load]struct{}{}
		go runScales()
	}
	scales.loads[l] = struct{}{}
	return l
}

// stop ends the weighing. From then on the scales kill nothing of the program's.
func (l *load) stop() {
	if l != nil {
		scales.mutex.Lock()
		defer scales.mutex.Unlock()
		delete(scales.loads, l)
	}
}

func (l *load) killedAt() int64 {
	if l == nil {
		return 0
	}
	return l.excess.Load()
}

func runScales() {
	for rest := weighEvery; ; {
		time.Sleep(rest)
		loads := loadsOrStop()
		if len(loads) == 0 {
			return
		}
		began := time.Now()
		// Processes are weighed one after another, so pages that they share count
		// twice if one ends meanwhile. A second look must agree.
		var suspects []*load
		eachTooHeavy(loads, func(l *load, _ []*process.Process, _ int64) { suspects = append(suspects, l) })
		eachTooHeavy(suspects, (*load).kill)
		rest = min(max(weighEvery, restPerWork*time.Since(began)), longestRest)
	}
}

func loadsOrStop() []*load {
	scales.mutex.Lock()
	defer scales.mutex.Unlock()
	scales.running = len(scales.loads) > 0
	return slices.Collect(maps.Keys(scales.loads))
}

func eachTooHeavy(loads []*load, do func(l *load, family []*process.Process, weight int64)) {
	if len(loads) == 0 {
		return
	}
	table := readProcessTable()
	for _, l := range loads {
		family := table.familyOf(l.leader)
		if weight := weigh(family, l.limit); weight > l.limit {
			do(l, family, weight)
		}
	}
}

func (l *load) kill(family []*process.Process, weight int64) {
	scales.mutex.Lock()
	defer scales.mutex.Unlock()
	if _, running := scales.loads[l]; running {
		l.excess.Store(weight) // first, so that no death is seen without its reason
		killAll(family)
	}
}
