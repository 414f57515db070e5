// Package scratch gives each run a private folder under a shared one, and
// removes the folders of runs that died.
//
// A run holds a lock on a file in its folder, and only then writes a mark into
// that file. So a marked file whose lock is free is that of a run that has ended,
// and a folder that is still being made, or is somebody else's, is never taken for one.
//
// A [Kept] folder is left for a later run instead, until it is too old or too large.
package scratch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	folderPrefix = "gomr-run-"
	lockName     = "lock"
	// markPrefix, which holds the layout's version, is followed by the host's name.
	markPrefix = "gomr scratch 1\n"

	// foreignAge is how old another host's folder must be before its lock is
	// believed: a network file system may keep locks for each host apart.
	foreignAge = 72 * time.Hour
)

// Folder is one run's scratch.
type Folder struct {
	// Path is the folder, which only its user can enter.
	Path   string
	lock   *os.File
	marked bool
}

// Create makes a folder under parent, and parent too if need be. If the run
// dies, a later [Folder.Sweep] removes it.
func Create(parent string) (*Folder, error) { return create(parent, folderPrefix) }

func create(parent, prefix string) (*Folder, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	path, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(path, lockName), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	folder := &Folder{Path: path, lock: lock}
	// This waits at most for a sweep's glance. Where the file system has no locks
	// the folder stays unmarked, and no other run touches it.
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX) == nil {
		if _, err := lock.WriteString(mark()); err != nil {
			return nil, errors.Join(err, folder.Remove())
		}
		folder.marked = true
	}
	return folder, nil
}

func mark() string {
	host, _ := os.Hostname() // hosts with no name count as one
	return markPrefix + host
}

// Remove deletes the folder and all that it holds. The lock file goes last, so
// a removal that is cut short is finished by a later [Folder.Sweep].
func (f *Folder) Remove() error {
	entries, err := os.ReadDir(f.Path)
	for _, entry := range entries {
		if entry.Name() != lockName {
			err = errors.Join(err, RemoveAll(filepath.Join(f.Path, entry.Name())))
		}
	}
	// While it is still held, so that nobody claims a folder that is about to go.
	if err == nil {
		err = os.Remove(f.lock.Name())
	}
	if err := errors.Join(err, f.lock.Close()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot remove the scratch folder %s: %w", f.Path, err)
	}
	return os.RemoveAll(f.Path)
}

// release leaves the folder for a later claim. Where there are no locks, so
// that none could ever claim or sweep it, it is removed.
func (f *Folder) release() error {
	if !f.marked {
		return f.Remove()
	}
	// Closing alone would leave the lock with any child that is between fork and exec.
	return errors.Join(syscall.Flock(int(f.lock.Fd()), syscall.LOCK_UN), f.lock.Close())
}

// Sweep removes the folders that this user's dead runs left beside f. What it
// cannot remove is left for the next time.
func (f *Folder) Sweep() {
	for _, path := range list(filepath.Dir(f.Path), folderPrefix) {
		if path == f.Path {
			continue
		}
		if dead := claim(path); dead != nil {
			_ = dead.Remove()
		}
	}
}

// list returns the paths of this user's folders under parent whose names start with prefix.
func list(parent, prefix string) []string {
	entries, _ := os.ReadDir(parent)
	var paths []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if path := filepath.Join(parent, entry.Name()); ownFolder(path) != nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// ownFolder describes path if it is a folder of this user's, and no link to one.
func ownFolder(path string) fs.FileInfo {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return nil
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() {
		return nil
	}
	return info
}

// claim returns the folder at path, locked, if it is this user's and its run has
// ended, and else nil.
func claim(path string) *Folder {
	info := ownFolder(path)
	if info == nil {
		return nil
	}
	lock, err := os.OpenFile(filepath.Join(path, lockName), os.O_RDWR|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil && stillNamed(lock) {
		text, _ := io.ReadAll(io.NewSectionReader(lock, 0, 1024)) // unread is unmarked
		if string(text) == mark() || strings.HasPrefix(string(text), markPrefix) && time.Since(info.ModTime()) > foreignAge {
			return &Folder{Path: path, lock: lock, marked: true}
		}
	}
	_ = lock.Close()
	return nil
}

// stillNamed reports whether an open file has not been removed since.
func stillNamed(file *os.File) bool {
	open, openErr := file.Stat()
	named, namedErr := os.Lstat(file.Name())
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

// RemoveAll is [os.RemoveAll] for a tree whose folders may be read-only or
// unreadable. It follows no link.
func RemoveAll(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Whatever fails here fails again below.
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// Free returns the bytes that this user can still write at path, or -1 if unknown.
func Free(path string) int64 {
	var stat syscall.Statfs_t
	if syscall.Statfs(path, &stat) != nil || stat.Blocks == 0 {
		return -1
	}
	return int64(stat.Bavail * uint64(stat.Bsize))
}

// Capacity returns the size in bytes of the file system that holds path, or -1 if unknown.
func Capacity(path string) int64 {
	var stat syscall.Statfs_t
	if syscall.Statfs(path, &stat) != nil || stat.Blocks == 0 {
		return -1
	}
	return int64(stat.Blocks * uint64(stat.Bsize))
}
