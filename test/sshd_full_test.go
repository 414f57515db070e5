//go:build full

package test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v3/process"
)

// A site is a cluster of real OpenSSH servers, which the scripts in sshd/ run. Each
// has its own mount, UTS, PID and network namespaces, and the submitter has the bridge
// that joins them. Of the test's files they see only $SIGNALS. All of it ends with the
// pipes to those scripts, and so with the test binary, however that ends.
type site struct {
	*cluster
	// holders has for each host a process in its namespaces.
	holders map[*host]int
}

// newSite starts node1, node2 and node3. They also see the folders of the job that are named.
func newSite(t *testing.T, shared ...string) *site {
	t.Helper()
	s := newSandbox(t)
	dir := filepath.Dir(s.dir)
	scripts, err := filepath.Abs("sshd")
	must(t, err)
	// The hosts have no gomr of their own.
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool { return folder == binDir })
	env := append(os.Environ(), "SIGNALS="+s.signals, "PATH="+strings.Join(append(path, "/usr/sbin", "/sbin"), ":"))

	bridge := hold(t, env, nil, scripts+"/site", dir)
	id := bridge.ready()
	c := &site{cluster: &cluster{sandbox: s, sshConfig: dir + "/ssh_config", launcher: dir + "/launcher"}, holders: map[*host]int{}}
	s.enter = []string{"nsenter", "--target", id, "--user", "--preserve-credentials", "--mount", "--net", "env", "--chdir", s.dir}
	writeProgram(t, c.launcher, `exec ssh -F `+c.sshConfig+` "$1" sh`)

	folders := []string{"+" + s.signals}
	for _, name := range shared {
		must(t, os.MkdirAll(s.path(name), 0o755))
		folders = append(folders, "+"+s.path(name))
	}
	for i, name := range nodes {
		address := fmt.Sprint("10.77.0.", 11+i)
		// The site removes its folder only when the hosts have let go of its pipe too.
		server := hold(t, env, bridge.stdin, scripts+"/plug",
			slices.Concat([]string{id, name, address, scripts + "/host", dir, name, address, "2222"}, folders)...)
		server.ready()
		h := &host{t: t, name: name, dir: filepath.Join(dir, name), home: filepath.Join(dir, name, "home")}
		h.owns = startedByLogins(t, server.pid)
		c.hosts, c.holders[h] = append(c.hosts, h), server.pid
	}
	c.use(s)
	return c
}

// startedByLogins returns the test for a living process, other than sshd's own, in the PID
// namespace that a holder has made.
func startedByLogins(t *testing.T, holder int) func(*process.Process) bool {
	namespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid_for_children", holder))
	must(t, err)
	fixture, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/user", holder))
	must(t, err)
	return func(p *process.Process) bool {
		// Each is empty for a process that has ended.
		if within, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", p.Pid)); within != namespace {
			return false
		}
		user, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/user", p.Pid))
		program, _ := p.Exe()
		return user != fixture && program != "" && !strings.HasPrefix(filepath.Base(program), "sshd")
	}
}

// A holder is a script that prints a line when it is ready, and lasts as long as its stdin.
type holder struct {
	pid   int
	stdin *os.File
	ready func() string
}

// hold starts a holder, which keeps a file open if one is given.
func hold(t *testing.T, env []string, open *os.File, script string, args ...string) holder {
	t.Helper()
	reading, writing, err := os.Pipe()
	must(t, err)
	var complaints strings.Builder
	cmd := exec.Command(script, args...)
	cmd.Env, cmd.Stdin, cmd.Stderr, cmd.ExtraFiles = env, reading, &complaints, []*os.File{open}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that it can tidy up after Ctrl-C
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	must(t, reading.Close())
	t.Cleanup(func() {
		must(t, writing.Close())
		if err := cmd.Wait(); err != nil {
			t.Errorf("%s: %v\n%s", script, err, complaints.String())
		}
	})
	return holder{cmd.Process.Pid, writing, func() string {
		line, err := bufio.NewReader(stdout).ReadString('\n')
		if err != nil {
			t.Fatalf("%s did not get ready", script)
		}
		return strings.TrimSpace(line)
	}}
}

// admit lets another sandbox reach the site's hosts.
func (c *site) admit(s *sandbox) {
	s.enter = append(slices.Clone(c.enter[:len(c.enter)-1]), s.dir)
}

// asRoot runs a command line as the administrator of a host, in the host's folder.
func (c *site) asRoot(h *host, line string) {
	c.t.Helper()
	cmd := exec.Command("nsenter", "--target", strconv.Itoa(c.holders[h]), "--user", "--preserve-credentials", "--mount", "--net", "--uts",
		fmt.Sprintf("--pid=/proc/%d/ns/pid_for_children", c.holders[h]), "env", "--chdir", h.dir, "sh", "-ec", line)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "SIGNALS=" + c.signals}
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("on %s, %s: %v\n%s", h.name, line, err, out)
	}
}
