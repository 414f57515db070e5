package chunk

import (
	"encoding/binary"
	"os"

	"gomr/dfs/pagecache"
)

// leastEvicted is the size of the smallest chunk that is worth a wait for the disk.
const leastEvicted = 4 << 20

// Sums follows a chunk's data, and gives what must come after it in a file.
// Its zero value has seen none.
type Sums struct {
	size  int64
	whole []byte // of the whole blocks so far
	sum   uint32 // of the block in progress
}

// Add takes the next of the data.
func (s *Sums) Add(data []byte) {
	for len(data) > 0 {
		n := min(len(data), blockSize-int(s.size%blockSize))
		s.sum = checksum(s.sum, data[:n])
		s.size += int64(n)
		data = data[n:]
		if s.size%blockSize == 0 {
			s.whole, s.sum = binary.LittleEndian.AppendUint32(s.whole, s.sum), 0
		}
	}
}

// Size returns the length of the data so far.
func (s *Sums) Size() int64 { return s.size }

// Trailer returns the checksums and the footer. It is valid until the next Add.
func (s *Sums) Trailer() []byte {
	trailer := s.whole
	if s.size%blockSize != 0 {
		trailer = binary.LittleEndian.AppendUint32(trailer, s.sum)
	}
	return append(binary.LittleEndian.AppendUint64(trailer, uint64(s.size)), magic...)
}

// Writer writes one chunk, and ends in Commit or Discard. It does not buffer.
type Writer struct {
	store *Store
	id    ID
	file  *os.File
	sums  Sums
	trail pagecache.Trail
	ended bool
}

func (w *Writer) Write(data []byte) (int, error) {
	w.sums.Add(data)
	w.store.size.Add(int64(len(data)))
	n, err := w.file.Write(data)
	if w.store.outgrewCache() {
		w.trail.Follow(w.file, w.sums.size)
	}
	return n, err
}

// Commit completes the chunk, and returns the ID by which it can be read.
func (w *Writer) Commit() (ID, error) {
	trailer := w.sums.Trailer()
	if _, err := w.file.Write(trailer); err != nil {
		return "", err
	}
	if w.store.outgrewCache() && w.sums.size >= leastEvicted {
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
		w.store.size.Add(-w.sums.size)
		_ = w.file.Close()
		_ = os.Remove(w.file.Name()) // the store's owner removes whatever stays
	}
}
