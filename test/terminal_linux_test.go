package test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// A screen collects what is written to a pseudo-terminal.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// startOnTerminal runs a job in the foreground of a new terminal.
func (s *sandbox) startOnTerminal(args ...string) (keyboard io.Writer, shown *screen, wait func() result) {
	s.t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, master.Close()) })
	fd := int(master.Fd())
	must(s.t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(s.t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 120}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	must(s.t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(s.t, err)

	cmd := s.gomr(args...)
	cmd.Stdin, cmd.Stderr = terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	exited := s.start(cmd)
	must(s.t, terminal.Close())

	shown = new(screen)
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(shown, master) }) // ends with EIO once the job has closed the terminal
	return master, shown, func() result {
		r := exited()
		reading.Wait()
		r.stderr = strings.ReplaceAll(shown.String(), "\r\n", "\n")
		return r
	}
}

func TestProgressIsDrawnOnATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "a\t1\n")
	s.script("pause.sh", `printf 'said\033]0;title\007\nreporter:status:warming up\033]0;title\007\n' >&2; `+pause)
	_, shown, wait := s.startOnTerminal(job("pause.sh paused", "cat")...)
	s.awaitSignal("paused")
	eventually(t, "the bars are redrawn with the status", func() bool {
		return strings.Contains(shown.String(), "\x1b[") && strings.Contains(shown.String(), "warming up")
	})
	s.resume("paused")
	r := wait()
	r.wantStatus(0)
	r.wantWords(`map.*%`, `said`)
	r.wantNoWords(`\x1b\]`, `\a`)
	r.wantCounter(framework, "Map input records", 1)
	s.wantOutput("a\t1\n")
}

func TestCtrlCOnATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", numbers(100))
	s.script("pause.sh", pause)
	// The other reducers are waiting for memory.
	keyboard, _, wait := s.startOnTerminal(job("cat", "pause.sh paused", "-D", "mapreduce.reduce.memory.mb=100000000", "-numReduceTasks", "4")...)
	s.awaitSignal("paused")
	_, err := io.WriteString(keyboard, "\x03")
	must(t, err)
	wait().wantStatus(130)
	s.wantTree("in", "pause.sh")
	s.wantNoScratch()
}
