package local

import (
	"errors"

	"golang.org/x/sys/unix"
)

func renameExclusive(from, to string) error { return rename(from, to, unix.RENAME_NOREPLACE) }

func exchange(a, b string) error { return rename(a, b, unix.RENAME_EXCHANGE) }

func rename(from, to string, flags uint) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, flags)
	if errors.Is(err, unix.EINVAL) {
		return errors.ErrUnsupported
	}
	return err
}
