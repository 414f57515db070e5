package pagecache

import (
	"os"

	"golang.org/x/sys/unix"
)

func startWriteBack(file *os.File, start, end int64) {
	_ = unix.SyncFileRange(int(file.Fd()), start, end-start, unix.SYNC_FILE_RANGE_WRITE)
}

// Drop frees the cached pages of a range that are on the disk already.
func Drop(file *os.File, start, end int64) {
	_ = unix.Fadvise(int(file.Fd()), start, end-start, unix.FADV_DONTNEED)
}

// Evict waits until the disk has taken a whole file, and frees its cached pages.
// It takes a write error for itself, so it is for files that have checksums.
func Evict(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
	Drop(file, 0, 0)
}
