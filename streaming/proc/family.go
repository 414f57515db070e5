package proc

import (
	"syscall"

	"github.com/shirou/gopsutil/v3/process"
)

// processTable is one look at the host's processes.
type processTable struct {
	groupOf map[int32]int
	// members and children are by group and by parent.
	members  map[int][]int32
	children map[int32][]int32
}

func readProcessTable() processTable {
	pids, _ := process.Pids() // with none, every family is empty
	t := processTable{groupOf: make(map[int32]int, len(pids)), members: map[int][]int32{}, children: map[int32][]int32{}}
	for _, pid := range pids {
		group, err := syscall.Getpgid(int(pid))
		if err != nil || group == 0 { // it has ended, or is the kernel's
			continue
		}
		t.groupOf[pid], t.members[group] = group, append(t.members[group], pid)
		if parent, err := (&process.Process{Pid: pid}).Ppid(); err == nil {
			t.children[parent] = append(t.children[parent], pid)
		}
	}
	return t
}

// familyOf returns a leader's process group with all its descendants.
func (t processTable) familyOf(leader int) []*process.Process {
	var family []*process.Process
	seen := map[int32]bool{}
	add := func(pids ...int32) {
		for _, pid := range pids {
			if _, lives := t.groupOf[pid]; lives && !seen[pid] {
				seen[pid], family = true, append(family, &process.Process{Pid: pid})
			}
		}
	}
	add(int32(leader)) // it may have left its group
	add(t.members[leader]...)
	for i := 0; i < len(family); i++ { //nolint:intrange // the family grows meanwhile
		add(t.children[family[i].Pid]...)
	}
	return family
}

func killAll(family []*process.Process) {
	for _, member := range family {
		_ = syscall.Kill(int(member.Pid), syscall.SIGKILL) // fails if it has ended
	}
}
