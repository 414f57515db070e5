package fscopy

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// stamp is a local file's identity and state.
type stamp struct {
	device, inode, links uint64
	size                 int64
	modified, changed    unix.Timespec
}

func stampOf(path string) (stamp, error) {
	var s unix.Stat_t
	if err := unix.Stat(path, &s); err != nil {
		return stamp{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return stamp{uint64(s.Dev), s.Ino, uint64(s.Nlink), s.Size, s.Mtim, s.Ctim}, nil //nolint:unconvert // their types differ between systems
}

func (s stamp) sameFile(other stamp) bool { return s.device == other.device && s.inode == other.inode }

// check returns an error unless path is still the file that it was.
func (s stamp) check(path string) error {
	now, err := stampOf(path)
	if err != nil {
		return err
	}
	if now.links != s.links { // as when a move has removed another of its names
		now.links, now.changed = s.links, s.changed
	}
	if now != s {
		return &fs.PathError{Op: "read", Path: path, Err: ErrChanged}
	}
	return nil
}

// Kept is the error of a move whose copies are complete, but which has left some sources, for these reasons.
type Kept struct{ Faults }

// removeSources removes each file that is as it was read, and each folder that is then empty.
func removeSources(ctx context.Context, sources []*item) error {
	var faults Faults
	for _, it := range sources {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := it.remove()
		switch filled := errors.Is(err, syscall.ENOTEMPTY); {
		case err == nil, errors.Is(err, fs.ErrNotExist), filled && len(faults) > 0, len(faults) == mostFaults:
		case filled:
			faults = append(faults, fault(it.From, "something has been put in it since the copy began"))
		case errors.Is(err, ErrChanged):
			faults = append(faults, fault(it.From, "it has changed since it was copied"))
		default:
			faults = append(faults, err)
		}
	}
	if len(faults) > 0 {
		return Kept{faults}
	}
	return nil
}

func (it *item) remove() error {
	if it.Mode.IsRegular() && !it.link {
		if err := it.read.check(it.From); err != nil {
			return err
		}
	}
	return os.Remove(it.From)
}
