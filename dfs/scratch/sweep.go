package scratch

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const (
	maxAge = 72 * time.Hour
	// All folders together get one part in diskShare of their disk. One that is
	// larger by itself gets graceTime, since its job has just offered to resume.
	diskShare = 10
	graceTime = time.Hour
)

// SweepKept removes the free kept folders under parent that are over three days old, and
// the oldest of those that take more than a tenth of the disk. Any number of
// sweeps and jobs may run at once.
func SweepKept(parent string, now time.Time) { sweepKept(parent, now, Capacity(parent)/diskShare) }

// sweepKept leaves folders of room bytes in all, or of any size if room is 0.
func sweepKept(parent string, now time.Time, room int64) {
	var total int64
	for _, found := range AnyFamily.byUse(parent) {
		age := now.Sub(found.used)
		if age > maxAge {
			found.remove()
			continue
		}
		switch size := sizeIfFree(found.path); {
		case room == 0 || size > room && age < graceTime:
		case total+size > room:
			found.remove()
		default:
			total += size
		}
	}
}

// sizeIfFree returns a folder's bytes, or 0 if a run is using it.
func sizeIfFree(path string) int64 {
	text, _ := os.ReadFile(filepath.Join(path, sizeName))
	if size, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return size
	}
	killed := claim(path)
	if killed == nil {
		return 0
	}
	defer func() { _ = killed.release() }()
	return noteSize(path)
}

// noteSize measures a locked folder, and saves each later sweep from doing so.
func noteSize(dir string) int64 {
	var size int64
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // what cannot be read cannot be counted
		}
		if info, err := entry.Info(); err == nil {
			const block = 4096 // a short file takes a whole one
			size += max(info.Size(), block)
		}
		return nil
	})
	_ = os.WriteFile(filepath.Join(dir, sizeName), strconv.AppendInt(nil, size, 10), 0o600) // on a full disk, each sweep measures
	return size
}
