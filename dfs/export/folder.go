package export

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"gomr/dfs"
	"gomr/dfs/local"
)

// folder is an attempt's folder, as reached through a handle on its staging.
// No link leads out of it, and it cannot make a staging that has been removed.
// Its methods take the clean paths of dir and of what lies in it.
type folder struct {
	staging *os.Root
	dir     string
}

// within returns the name by which a root knows a path.
func within(root, name string) string { return path.Clean("." + strings.TrimPrefix(name, root)) }

// in gives work a handle on the folder, and the path's name there.
func (f folder) in(name string, work func(dir *os.Root, name string) error) error {
	dirName := within(f.staging.Name(), f.dir)
	info, err := f.staging.Lstat(dirName)
	if err != nil {
		return about(name, err)
	}
	if !info.IsDir() {
		return &fs.PathError{Op: "open", Path: name, Err: syscall.ENOTDIR}
	}
	dir, err := f.staging.OpenRoot(dirName)
	if err != nil {
		return about(name, err)
	}
	defer func() { _ = dir.Close() }()
	return about(name, work(dir, within(f.dir, name)))
}

// inMade is as in, but first makes the folder if need be.
func (f folder) inMade(name string, work func(dir *os.Root, name string) error) error {
	if err := f.staging.MkdirAll(within(f.staging.Name(), f.dir), 0o777); err != nil {
		return about(name, err)
	}
	return f.in(name, work)
}

func (f folder) stat(name string) (described dfs.Info, err error) {
	err = f.in(name, func(dir *os.Root, inner string) error {
		info, err := dir.Stat(inner)
		if err == nil {
			described = dfs.Info{Name: path.Base(name), Size: info.Size(), Mode: info.Mode(), ModTime: info.ModTime()}
		}
		return err
	})
	return described, err
}

func (f folder) open(name string) (file dfs.File, err error) {
	err = f.in(name, func(dir *os.Root, name string) error {
		file, err = openRegular(dir.OpenFile, name)
		return err
	})
	return file, err
}

// vacant returns an error if a name is taken, if only by a link that leads nowhere.
func (f folder) vacant(name string) error {
	return f.in(name, func(dir *os.Root, name string) error {
		if _, err := dir.Lstat(name); err != nil {
			return unlessAbsent(err)
		}
		return &fs.PathError{Op: "create", Path: name, Err: syscall.EEXIST}
	})
}

// create gives the file perm, or if that is 0 what the umask leaves.
func (f folder) create(name string, perm fs.FileMode) (w dfs.Writer, err error) {
	err = f.inMade(name, func(dir *os.Root, inner string) error {
		if err := dir.MkdirAll(path.Dir(inner), 0o777); err != nil {
			return err
		}
		file, err := dir.OpenFile(inner, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		if perm != 0 {
			_ = file.Chmod(perm) // some file systems have one mode for all
		}
		w = local.NewWriter(file, func() error { return f.removeAll(name) })
		return nil
	})
	return w, err
}

func (f folder) mkdirAll(name string) error {
	return f.inMade(name, func(dir *os.Root, name string) error { return dir.MkdirAll(name, 0o777) })
}

func (f folder) rename(from, to string) error {
	return f.in(to, func(dir *os.Root, to string) error {
		if err := dir.MkdirAll(path.Dir(to), 0o777); err != nil {
			return err
		}
		return dir.Rename(within(f.dir, from), to)
	})
}

func (f folder) removeAll(name string) error {
	if name == f.dir {
		return about(name, f.staging.RemoveAll(within(f.staging.Name(), name)))
	}
	return unlessAbsent(f.in(name, (*os.Root).RemoveAll))
}

// openRegular opens a file for reading, and neither waits for nor accepts any other kind.
func openRegular(open func(string, int, fs.FileMode) (*os.File, error), name string) (dfs.File, error) {
	opened, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := opened.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notRegular(name, info.Mode())
	}
	if err != nil {
		_ = opened.Close()
		return nil, err
	}
	return local.NewFile(opened), nil
}

func notRegular(name string, mode fs.FileMode) error {
	if mode.IsDir() {
		return &fs.PathError{Op: "open", Path: name, Err: syscall.EISDIR}
	}
	return &fs.PathError{Op: "open", Path: name, Err: errors.New("it is not a regular file")}
}
