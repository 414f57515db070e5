package local

import (
	"os"

	"gomr/dfs"
	"gomr/dfs/pagecache"
)

// NewWriter takes over a file that has just been made. To discard it, it calls remove.
func NewWriter(file *os.File, remove func() error) dfs.Writer {
	return &writer{file: file, remove: remove}
}

type writer struct {
	remove    func() error
	file      *os.File
	size      int64
	trail     pagecache.Trail // keeps the final sync short
	committed bool
}

func (w *writer) Write(data []byte) (int, error) {
	n, err := w.file.Write(data)
	w.size += int64(n)
	w.trail.Follow(w.file, w.size)
	return n, err
}

func (w *writer) Commit() error {
	if err := w.file.Sync(); err != nil {
		return err
	}
	err := w.file.Close()
	w.committed = err == nil
	return err
}

func (w *writer) Discard() {
	if !w.committed {
		_ = w.file.Close()
		_ = w.remove()
	}
}
