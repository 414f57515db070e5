package test

import (
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"
)

// A lockHolder is a `gomr fs lock` of gomr:///lock, whose command signals its name and pauses.
type lockHolder struct {
	pid  int
	wait func() result
}

func (l *lab) lock(name string, options ...string) lockHolder {
	l.t.Helper()
	args := append([]string{"fs", "lock", "gomr:///lock"}, options...)
	cmd := l.command("gomr", append(args, "--", "sh", "-c", holdLifeline+pause, "sh", name)...)
	wait := l.start(cmd)
	return lockHolder{cmd.Process.Pid, wait}
}

func (l *lab) wantLocked(options ...string) {
	l.t.Helper()
	r := l.ends(1, append(append([]string{"fs", "lock", "--no-wait", "gomr:///lock"}, options...), "--", "echo", "ran")...)
	r.wantWords(`gomr:///lock`, `locked`, `process \d+`)
	r.wantStdout("")
}

func TestLocks(t *testing.T) {
	t.Parallel()
	l := startLab(t, settings{"hosts": "node1"})
	l.watchTasks()
	readers := map[string]lockHolder{"reader1": l.lock("reader1", "--shared"), "reader2": l.lock("reader2", "--shared")}
	l.awaitSignal("reader1")
	l.awaitSignal("reader2")
	l.wantLocked()
	writer := l.lock("writer")
	for name, reader := range readers {
		if exists(t, l.signals+"/writer") {
			t.Fatalf("the writer runs while %s has the lock", name)
		}
		l.resume(name)
		reader.wait().wantStatus(0)
	}
	l.awaitSignal("writer")
	l.wantLocked("--shared")

	l.killHead()
	l.up()
	l.wantLocked()
	l.resume("writer")
	writer.wait().wantStatus(0)
	l.ends(7, "fs", "lock", "--no-wait", "gomr:///lock", "--", "sh", "-c", "exit 7")
}

// startWriter leaves a `gomr fs put` in the middle of a file, and returns its stdin.
func (l *lab) startWriter(path string) (pid int, stdin *os.File, wait func() result) {
	l.t.Helper()
	reading, stdin, err := os.Pipe()
	must(l.t, err)
	l.t.Cleanup(func() { _ = stdin.Close() })
	cmd := l.command("gomr", "fs", "put", "-", path)
	cmd.Stdin = reading
	before := len(l.hosts[0].replicaPaths("*"))
	wait = l.start(cmd)
	must(l.t, reading.Close())
	_, err = stdin.WriteString(noise(1, 2*chunkSize+100))
	must(l.t, err)
	eventually(l.t, "a chunk is stored", func() bool { return len(l.hosts[0].replicaPaths("*")) >= before+2 })
	return cmd.Process.Pid, stdin, wait
}

func TestSilentClientsLoseTheirLeases(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := startLab(t, settings{"hosts": "node1", "lease": "2s"})
			command := l.watchTasks()
			holder := l.lock("holder")
			l.awaitSignal("holder")
			writer, stdin, writerEnds := l.startWriter("gomr:///file")
			l.write("other", "of another writer")
			l.ends(1, "fs", "stat", "gomr:///file")
			l.ends(1, "fs", "put", "other", "gomr:///file").wantWords(`gomr:///file.*(being written|writing)`)

			clients := []int{writer, holder.pid, onlyChild(t, holder.pid)}
			signalAll(syscall.SIGSTOP, clients...)
			signalAll(signal, clients...)
			l.do("fs", "lock", "gomr:///lock", "--", "true")
			eventually(t, "the name is free", func() bool { return l.exec("gomr", "fs", "put", "other", "gomr:///file").status == 0 })

			signalAll(syscall.SIGCONT, clients...)
			must(t, stdin.Close())
			if held, written := holder.wait(), writerEnds(); signal == syscall.SIGSTOP {
				held.wantStatus(1)
				held.wantWords(`lock was lost`, `killed`)
				written.wantStatus(1)
				written.wantWords(`gomr:///file.*lease`)
			}
			command.waitUntilGone()
			l.do("fs", "cat", "gomr:///file").wantStdout("of another writer")
			eventually(t, "the unfinished file's replicas are deleted", func() bool { return len(l.hosts[0].replicaPaths("*")) == 1 })
		})
	}
}

func TestTrash(t *testing.T) {
	t.Parallel()
	l := startLab(t, settings{"hosts": "node1"})
	files := someFiles(1)
	l.put("gomr:///it's here", files)
	r := l.do("fs", "rm", "-r", "gomr:///it's here")
	r.wantWords(`in the trash until \d{4}-\d\d-\d\d \d\d:\d\d`)
	wantEqual(t, "what has been removed", nil, l.get("gomr:///it's here"))
	_, restore, _ := strings.Cut(r.stderr, "To restore it:\n")
	l.shell(restore)
	l.wantFiles("gomr:///it's here", files)

	l.put("gomr:///kept", map[string]string{"file": "stays"})
	l.set(settings{"trash": "1s"})
	l.up()
	l.do("fs", "rm", "-r", "gomr:///it's here")
	eventually(t, "the trash's replicas are deleted", func() bool { return len(l.hosts[0].replicaPaths("*")) == 1 })
	l.do("fs", "ls", "gomr:///.trash").wantStdout("")
	l.wantFiles("gomr:///kept", map[string]string{"file": "stays"})
}

func TestTwoOfThreeReplicasAreHealed(t *testing.T) {
	t.Parallel()
	l := startLab(t, nil)
	files := someFiles(1)
	l.put("gomr:///files", files)
	sound := l.hosts[0].replicas()
	wantEqual(t, "a host's replicas", 7, len(sound))

	// Each case has another host with the last copies, so it also reads what the case before has made.
	for i, damage := range []struct {
		name string
		// whileDown damage must be found with no one's help.
		whileDown bool
		do        func(*host)
	}{
		{"rotten replicas", false, func(h *host) { h.rot("*") }},
		{"removed replicas", false, func(h *host) { h.destroy("*") }},
		{"new disks", true, func(h *host) { must(t, os.RemoveAll(h.store(""))) }},
		{"replicas that have rotted unread", true, func(h *host) { h.rot("*") }},
	} {
		damaged := []*host{l.hosts[i%3], l.hosts[(i+1)%3]}
		if damage.whileDown {
			l.down()
		}
		for _, h := range damaged {
			damage.do(h)
		}
		if damage.whileDown {
			l.up()
		} else {
			l.wantFiles("gomr:///files", files)
			l.do("fs", "fsck", "--verify")
		}
		eventually(t, damage.name+" are healed", func() bool {
			return maps.Equal(sound, damaged[0].replicas()) && maps.Equal(sound, damaged[1].replicas())
		})
		l.awaitHealth()
	}
	l.wantFiles("gomr:///files", files)
}

func TestReplicasOfALostHostAreMadeAgain(t *testing.T) {
	t.Parallel()
	l := startLab(t, settings{"replication": 1})
	files := someFiles(1)
	l.put("gomr:///files", files)
	l.do("fs", "setrep", "--wait", "2", "gomr:///files")
	l.unplug("node1")
	l.awaitHealth()
	l.unplug("node2")
	l.wantFiles("gomr:///files", files)
}

func TestFsckNamesEveryDamagedFile(t *testing.T) {
	t.Parallel()
	l := startLab(t, nil)
	l.put("gomr:///files", map[string]string{"gone": noise(1, 100), "rotten": noise(2, 3*chunkSize), "sound": noise(3, 100)})
	gone, rotten := l.locate("gomr:///files/gone")[0], l.locate("gomr:///files/rotten")[1]
	for _, h := range l.hosts {
		h.destroy(gone.Chunk)
		h.rot(rotten.Chunk)
	}
	r := l.ends(1, "fs", "fsck", "--verify")
	r.wantPrinted(`missing +gomr:///files/gone: .* 1 of its 1 chunk`, `missing +gomr:///files/rotten: .* 1 of its 3 chunks`, `2 with missing data`)
	if strings.Contains(r.stdout, "sound") {
		t.Errorf("fsck names a sound file:\n%s", r.stdout)
	}
	l.do("cluster", "status").wantPrinted(`2 chunks with no copy`)
	l.do("fs", "fsck", "gomr:///files/sound").wantPrinted(`healthy`)

	l.ends(1, "fs", "get", "gomr:///files/rotten", "copy").wantWords(`gomr:///files/rotten`, `fsck`)
	if exists(t, l.path("copy")) {
		t.Error("get has left a part of a damaged file")
	}
	l.do("fs", "rm", "--skip-trash", "gomr:///files/gone", "gomr:///files/rotten")
	l.awaitHealth()
}
