package launch

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gomr/conf"
	"gomr/coordinator/launch/sshtest"
)

// byCommand makes the bench launch by a command, which gets the host's name as $0.
func (b *bench) byCommand(script string) {
	b.how = conf.Launcher{Command: []string{"sh", "-c", script, "{host}"}}
	b.environ = append(b.environ, "PATH="+os.Getenv("PATH"))
}

// everyWay runs a test for each way to the host "a".
func everyWay(t *testing.T, test func(t *testing.T, b *bench)) {
	t.Run("direct", func(t *testing.T) { test(t, newBench(t, "a")) })
	t.Run("jump", func(t *testing.T) {
		b := newBench(t, "bastion")
		b.Add("a", sshtest.Options{Config: []string{"ProxyJump bastion"}})
		test(t, b)
	})
	t.Run("proxy", func(t *testing.T) {
		b := newBench(t)
		b.Add("a", sshtest.Options{Config: []string{proxyCommand(t)}})
		test(t, b)
	})
	t.Run("command", func(t *testing.T) {
		b := newBench(t)
		b.byCommand("exec sh")
		test(t, b)
	})
}

func TestReadSaysWhyTheAgentEnded(t *testing.T) {
	everyWay(t, func(t *testing.T, b *bench) {
		for command, want := range map[string]string{
			"kill -9 $$":                        "the agent was killed by SIGKILL",
			`printf '1\n2\n3\n4\n' >&2; exit 1`: "the agent exited with status 1: 2 | 3 | 4",
			`printf 'panic: boom\n\na()\nb()\nc()\nd()\n' >&2; exit 2`: "the agent exited with status 2: panic: boom",
			"exit 0": "EOF",
		} {
			s := b.join("a")
			_, err := io.WriteString(s, command+"\n")
			must(t, err)
			_, err = s.Read(make([]byte, 1))
			wantEqual(t, err.Error(), want)
		}
	})
}

func TestTheAgentEndsWithThePipe(t *testing.T) {
	everyWay(t, func(t *testing.T, b *bench) {
		s := b.join("a")
		pid, err := strconv.Atoi(s.ask("echo $$"))
		must(t, err)
		must(t, s.Close())
		must(t, s.Close())
		eventually(t, "the agent ends", func() bool { return syscall.Kill(pid, 0) != nil })
	})
}

func TestCloseEndsReadsAndWritesToASilentHost(t *testing.T) {
	everyWay(t, func(t *testing.T, b *bench) {
		s := b.join("a")
		if b.how.Command != nil {
			s.ask("echo asleep; exec sleep 1000")
		}
		for _, name := range []string{"a", "bastion"} {
			if h := b.Host(name); h != nil {
				h.Stall()
			}
		}
		errs := make(chan error)
		go func() { _, err := s.Read(make([]byte, 1)); errs <- err }()
		go func() { _, err := s.Write(make([]byte, 8<<20)); errs <- err }()
		must(t, s.Close())
		wantEqual(t, <-errs, io.ErrClosedPipe)
		wantEqual(t, <-errs, io.ErrClosedPipe)
	})
}

func TestACutConnectionIsNoCleanEnd(t *testing.T) {
	b := newBench(t, "a")
	s := b.join("a")
	b.Host("a").Cut()
	_, err := s.Read(make([]byte, 1))
	wantError(t, err, "the SSH connection")
	wantEqual(t, errors.Is(err, io.EOF), false)
}

func TestALauncherThatIgnoresItsPipeIsKilled(t *testing.T) {
	b := newBench(t)
	b.byCommand("exec sh")
	s := b.join("a")
	pid, err := strconv.Atoi(s.ask(`trap '' TERM; echo $$; exec sleep 1000`))
	must(t, err)
	must(t, s.Close())
	eventually(t, "it ends", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestTheCommandGetsTheHostsName(t *testing.T) {
	b := newBench(t)
	b.byCommand(`export WHERE="$0 x{host}y"; exec sh`)
	wantEqual(t, b.join("pod/a:1").ask("echo $WHERE"), "pod/a:1 xpod/a:1y")
}

func TestCommandsThatGiveNoShell(t *testing.T) {
	b := newBench(t)
	b.byCommand(`echo "no such container: $0" >&2; exit 1`)
	_ = fail(t, b.launcher(), "a", "the launcher exited with status 1: no such container: a")
	b.byCommand("exec sh </dev/null")
	_ = b.refused("a", "docker exec -i")
	b.how.Command = []string{"no-such-launcher"}
	_ = b.refused("a", "no-such-launcher is not in PATH")
	b.how.Command = []string{"/no/such/launcher"}
	_ = b.refused("a", "/no/such/launcher: no such file")
}

func TestNamesThatAreNotPlainTextReachNoProgram(t *testing.T) {
	b := newBench(t)
	ran := filepath.Join(b.Dir, "ran")
	b.configure("ProxyCommand touch " + ran + " %h %r")
	b.environ = b.tools(map[string]string{"ssh": "touch " + ran})
	for range 2 {
		for _, name := range []string{"", "-oBatchMode=yes", "u@-x", "-u@x", "a b", "a;b", "$(a)", "`a`", "a'b", "a\nb", "a*", "u$x@a", "[a|b]:22"} {
			_ = b.refused(name, "a name ")
		}
		b.byCommand("touch " + ran + " {host}")
	}
	wantEqual(t, exists(ran), false)
}

func TestParseAddress(t *testing.T) {
	for name, want := range map[string]address{
		"a": {host: "a"}, "u@a:022": {"u", "a", "22"}, "u@corp@a": {"u@corp", "a", ""}, "[::1]": {host: "::1"}, "[::1]:2": {"", "::1", "2"},
		"a:": {}, "a:0": {}, "a:65536": {}, "@a": {}, "u@": {}, "::1": {}, "a%h": {}, "[a:b]": {}, "[-a]": {},
	} {
		got, err := parseAddress(name)
		if got != want || (err != nil) != (want == address{}) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("u@[::1]:22")
	f.Fuzz(func(t *testing.T, name string) {
		a, _ := parseAddress(name)
		for _, part := range []string{a.user, a.host, a.port} {
			if strings.HasPrefix(part, "-") || strings.ContainsAny(part, " \t\r\n\x00'\"`$&|;<>(){}[]*?!~#\\,=") {
				t.Errorf("%q gives %q", name, part)
			}
		}
	})
}
