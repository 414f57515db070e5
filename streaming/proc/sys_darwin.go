package proc

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func newPipe() (readEnd, writeEnd int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var fds [2]int
	if err := unix.Pipe(fds[:]); err != nil {
		return 0, 0, err
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return fds[0], fds[1], nil
}

func newSocketPair() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	return fds, err
}

func enlarge(int) int { return defaultPipeSize }

func splice(int, int64, int, int) (int, error) { return 0, syscall.ENOSYS }

func queuedBytes(fd int) int64 {
	const fionread = 0x4004667f
	n, _ := unix.IoctlGetInt(fd, fionread) // 0 on failure
	return int64(n)
}

func poll(fds []unix.PollFd, wait time.Duration) error {
	_, err := unix.Poll(fds, int(wait.Milliseconds()))
	return err
}

// awaitExit is poll that ends soon after a child exits.
func awaitExit(_ int, fds []unix.PollFd, _ time.Duration) error { return poll(fds, time.Millisecond) }
