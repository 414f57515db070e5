package proc

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The text of each of these errors reads on from the program's name.

// StartError is a program that cannot start.
type StartError struct {
	Reason string
	// Hint, unless empty, is the way out.
	Hint string
	// Missing, unless empty, is the file that was not found.
	Missing string
}

func (e *StartError) Error() string { return "cannot start: " + e.Reason }

// ExitError is a program that ended badly.
type ExitError struct {
	Status syscall.WaitStatus
}

func (e *ExitError) Error() string {
	if e.Status.Signaled() {
		return fmt.Sprintf("was killed by signal %d (%s)", e.Status.Signal(), unix.SignalName(e.Status.Signal()))
	}
	return fmt.Sprintf("exited with status %d", e.Status.ExitStatus())
}

// TimeoutError is a program that was killed for showing no sign of life.
type TimeoutError struct {
	Timeout time.Duration
	// Orphaned is set if the program had exited, but a child held its stdout open.
	Orphaned bool
}

func (e *TimeoutError) Error() string {
	if e.Orphaned {
		return fmt.Sprintf("timed out: it exited, but left a process that held its stdout open and did nothing for %v", e.Timeout)
	}
	return fmt.Sprintf("timed out: it read nothing, wrote nothing and used no CPU for %v", e.Timeout)
}

// UnreadError is a program that left more than [UnreadLimit] of its input unread.
type UnreadError struct{}

func (*UnreadError) Error() string {
	return fmt.Sprintf("ended with more than %d MiB of its input unread", UnreadLimit>>20)
}
