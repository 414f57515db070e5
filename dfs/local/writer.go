package local

import (
	"os"

	"gomr/dfs/pagecache"
)

type writer struct {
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
		_ = os.Remove(w.file.Name())
	}
}
