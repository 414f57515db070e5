package local

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func renameExclusive(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) {
		return errors.ErrUnsupported
	}
	return err
}

// startWriteBack and dropCached are advice. Neither waits, so a write error
// is still there for the final sync to report.
func startWriteBack(file *os.File, start, end int64) {
	_ = unix.SyncFileRange(int(file.Fd()), start, end-start, unix.SYNC_FILE_RANGE_WRITE)
}

func dropCached(file *os.File, start, end int64) {
	_ = unix.Fadvise(int(file.Fd()), start, end-start, unix.FADV_DONTNEED)
}
