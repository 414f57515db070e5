package local

import "os"

const (
	// writeBackStep is how much is handed to the disk at a time while a file
	// grows, so that the final sync is short.
	writeBackStep = 4 << 20
	// cachedTail is how much of a growing file stays in the page cache. Reusing
	// the pages behind it is cheaper than taking new ones, and spares the
	// cached input and shuffle data.
	cachedTail = 32 << 20
)

type writer struct {
	file                       *os.File
	written, flushing, dropped int64 // offsets, each at most the one before
	committed                  bool
}

func (w *writer) Write(data []byte) (int, error) {
	n, err := w.file.Write(data)
	w.written += int64(n)
	if end := w.written - w.written%writeBackStep; end > w.flushing {
		startWriteBack(w.file, w.flushing, end)
		w.flushing = end
		if end -= cachedTail; end > w.dropped {
			dropCached(w.file, w.dropped, end)
			w.dropped = end
		}
	}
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
