package guard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// lookInterval is how soon an open question notices that it is withdrawn, or in the background.
	lookInterval = 50 * time.Millisecond
	maxAnswer    = 4096
)

var (
	errBackground = errors.New("gomr runs in the background, where it cannot ask on the terminal")
	errNoAnswer   = errors.New("no answer was typed")
)

// console is the guard's controlling terminal. Only the guard can use that well:
// to the worker, in another session, the system applies no job control.
type console struct {
	mutex sync.Mutex
	fd    int
	// modes are the user's own, while a prompt is shown.
	modes *unix.Termios
	// leftOpen says that the cursor is still on the prompt's line.
	leftOpen bool
	closed   bool
}

// openTerminal returns a descriptor of its own, so that nobody else sees its O_NONBLOCK.
func openTerminal() (int, error) {
	return unix.Open("/dev/tty", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
}

func inForeground(fd int) bool {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

func canAsk() bool {
	fd, err := openTerminal()
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	return inForeground(fd)
}

// OwnTerminal returns what [Terminal.Ask] is to a guarded process, for one that has
// no guard. It is nil unless the process is in the foreground of a terminal.
func OwnTerminal() func(ctx context.Context, prompt string, secret bool) (string, error) {
	if !canAsk() {
		return nil
	}
	var own console
	return func(ctx context.Context, prompt string, secret bool) (string, error) {
		answer, err := own.ask(ctx, prompt, secret)
		return string(answer), err
	}
}

// ask shows a prompt, and returns the line that is typed after it, without its end.
func (c *console) ask(ctx context.Context, prompt string, secret bool) ([]byte, error) {
	fd, err := openTerminal()
	if err != nil {
		return nil, fmt.Errorf("opening the terminal: %w", err)
	}
	defer func() { _ = unix.Close(fd) }()
	defer c.aside(func() {})
	var typed []byte
	for ctx.Err() == nil {
		if typed, err = c.look(fd, prompt, secret, typed); err != nil {
			return nil, err
		}
		if end := bytes.IndexAny(typed, "\r\n"); end >= 0 {
			return typed[:end], nil
		}
		// macOS can neither poll a terminal nor put it in a kqueue.
		var readable unix.FdSet
		readable.Set(fd)
		timeout := unix.NsecToTimeval(int64(lookInterval))
		_, _ = unix.Select(fd+1, &readable, nil, nil, &timeout) // the next read tells all
	}
	return nil, ctx.Err()
}

// look shows the prompt unless it is there, and adds to what has been typed since. It does not wait.
func (c *console) look(fd int, prompt string, secret bool, typed []byte) ([]byte, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.closed || !inForeground(fd) {
		return nil, errBackground
	}
	modes, err := unix.IoctlGetTermios(fd, getModes)
	if err != nil {
		return nil, err
	}
	// A shell turns echo on again when the guard is stopped without warning.
	if c.modes == nil || secret && modes.Lflag&unix.ECHO != 0 {
		asking := *modes
		if secret {
			asking.Lflag &^= unix.ECHO | unix.ECHONL
		}
		// What was typed before the question was seen is no answer to it.
		if err := unix.IoctlSetTermios(fd, flushAndSetModes, &asking); err != nil {
			return nil, err
		}
		c.fd, c.modes, c.leftOpen, typed = fd, modes, true, nil
		if _, err := unix.Write(fd, []byte(prompt)); err != nil {
			return nil, err
		}
	}
	var buffer [maxAnswer]byte
	switch n, err := unix.Read(fd, buffer[:]); {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return typed, nil
	case err != nil:
		return nil, err
	case n == 0 || len(typed)+n > maxAnswer:
		return nil, errNoAnswer
	default:
		c.leftOpen = secret || buffer[n-1] != '\n'
		return append(typed, buffer[:n]...), nil
	}
}

// aside puts the terminal back as the user had it, and keeps it so during do.
// A question that is still open is then shown again.
func (c *console) aside(do func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.modes != nil && inForeground(c.fd) {
		// The flush keeps half a secret from the shell. If the terminal has gone, there is nothing to mend.
		_ = unix.IoctlSetTermios(c.fd, flushAndSetModes, c.modes)
		if c.leftOpen {
			_, _ = unix.Write(c.fd, []byte("\n"))
		}
	}
	c.modes = nil
	do()
}

// close is aside for good: no question is shown after it.
func (c *console) close() {
	c.aside(func() { c.closed = true })
}
