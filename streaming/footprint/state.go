package footprint

import (
	"crypto/rand"
	"time"

	"golang.org/x/sys/unix"
)

// clockStep exceeds the step of any file system's clock.
const clockStep = 2 * time.Second

// State stands for a file's bytes without reading them. Programs can set a
// file's modification time back, but not the time of its last change. The device
// stays out, as its number may differ after a restart.
type State struct {
	Size              int64
	Modified, Changed int64 // in Unix nanoseconds
	Inode             uint64
	// Unsettled is random if the file could change and keep all of the above.
	Unsettled string
}

// StateOf follows links, and returns the zero state for what it cannot see.
func StateOf(path string) State {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return State{}
	}
	s := State{Size: stat.Size, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano(), Inode: stat.Ino}
	if countsSeconds := stat.Ctim.Nsec == 0; countsSeconds && s.Recent() {
		s.Unsettled = rand.Text()
	}
	return s
}

// Recent reports whether the file changed within a step of the clock from now.
func (s State) Recent() bool { return time.Since(time.Unix(0, s.Changed)).Abs() < clockStep }
