package ship

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"gomr/dfs/manifest"
)

const (
	// maxNameLength is the most bytes in an entry's path, which bounds its depth too.
	maxNameLength = 2048
	// copyStep is how many bytes are copied between looks at the context.
	copyStep = 8 << 20
)

// tree writes one item into the cache. Names are clean and local. It makes the
// folders that they imply, never writes through a link, and lets a later entry
// replace an earlier one.
type tree struct {
	ctx     context.Context
	root    *os.Root
	latest  time.Time
	folders map[string]time.Time // those known to be real folders, with the time that each is to get
	entries int
}

func newTree(ctx context.Context, root *os.Root, latest time.Time) *tree {
	return &tree{ctx: ctx, root: root, latest: latest, folders: map[string]time.Time{".": latest}}
}

// admit counts an entry, and makes the folders above it.
func (t *tree) admit(name string) error {
	if t.entries++; t.entries > manifest.MaxEntries {
		return manifest.ErrTooManyEntries
	}
	if len(name) > maxNameLength {
		return fmt.Errorf("its name is over the limit of %d bytes", maxNameLength)
	}
	if err := t.ctx.Err(); err != nil {
		return err
	}
	return t.ensureFolder(path.Dir(name))
}

func (t *tree) ensureFolder(name string) error {
	if _, known := t.folders[name]; known {
		return nil
	}
	if err := t.admit(name); err != nil {
		return err
	}
	err := t.root.Mkdir(name, 0o755)
	if errors.Is(err, fs.ErrExist) {
		var info fs.FileInfo
		if info, err = t.root.Lstat(name); err == nil && info.Mode().Type() == fs.ModeSymlink {
			return fmt.Errorf("it would be written through the link %q, which may lead outside the folder", name)
		} else if err == nil && !info.IsDir() {
			return fmt.Errorf("%q is both a file and a folder", name)
		}
	}
	if err == nil {
		t.folders[name] = t.latest
	}
	return err
}

func (t *tree) addFolder(name string, mode fs.FileMode, modified time.Time) error {
	if _, known := t.folders[name]; known {
		if err := t.admit(name); err != nil { // a repeat counts too
			return err
		}
	} else if err := t.ensureFolder(name); err != nil {
		return err
	}
	t.folders[name] = t.clamp(modified)
	return t.root.Chmod(name, mode.Perm()|0o700)
}

// add makes an entry that is not a folder, by a function that fails if the name is taken.
func (t *tree) add(name string, create func() error) error {
	if err := t.admit(name); err != nil {
		return err
	}
	err := create()
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := t.root.Lstat(name); err == nil && info.IsDir() {
		return fmt.Errorf("%q is both a file and a folder", name)
	}
	if err := t.root.Remove(name); err != nil {
		return err
	}
	return create()
}

func (t *tree) addFile(name string, mode fs.FileMode, modified time.Time, data io.Reader) error {
	var file *os.File
	err := t.add(name, func() (err error) {
		file, err = t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	if err := errors.Join(pour(t.ctx, file, data), file.Chmod(mode.Perm()|0o500), file.Close()); err != nil {
		return err
	}
	return t.root.Chtimes(name, time.Time{}, t.clamp(modified))
}

// pour copies all of data, unless ctx ends.
func pour(ctx context.Context, file *os.File, data io.Reader) (err error) {
	for more := true; more && err == nil; {
		var n int64
		if n, err = io.Copy(file, io.LimitReader(data, copyStep)); err == nil {
			more, err = n == copyStep, ctx.Err()
		}
	}
	return err
}

func (t *tree) clamp(modified time.Time) time.Time {
	if modified.IsZero() || modified.After(t.latest) {
		return t.latest
	}
	return modified
}

// finish gives the folders their times, which writing into them has changed.
func (t *tree) finish() error {
	for name, modified := range t.folders {
		if err := t.root.Chtimes(name, time.Time{}, modified); err != nil {
			return err
		}
	}
	return nil
}
