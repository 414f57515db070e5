package test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	netstat "github.com/shirou/gopsutil/v3/net"
)

// writeLines writes the lines 1 to n, a file for each, and returns them.
func (s *sandbox) writeLines(n int) string {
	s.t.Helper()
	for i := range n {
		s.write(fmt.Sprintf("in/%03d", i), fmt.Sprintln(i+1))
	}
	return numbers(n)
}

// meet is a line for a script. It waits until tasks have started on so many hosts.
func meet(hosts int) string {
	return fmt.Sprintf(`touch "$SIGNALS/met-$NODE"; until [ $(ls "$SIGNALS" | grep -c ^met-) -ge %d ]; do sleep 0.02; done`+"\n", hosts)
}

func TestTasksRunOnTheHostsAndNotHere(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.writeLines(6)
	c.script("where.sh", meet(2)+`echo "${NODE:-here}"`)
	c.run("-i", "in", "-m", "./where.sh", "-r", "uniq", "--hosts", "node[1-2]", "--ssh-config", c.sshConfig, "--slots", "1").
		wantStdout("node1\nnode2\n")
	c.wantNothingLeft()
}

func TestSettingsAreEachHosts(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.writeLines(9)
	c.script("where.sh", `touch "$SIGNALS/met-$GOMR_TASK"; until [ $(ls "$SIGNALS" | grep -c ^met-) = 9 ]; do sleep 0.02; done
		case $TMPDIR in "$HOME"/big/*) echo "$NODE" ;; *) echo "$TMPDIR" ;; esac`)
	c.run("-i", "in", "-m", "./where.sh", "-r", "uniq -c | tr -d ' '", "--slots", "3", "--memory", "64MiB", "--scratch", "~/big").
		wantStdout("3node1\n3node2\n3node3\n")
}

func TestSubmittersEnvironmentDoesNotTravel(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.env = append(c.env, "PRIVATE=of the submitter")
	c.write("in", "a\n")
	c.script("show.sh", `echo "${PRIVATE-unset} $HANDED $NODE $HOME"`)
	want := "unset over node1 " + c.hosts[0].home
	c.run("-i", "in", "-m", "./show.sh", "--env", "HANDED=over", "--hosts", "node1").wantStdout(want + "\n")
	c.succeeds(job("show.sh", "NONE", "--hosts", "node1", "-cmdenv", "HANDED=over")...)
	c.wantOutput(want + "\t\n")
}

// closedPort returns a port on loopback that is taken, and where nothing listens.
func closedPort(t reporter) int {
	t.Helper()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	must(t, err)
	syscall.CloseOnExec(fd)
	t.Cleanup(func() { must(t, syscall.Close(fd)) })
	must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(fd)
	must(t, err)
	return address.(*syscall.SockaddrInet4).Port
}

// configure puts lines in front of the cluster's SSH configuration, where they win.
func (c *cluster) configure(format string, args ...any) {
	c.t.Helper()
	must(c.t, os.WriteFile(c.sshConfig, fmt.Appendf(nil, "%s\n%s", fmt.Sprintf(format, args...), readFile(c.t, c.sshConfig)), 0o600))
}

// runWithout runs a job that must succeed although node2 cannot join it. The job
// lasts until the reason has been given.
func (c *cluster) runWithout(reason string, options ...string) {
	c.t.Helper()
	want := c.writeLines(6)
	c.script("point.sh", pointScript)
	c.signal("maps.held")
	c.write("log", "")
	args := []string{"-c", `exec gomr run -i in -m './point.sh maps' -r cat "$@" 2>log`, "sh"}
	wait := c.start(c.command("sh", append(args, options...)...))
	for deadline := time.Now().Add(patience); !strings.Contains(c.read("log"), "gomr: "); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("node2 is not refused; maps ran on %q, and stderr has:\n%s", c.reached(atMaps), c.read("log"))
		}
	}
	c.resume("maps.held")
	r := wait()
	r.stderr = c.read("log")
	r.wantStatus(0)
	r.wantStdout(want)
	r.wantReason("node2", reason)
	r.wantNoWords(controls)
	if slices.Contains(c.reached(atMaps), "node2") {
		c.t.Errorf("a task ran on node2")
	}
	c.wantNoProcess(time.Now())
}

func TestJobGoesOnWithoutAHostThatCannotJoin(t *testing.T) {
	t.Parallel()
	const otherKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
	for name, test := range map[string]func(c *cluster){
		"nothing listens": func(c *cluster) {
			c.configure("Host node2\n\tPort %d", closedPort(c.t))
			c.runWithout(`refused`)
		},
		"an unknown host key": func(c *cluster) {
			c.configure("Host node2\n\tUserKnownHostsFile %s", filepath.Join(c.signals, "known"))
			c.runWithout(`key.*(unknown|not known|not in)|unknown.*key`)
		},
		"a changed host key": func(c *cluster) {
			must(c.t, os.WriteFile(filepath.Join(c.signals, "known"), []byte("old "+otherKey+"\n"), 0o600))
			c.configure("Host node2\n\tHostKeyAlias old\n\tUserKnownHostsFile %s", filepath.Join(c.signals, "known"))
			c.runWithout(`key.*(changed|differs)`)
		},
		"another kind of machine": func(c *cluster) {
			c.hosts[1].install("uname", `for flag; do case $flag in -s) echo Linux ;; -m) echo riscv64 ;; *) echo Linux riscv64 ;; esac; done | xargs`)
			c.runWithout(`riscv64`)
		},
		"no place for scratch": func(c *cluster) {
			must(c.t, os.WriteFile(filepath.Join(c.hosts[1].home, "big"), nil, 0o600))
			c.runWithout(`big`, "--scratch", "~/big")
		},
		"a program is missing": func(c *cluster) {
			c.hosts[0].install("rare", "cat")
			c.hosts[2].install("rare", "cat")
			c.runWithout(`rare`, "-c", "rare")
		},
		"an interpreter is missing": func(c *cluster) {
			c.hosts[0].install("rare", "cat")
			c.hosts[2].install("rare", "cat")
			c.write("combine.rare", "#!/usr/bin/env rare\n")
			c.runWithout(`rare`, "-c", "./combine.rare")
		},
		"setup fails": func(c *cluster) {
			c.hosts[0].install("rare-setup", "")
			c.hosts[2].install("rare-setup", "")
			c.runWithout(`rare-setup`, "--setup", ". rare-setup")
		},
		"the launcher fails": func(c *cluster) {
			launcher := filepath.Join(c.signals, "launcher")
			writeProgram(c.t, launcher, `[ "$1" != node2 ] || { printf 'no such\033[2J pod\n' >&2; exit 1; }; exec `+c.launcher+` "$1"`)
			c.runWithout(`no such.*pod`, "--launcher", launcher+" {host}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newCluster(t))
		})
	}
}

func TestNoHostJoins(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.write("in", "a\n")
	c.configure("Host node1 node2\n\tPort %d", closedPort(t))
	c.configure("Host node3\n\tUserKnownHostsFile %s", filepath.Join(c.signals, "known"))
	for _, r := range []result{c.runEnds(1, "-i", "in", "-o", "out"), c.fails(exitFailed, job("cat", "cat")...)} {
		r.wantReason("node1", "refused")
		r.wantReason("node2", "refused")
		r.wantReason("node3", "key")
		r.wantWords(`no host could join`)
	}
}

func TestProgramThatNoHostHas(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.write("in", "a\n")
	// The submitter has it.
	c.runEnds(1, "-i", "in", "-m", "gomr-streaming").wantWords(`node\d.*gomr-streaming`, `PATH`)
	c.wantNoProcess(time.Now())
}

func TestWrongHostOptions(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options []string
		words   string
	}{
		"an option for a name":    {[]string{"--hosts", "-oProxyCommand=false"}, `-oProxyCommand`},
		"an open range":           {[]string{"--hosts", "node[1-"}, `node\[1-`},
		"a network that is none":  {[]string{"--hosts", "node1", "--network", "fast"}, `fast`},
		"a missing configuration": {[]string{"--hosts", "node1", "--ssh-config", "missing"}, `missing`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("in", "a\n")
			// Should an option pass, the launch fails without a look for the host.
			s.env = append(s.env, "GOMR_SSH_CONFIG="+s.path("config"))
			s.write("config", "ProxyCommand false\n")
			s.runEnds(2, append([]string{"-i", "in"}, c.options...)...).wantWords(c.words)
		})
	}
}

func TestHostThatFailsWhatOthersPassIsSetAside(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	want := c.writeLines(60)
	c.script("map.sh", meet(3)+`[ "$NODE" != node2 ] || { echo >>"$SIGNALS/starts"; echo bad library >&2; exit 1; }; cat`)
	r := c.run("-i", "in", "-m", "./map.sh", "--slots", "1")
	r.wantStdout(want)
	r.wantReason("node2", `aside`)
	if failures := c.takeStarts(); failures > 10 {
		t.Errorf("%d of 60 tasks failed on node2 before it was set aside", failures)
	}
}

func TestFailureOnEveryHostIsThePrograms(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.write("in", "1\n2x\n")
	c.script("picky.sh", picky)
	r := c.runEnds(1, "-i", "in", "-m", "./picky.sh", "-o", "out")
	r.wantWords(`map 0 failed on node\d: .*picky\.sh.*status 3`, `in, at or before line 2`, `cannot read 2x`, `gomr debug \d+`)
	r.wantNoWords(`aside`)
	c.shell("gomr job logs").wantPrinted(`cannot read 2x`)
	c.wantNoProcess(time.Now())
}

func TestFileThatWasNotShippedIsNamed(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.write("in", "a\n")
	c.write("lib/module", "")
	c.script("map.sh", "cat lib/module")
	c.runEnds(1, "-i", "in", "-m", "./map.sh").wantWords(`lib/module.*not shipped`)
}

func TestTaskPastItsMemoryIsKilled(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.write("in", "a\n")
	c.script("greedy.sh", `awk 'BEGIN { s = "x"; while (length(s) < 50000000) s = s s; system("sleep 200") }'`)
	c.runEnds(1, "-i", "in", "-m", "./greedy.sh", "--task-memory", "32MiB", "--attempts", "1").wantWords(`on node\d.*memory`, `32 ?MiB|34 MB`)
	c.run("-i", "in", "-m", "cat", "--task-memory", "32MiB").wantStdout("a\n")
}

func TestCtrlCLeavesNothingOnTheHosts(t *testing.T) {
	t.Parallel()
	d := startDrill(newCluster(t)).runTo(atReduces)
	must(t, syscall.Kill(d.pid, syscall.SIGINT))
	r := d.wait()
	r.wantStatus(130)
	r.wantNoWords(`lost`)
	d.wantNoOutput()
	d.wantNoProcess(time.Now())
	d.tasks.waitUntilGone()

	d.begin("--resume").runTo(atTheEnd).survives().wantWords(`reusing 6 of 6 map`)
	d.wantNothingLeft()
}

func TestStrangersAtAnAgentsPort(t *testing.T) {
	t.Parallel()
	d := startDrill(newCluster(t)).runTo(atReduces)
	_, worker := d.victim.agent()
	sockets, err := netstat.ConnectionsPid("tcp", int32(worker))
	must(t, err)
	sockets = slices.DeleteFunc(sockets, func(s netstat.ConnectionStat) bool { return s.Status != "LISTEN" })
	if len(sockets) != 1 || !net.ParseIP(sockets[0].Laddr.IP).IsLoopback() {
		t.Fatalf("the agent listens at %v, want one port on loopback", sockets)
	}
	for name, wrap := range map[string]func(net.Conn) net.Conn{
		"plain HTTP":              func(conn net.Conn) net.Conn { return conn },
		"TLS with no certificate": func(conn net.Conn) net.Conn { return tls.Client(conn, &tls.Config{InsecureSkipVerify: true}) },
	} {
		conn, err := net.Dial("tcp", net.JoinHostPort(sockets[0].Laddr.IP, fmt.Sprint(sockets[0].Laddr.Port)))
		must(t, err)
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		stranger := wrap(conn)
		fmt.Fprint(stranger, "POST /fetch HTTP/1.0\r\n\r\n")
		if answer, _ := io.ReadAll(stranger); len(answer) > 0 && !strings.HasPrefix(string(answer), "HTTP/1.0 400") {
			t.Errorf("%s is answered with %q", name, answer)
		}
		must(t, conn.Close())
	}
	d.survives().wantNoWords(`lost`)
}

func TestHostsKeepTheBinaryAndShippedFiles(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	node := c.hosts[0]
	must(t, os.RemoveAll(filepath.Join(node.home, binaryCache)))
	model := table(20_000)
	c.write("in", "a\n")
	c.write("model", model)
	// A task's copy is its own to spoil.
	c.script("use.sh", "cat model; echo spoilt >>model")
	run := func(want string) {
		t.Helper()
		c.run("-i", "in", "-m", "./use.sh", "--files", "model", "--hosts", "node1").wantStdout(want)
		c.wantNothingLeft()
	}
	cached := func(root string, pick func(string) bool) (string, os.FileInfo) {
		t.Helper()
		paths := filesUnder(t, root, pick)
		if len(paths) != 1 {
			t.Fatalf("the host has the copies %q, want one", paths)
		}
		info, err := os.Stat(paths[0])
		must(t, err)
		return paths[0], info
	}
	isModel := func(content string) bool { return content == model }
	isBinary := func(content string) bool { return len(content) > 5<<20 }

	run(model)
	path, firstModel := cached(node.path("scratch"), isModel)
	_, firstBinary := cached(node.home, isBinary)
	// The link keeps the file's number from being used again.
	must(t, os.Link(path, filepath.Join(c.signals, "model")))
	run(model)
	if _, again := cached(node.path("scratch"), isModel); !os.SameFile(firstModel, again) {
		t.Error("the model was sent again")
	}
	if _, again := cached(node.home, isBinary); !os.SameFile(firstBinary, again) {
		t.Error("the binary was sent again")
	}

	must(t, os.Chmod(path, 0o600))
	must(t, os.WriteFile(path, []byte(corrupt(model)), 0o600))
	run(model)

	c.shell(`touch -r model "$SIGNALS/time"; tr k K <model >changed; cat changed >model; touch -r "$SIGNALS/time" model`)
	run(c.read("changed"))
}
