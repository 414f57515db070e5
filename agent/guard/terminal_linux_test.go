package guard

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// With askVariable set, the test binary is a guarded program that runs askTwice.
const askVariable = "GUARD_TEST_ASK"

func askTwice(ctx context.Context) int {
	terminal := TerminalOf(ctx)
	if terminal == nil {
		fmt.Println("no terminal")
		return 0
	}
	name, err := terminal.Ask(ctx, "name? ", false)
	secret := ""
	if err == nil {
		secret, err = terminal.Ask(ctx, "secret? ", true)
	}
	data, _ := io.ReadAll(os.Stdin)
	fmt.Printf("got %q %q %q, %v.\n", name, secret, data, err)
	return 0
}

// screen is a terminal on which a shell with job control runs a script, with the test binary as $0.
type screen struct {
	*testing.T
	master *os.File
	shown  *bufio.Reader
}

func newScreen(t *testing.T, script string) *screen {
	t.Helper()
	t.Parallel()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	check(t, err)
	master := os.NewFile(uintptr(fd), "master")
	check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	check(t, err)
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	self, err := os.Executable()
	check(t, err)
	shell := exec.Command("/bin/sh", "-mc", script, self)
	shell.Env = append(os.Environ(), askVariable+"=1")
	shell.Stdin, shell.Stdout, shell.Stderr = slave, slave, slave
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(t, shell.Start())
	t.Cleanup(func() { _, _, _, _ = master.Close(), slave.Close(), shell.Process.Kill(), shell.Wait() })
	check(t, master.SetReadDeadline(time.Now().Add(patience)))
	return &screen{t, master, bufio.NewReader(master)}
}

// reply waits for a text, and types. It returns what was shown before the text.
func (s *screen) reply(to, keys string) string {
	s.Helper()
	var shown []byte
	for !strings.HasSuffix(string(shown), to) {
		c, err := s.shown.ReadByte()
		if err != nil {
			s.Fatalf("waiting for %q after %q: %v", to, shown, err)
		}
		shown = append(shown, c)
	}
	_, err := s.master.WriteString(keys)
	check(s.T, err)
	return strings.TrimSuffix(string(shown), to)
}

// shellReads is a script's way to show that the terminal echoes, and holds no leftovers.
const shellReads = `printf 'shell? '; read -r line; echo "read $line."; `

func (s *screen) wantTerminalAsItWas() {
	s.Helper()
	s.reply("shell? ", "ls\n")
	if shown := s.reply("read ls.", ""); shown != "ls\r\n" {
		s.Errorf("the terminal shows %q for what is typed", shown)
	}
}

func TestQuestionsLeaveStdinAlone(t *testing.T) {
	s := newScreen(t, `printf data | "$0" 2>/dev/null; `+shellReads)
	s.reply("name? ", "ann\nahead\n")
	s.reply("secret? ", "open sesame\n")
	if shown := s.reply(`got "ann" "open sesame" "data", <nil>.`, ""); shown != "\r\n" {
		t.Errorf("the terminal shows %q for a secret", shown)
	}
	s.wantTerminalAsItWas()
}

func TestEndedQuestionRestoresTheTerminal(t *testing.T) {
	for keys, want := range map[string]string{"half\x03": "context canceled.", "\x04": "no answer was typed.", "half\x1c": ""} {
		t.Run(fmt.Sprintf("%q", keys), func(t *testing.T) {
			s := newScreen(t, `"$0" </dev/null 2>/dev/null; `+shellReads)
			s.reply("name? ", "ann\n")
			s.reply("secret? ", keys)
			s.reply(want, "")
			s.wantTerminalAsItWas()
		})
	}
}

func TestSuspendedQuestion(t *testing.T) {
	for resume, want := range map[string]string{"fg": `"ann" "whole"`, "bg; wait": "in the background"} {
		t.Run(resume, func(t *testing.T) {
			s := newScreen(t, `"$0" </dev/null; `+shellReads+resume)
			s.reply("name? ", "ann\n")
			s.reply("secret? ", "half\x1a")
			s.wantTerminalAsItWas()
			if resume == "fg" {
				s.reply("secret? ", "whole\n")
			}
			s.reply(want, "")
		})
	}
}

func TestBackgroundJobHasNoTerminal(t *testing.T) {
	s := newScreen(t, `"$0" & wait; `+shellReads)
	s.reply("no terminal", "")
	s.wantTerminalAsItWas()
}
