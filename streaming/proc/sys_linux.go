package proc

import (
	"math/bits"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// pipeQuota is half of what Linux lets one user's pipes hold by default. Past
// the whole, every new pipe of that user, in any program, shrinks to two pages.
const pipeQuota = 32 << 20

func newPipe() (readEnd, writeEnd int, err error) {
	var fds [2]int
	err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
	return fds[0], fds[1], err
}

func newSocketPair() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}

// enlarge grows a pipe if it may, and returns its capacity.
func enlarge(fd int) int {
	share := 1 << (bits.Len(uint(pipeQuota/(2*runtime.NumCPU()))) - 1)
	size, err := unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, min(max(share, defaultPipeSize), UnreadLimit))
	if err != nil {
		return defaultPipeSize
	}
	return size
}

func splice(file int, offset int64, pipe, size int) (int, error) {
	n, err := unix.Splice(file, &offset, pipe, nil, size, unix.SPLICE_F_NONBLOCK)
	return int(n), err
}

func queuedBytes(fd int) int64 {
	n, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ) // 0 on failure
	return int64(n)
}

func poll(fds []unix.PollFd, wait time.Duration) error {
	timeout := unix.NsecToTimespec(int64(wait))
	_, err := unix.Ppoll(fds, &timeout, nil)
	return err
}

// awaitExit is poll that also ends when a child exits.
func awaitExit(pid int, fds []unix.PollFd, wait time.Duration) error {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil { // before Linux 5.3
		return poll(fds, min(wait, time.Millisecond))
	}
	defer func() { _ = unix.Close(pidfd) }()
	return poll(append(fds, unix.PollFd{Fd: int32(pidfd), Events: unix.POLLIN}), wait)
}
