package proc

import (
	"time"

	"github.com/shirou/gopsutil/v3/process"
)

// watchdog times a program whose pipes are quiet. CPU time and I/O of the
// program or its descendants count as signs of life.
type watchdog struct {
	sampledAt time.Time
	// lifeless counts the samples in a row that showed no life. Unlike a clock, it
	// stands still while the whole job is suspended.
	lifeless int
	last     activity
}

type activity struct {
	cpu time.Duration
	io  uint64 // calls that read or wrote
}

const (
	samplesPerTimeout = 4
	// An idle runtime's timers use less than one part in idleCPU of a core.
	idleCPU = 100
)

func (w *watchdog) reset() { *w = watchdog{} }

// expired is called while the pipes are quiet. Past the timeout it kills the
// program's processes.
func (w *watchdog) expired(pid int, timeout time.Duration) bool {
	if timeout == 0 {
		return false
	}
	now := time.Now()
	if w.sampledAt.IsZero() {
		w.sampledAt = now
	}
	elapsed := now.Sub(w.sampledAt)
	if elapsed < timeout/samplesPerTimeout {
		return false
	}
	family := readProcessTable().familyOf(pid)
	current := activityOf(family)
	w.lifeless++
	// The sums also fall, when a busy child ends.
	if current.io != w.last.io || (current.cpu-w.last.cpu).Abs() > elapsed/idleCPU {
		w.lifeless = 0
	}
	w.last, w.sampledAt = current, now
	if w.lifeless < samplesPerTimeout {
		return false
	}
	killAll(family)
	return true
}

// activityOf sums the figures that the system gives.
func activityOf(family []*process.Process) activity {
	var sum activity
	for _, p := range family {
		if times, err := p.Times(); err == nil {
			sum.cpu += time.Duration((times.User + times.System) * float64(time.Second))
		}
		if counters, err := p.IOCounters(); err == nil {
			sum.io += counters.ReadCount + counters.WriteCount
		}
	}
	return sum
}
