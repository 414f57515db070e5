package proc

import (
	"bytes"
	"os"
	"strconv"

	"github.com/shirou/gopsutil/v3/process"
)

const canWeigh = true

// weigh returns the anonymous memory of a family or, if that is within limit, any figure that is too.
func weigh(family []*process.Process, limit int64) int64 {
	// Counters give a bound for nothing, while the true figure takes a walk of the page tables.
	var bound int64
	for _, p := range family {
		if memory, err := p.MemoryInfoEx(); err == nil {
			bound += int64(memory.RSS - memory.Shared)
		}
	}
	if bound <= limit {
		return bound
	}
	var weight int64
	for _, p := range family {
		if borrowsMemory(p) {
			continue
		}
		share, known := kilobytes(readProc(p.Pid, "smaps_rollup"), "Pss_Anon:")
		if !known { // before Linux 5.3
			share = anonymousShare(readProc(p.Pid, "smaps"))
		}
		weight += share << 10
	}
	return weight
}

// borrowsMemory says whether a process seems to be between vfork and exec, when it shows its parent's figures as its own.
func borrowsMemory(p *process.Process) bool {
	parent, err := p.Ppid()
	if err != nil {
		return false
	}
	own := readProc(p.Pid, "statm")
	return bytes.Equal(own, readProc(parent, "statm")) && bytes.Equal(readProc(p.Pid, "maps"), readProc(parent, "maps"))
}

// readProc returns nothing for a process that has ended or is another user's.
func readProc(pid int32, name string) []byte {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(int(pid)) + "/" + name)
	return text
}

// kilobytes returns the figure of the first line with a label.
func kilobytes(text []byte, label string) (n int64, found bool) {
	for line := range bytes.Lines(text) {
		if rest, ok := bytes.CutPrefix(line, []byte(label)); ok {
			n, err := strconv.ParseUint(string(bytes.Trim(rest, " \tkB\n")), 10, 48)
			return int64(n), err == nil
		}
	}
	return 0, false
}

// anonymousShare sums, over the mappings of an smaps file, the kilobytes that are both anonymous and the process's share.
func anonymousShare(smaps []byte) (total int64) {
	var share int64
	for line := range bytes.Lines(smaps) {
		if n, ok := kilobytes(line, "Pss:"); ok {
			share = n
		} else if n, ok := kilobytes(line, "Anonymous:"); ok {
			total += min(share, n)
		}
	}
	return total
}
