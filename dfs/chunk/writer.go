package chunk

import (
	"encoding/binary"
	"os"

	"gomr/dfs/pagecache"
)

// leastEvicted is the size of the smallest chunk that is worth a wait for the disk.
const leastEvicted = 4 << 20

// Writer writes one chunk, and ends in Commit or Discard. It does not buffer.
type Writer struct {
	store *Store
	id    ID
	file  *os.File
	size  int64
	sums  []byte // of the whole blocks so far
	sum   uint32 // of the block in progress
	trail pagecache.Trail
	ended bool
}

func (w *Writer) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), blockSize-int(w.size%blockSize))
		w.sum = checksum(w.sum, rest[:n])
		w.size += int64(n)
		rest = rest[n:]
		if w.size%blockSize == 0 {
			w.endBlock()
		}
	}
	w.store.size.Add(int64(len(data)))
	n, err := w.file.Write(data)
	if w.store.outgrewCache() {
		w.trail.Follow(w.file, w.size)
	}
	return n, err
}

func (w *Writer) endBlock() {
	w.sums = binary.LittleEndian.AppendUint32(w.sums, w.sum)
	w.sum = 0
}

// Commit completes the chunk, and returns the ID by which it can be read.
func (w *Writer) Commit() (ID, error) {
	if w.size%blockSize != 0 {
		w.endBlock()
	}
	trailer := append(binary.LittleEndian.AppendUint64(w.sums, uint64(w.size)), magic...)
	if _, err := w.file.Write(trailer); err != nil {
		return "", err
	}
	if w.store.outgrewCache() && w.size >= leastEvicted {
		pagecache.Evict(w.file)
	}
	if err := w.file.Close(); err != nil {
		return "", err
	}
	w.store.size.Add(int64(len(trailer)))
	w.ended = true
	return w.id, nil
}

// Discard removes the chunk. After a Commit that succeeded it does nothing.
func (w *Writer) Discard() {
	if !w.ended {
		w.ended = true
		w.store.size.Add(-w.size)
		_ = w.file.Close()
		_ = os.Remove(w.file.Name()) // the store's owner removes whatever stays
	}
}
