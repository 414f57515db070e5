package test

import (
	"compress/gzip"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestClusterFromUpToDown(t *testing.T) {
	t.Parallel()
	l := newLab(newCluster(t), settings{"launcher": "ssh", "hosts": "node[1-2]", "replication": 2})
	l.up().wantWords(`lab is up, with 2 hosts \(4 slots\)`, `2 copies`)
	files := someFiles(1)
	l.put("gomr:///files", files)

	head, agents := l.status().Head.PID, l.agents()
	l.up()
	wantEqual(t, "the head after a second up", head, l.status().Head.PID)
	wantEqual(t, "the agents after a second up", agents, l.agents())

	l.ends(1, "cluster", "remove", "node1").wantWords(`node1`, `replication 2`, `--fewer-copies`)
	l.do("cluster", "add", "node3")
	l.wantHostsUp(nodes...)
	l.do("cluster", "remove", "node1")
	l.wantHostsUp("node2", "node3")
	for _, chunk := range l.locate("gomr:///files/deep/er/large") {
		wantEqual(t, "the hosts of a chunk once node1 has left", []string{"node2", "node3"}, chunk.Hosts)
	}

	l.down()
	l.wantNoProcess(time.Now())
	wantEqual(t, "the head's processes after down", nil, runningFrom(l.state("")))
	l.ends(1, "fs", "ls").wantWords(`lab is down`, `gomr cluster up`)
	l.down()

	// Only the copies that the drain made are left.
	l.hosts[0].destroy("*")
	l.hosts[1].destroy("*")
	l.do("cluster", "up")
	l.wantHostsUp("node2", "node3")
	l.wantFiles("gomr:///files", files)
}

func TestClusterOfThisMachine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.mayStartClusters()
	s.write("in", numbers(3))
	s.shell(`gomr cluster up; gomr fs put in gomr:in; gomr cluster down; gomr cluster up
		gomr run -i gomr:in -r 'wc -l' -o gomr:out --cluster default; gomr fs cat gomr:out/part-00000 | tr -d ' '`).wantStdout("3\n")
}

func TestLostAgentIsLaunchedAgain(t *testing.T) {
	t.Parallel()
	l := startLab(t, nil)
	files := someFiles(1)
	l.put("gomr:///files", files)
	l.unplug("node1")
	l.unplug("node2")
	l.wantFiles("gomr:///files", files)
	l.do("fs", "fsck").wantPrinted(`short +gomr:///files/small: down to 1 of 3`)
	eventually(t, "status gives the reason", func() bool { return strings.Contains(l.do("cluster", "status").stdout, "no such pod") })

	l.resume("node1.down")
	l.resume("node2.down")
	eventually(t, "the hosts are back", func() bool { return len(l.agents()) == 3 })
	l.awaitHealth()
}

// snapshotHas reports whether a snapshot on the host has a name. Each must fit in a checksummed block.
func (h *host) snapshotHas(name string) bool {
	return len(filesUnder(h.t, h.store("snapshots"), func(content string) bool {
		_, packed, _ := strings.Cut(content, "gomr-snapshot\n\x01")
		changes, err := gzip.NewReader(strings.NewReader(packed))
		if err != nil {
			return false
		}
		text, _ := io.ReadAll(changes) // checksums follow the stream
		return strings.Contains(string(text), name)
	})) > 0
}

func TestRecoverOnANewHead(t *testing.T) {
	t.Parallel()
	old := startLab(t, nil)
	files := someFiles(1)
	old.put("gomr:///first", files)
	old.do("fs", "mv", "gomr:///first", "gomr:///renamed")
	eventually(t, "the change is in the snapshots", func() bool {
		return !slices.ContainsFunc(old.hosts, func(h *host) bool { return !h.snapshotHas("renamed") })
	})
	listing := old.listing()
	old.killHead()

	l := old.elsewhere()
	l.do("cluster", "recover", "lab.yaml").wantWords(`Recovered 4 files`)
	wantSameText(t, "the names", listing, l.listing())
	l.wantFiles("gomr:///renamed", files)
	l.put("gomr:///later", files)
	l.awaitHealth()
	l.ends(1, "cluster", "recover", "lab.yaml").wantWords(`nothing was changed`)
	l.down()

	old.ends(1, "cluster", "up", "lab.yaml").wantWords(`recover`)
	old.down()
	l.up()
	l.wantFiles("gomr:///later", files)
}

func TestAgentThatIsStartedByHandDialsAgain(t *testing.T) {
	t.Parallel()
	l := newLab(newCluster(t), settings{"launcher": "none", "hosts": "node1"})
	head := l.command("gomr", "coordinator", "lab.yaml")
	headEnds := l.start(head)
	eventually(t, "the head answers", func() bool { return l.exec("gomr", "cluster", "status").status == 0 })

	machine := l.elsewhere()
	machine.write("credentials", readFile(t, l.status().Credentials))
	agent := machine.command("gomr", "agent", "--cluster", "./credentials", "--name", "node1", "--data", "data")
	agentEnds := machine.start(agent)
	eventually(t, "the agent has joined", func() bool { return len(l.agents()) == 1 })
	files, agents := someFiles(1), l.agents()
	l.put("gomr:///files", files)

	must(t, head.Process.Kill())
	headEnds()
	l.up()
	eventually(t, "the agent has joined again", func() bool { return len(l.agents()) == 1 })
	wantEqual(t, "the agent", agents, l.agents())
	l.wantFiles("gomr:///files", files)
	l.shell("echo a | gomr run -m 'tr a b'").wantStdout("b\n")

	must(t, agent.Process.Signal(syscall.SIGTERM))
	agentEnds().wantStatus(0)
}

func TestAnotherMachineNeedsOnlyTheCredentials(t *testing.T) {
	t.Parallel()
	l := startLab(t, nil)
	credentials := l.status().Credentials
	info, err := os.Stat(credentials)
	must(t, err)
	wantEqual(t, "the credentials' mode", 0o600, info.Mode().Perm())

	guest := l.elsewhere()
	guest.ends(1, "fs", "ls").wantWords(`no cluster lab`, `credentials`)
	guest.write("copy", readFile(t, credentials))
	guest.env = append(guest.env, "GOMR_CLUSTER=./copy")
	guest.put("gomr:///in", map[string]string{"a": "b\na\n"})
	guest.script("upper.sh", "tr a-z A-Z")
	guest.run("-i", "gomr:///in", "-m", "./upper.sh", "-r", "cat").wantStdout("A\nB\n")
	guest.submit(true, "-i", "gomr:///in", "-m", "./upper.sh", "-o", "gomr:///out")().wantStatus(0)
	l.wantFiles("gomr:///out", map[string]string{"_SUCCESS": "", "part-00000": "B\nA\n"})
	wantEqual(t, "the jobs that each machine sees", l.jobs(), guest.jobs())

	// The file outlasts a restart, but not a new authority.
	l.down()
	l.up()
	guest.wantHostsUp(nodes...)
	l.down()
	must(t, os.Remove(l.state("authority")))
	l.up()
	guest.ends(1, "fs", "cat", "gomr:///in/a").wantWords(`credentials`)
	l.do("fs", "cat", "gomr:///in/a").wantStdout("b\na\n")
}
