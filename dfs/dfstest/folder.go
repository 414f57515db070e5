package dfstest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"gomr/dfs"
	"gomr/dfs/local"
)

// Folder is a local folder as a whole file system, which can stand in for a cluster's.
type Folder string

var _ dfs.FileSystem = Folder("")

// Connect is for the mount of a cluster.
func (f Folder) Connect(context.Context) (dfs.FileSystem, error) { return f, nil }

func (f Folder) at(path string) string { return string(f) + path }

// within takes the folder out of the paths of an error.
func (f Folder) within(err error) error {
	trim := func(path string) string { return strings.TrimPrefix(path, string(f)) }
	if link, ok := errors.AsType[*os.LinkError](err); ok {
		return &os.LinkError{Op: link.Op, Old: trim(link.Old), New: trim(link.New), Err: link.Err}
	}
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: file.Op, Path: trim(file.Path), Err: file.Err}
	}
	return err
}

// Stat implements [dfs.FileSystem].
func (f Folder) Stat(ctx context.Context, path string) (dfs.Info, error) {
	info, err := local.FileSystem{}.Stat(ctx, f.at(path))
	return info, f.within(err)
}

// List implements [dfs.FileSystem].
func (f Folder) List(ctx context.Context, dir string) ([]dfs.Info, error) {
	infos, err := local.FileSystem{}.List(ctx, f.at(dir))
	return infos, f.within(err)
}

// Open implements [dfs.FileSystem].
func (f Folder) Open(ctx context.Context, path string) (dfs.File, error) {
	file, err := local.FileSystem{}.Open(ctx, f.at(path))
	return file, f.within(err)
}

// Create implements [dfs.FileSystem].
func (f Folder) Create(ctx context.Context, path string) (dfs.Writer, error) {
	writer, err := local.FileSystem{}.Create(ctx, f.at(path))
	return writer, f.within(err)
}

// MkdirAll implements [dfs.FileSystem].
func (f Folder) MkdirAll(ctx context.Context, dir string) error {
	return f.within(local.FileSystem{}.MkdirAll(ctx, f.at(dir)))
}

// Rename implements [dfs.FileSystem].
func (f Folder) Rename(ctx context.Context, from, to string) error {
	return f.within(local.FileSystem{}.Rename(ctx, f.at(from), f.at(to)))
}

// Exchange implements [dfs.FileSystem].
func (f Folder) Exchange(ctx context.Context, a, b string) error {
	return f.within(local.FileSystem{}.Exchange(ctx, f.at(a), f.at(b)))
}

// RemoveAll implements [dfs.FileSystem].
func (f Folder) RemoveAll(ctx context.Context, path string) error {
	return f.within(local.FileSystem{}.RemoveAll(ctx, f.at(path)))
}

// SyncDir implements [dfs.FileSystem].
func (f Folder) SyncDir(ctx context.Context, dir string) error {
	return f.within(local.FileSystem{}.SyncDir(ctx, f.at(dir)))
}

// Hosts implements [dfs.FileSystem].
func (Folder) Hosts(context.Context, string, int64, int64) ([]dfs.Span, error) { return nil, nil }
