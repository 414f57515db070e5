package test

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

// swapDisk exchanges a host's data folder with another, which at first is missing.
func (h *host) swapDisk() {
	h.t.Helper()
	must(h.t, os.MkdirAll(h.path("disk"), 0o700))
	must(h.t, os.Rename(h.path("disk"), h.path("next")))
	must(h.t, os.Rename(h.store(""), h.path("disk")))
	must(h.t, os.Rename(h.path("next"), h.store("")))
}

func TestDiskThatIsNotMounted(t *testing.T) {
	t.Parallel()
	l := startLab(t, settings{"hosts": "node[1-2]", "replication": 2})
	swap := func() result {
		l.down()
		l.hosts[0].swapDisk()
		return l.up()
	}
	files := someFiles(1)
	l.put("gomr:///files", files)
	swap().wantWords(`node1: it has joined with another store`)
	l.do("cluster", "status").wantPrinted(`node1: it has joined with another store`)
	l.awaitHealth()

	l.set(settings{"replication": 1})
	l.up()
	l.put("gomr:///single", files)
	swap().wantWords(`node1 cannot join.*Mount its disks.*remove node1 --lose-data`)
	l.wantHostsUp("node2")
	l.ends(1, "cluster", "remove", "node1").wantWords(`--lose-data`)
	swap().wantNoWords("another store")
	l.wantHostsUp("node1", "node2")
	l.wantFiles("gomr:///single", files)
}

func TestOnlyHostLosesItsDisk(t *testing.T) {
	t.Parallel()
	l := startLab(t, settings{"hosts": "node1"})
	files := someFiles(1)
	l.put("gomr:///lost", files)
	l.down()
	l.hosts[0].swapDisk()
	l.ends(1, "cluster", "up").wantWords(`node1 cannot join.*--lose-data`)
	l.do("cluster", "remove", "node1", "--lose-data").wantWords(`No copy is left of 7 chunks`)
	l.do("cluster", "add", "node1")
	l.put("gomr:///new", files)
	l.wantFiles("gomr:///new", files)
}

func TestStoreThatAMistakenUpHasClaimed(t *testing.T) {
	t.Parallel()
	old := startLab(t, settings{"hosts": "node[1-2]"})
	old.put("gomr:///files", someFiles(1))
	old.down()
	l := old.elsewhere()
	l.set(settings{"hosts": nodes})
	l.up()
	l.down()
	l.do("cluster", "recover", "lab.yaml", "--force").wantWords(`node3 cannot join.*delete that one if nothing in it is wanted`)
	must(t, os.RemoveAll(l.hosts[2].store("")))
	l.up()
	l.wantHostsUp(nodes...)
	l.wantFiles("gomr:///files", someFiles(1))
}

func TestDownNamesASuspendedAgent(t *testing.T) {
	t.Parallel()
	l := startLab(t, settings{"hosts": "node[1-2]"})
	agent := l.agents()["node1"]
	signalAll(syscall.SIGSTOP, agent)
	defer signalAll(syscall.SIGCONT, agent)
	l.ends(1, "cluster", "down").wantWords(fmt.Sprintf(`seen to end on node1 \(process %d\)\. `, agent))
	l.do("cluster", "down").wantWords(`down already`)
}
