// Package pagecache steers large files through the system's page cache. Reusing
// a few pages is cheaper than taking new ones, and spares what else is cached.
//
// All of it is advice, which some systems ignore. None of it changes what a
// file holds or makes it durable.
package pagecache

import "os"

const (
	// step is how much is handed to the disk at a time.
	step = 4 << 20
	// lag is how much the disk is given time for before the pages are dropped.
	lag = 32 << 20
)

// Trail follows a growing file. It has the disk start on what is written, and
// drops that from the cache some way behind.
type Trail struct {
	// Keep leaves it all in the cache, for a file that is likely to be read soon.
	Keep bool

	flushing, dropped int64
}

// Follow is called after a write, with the file's size.
func (t *Trail) Follow(file *os.File, size int64) {
	if end := size - size%step; end > t.flushing {
		startWriteBack(file, t.flushing, end)
		t.flushing = end
		if end -= lag; end > t.dropped && !t.Keep {
			Drop(file, t.dropped, end)
			t.dropped = end
		}
	}
}
