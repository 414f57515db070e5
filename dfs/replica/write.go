package replica

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"gomr/dfs/chunk"
)

// Put is as [Client.Put].
func (s *Store) Put(ctx context.Context, id chunk.ID, data []byte) error {
	w, err := s.create(ctx, key{id: id}, 0)
	if err != nil {
		return err
	}
	defer w.Discard()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Commit()
}

// Create is as [Client.Create]. The writer does not buffer.
func (s *Store) Create(ctx context.Context, id chunk.ID) (Writer, error) {
	w, err := s.create(ctx, key{id: id}, 0)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// create starts a file in a folder that will take it.
func (s *Store) create(ctx context.Context, k key, sequence uint64) (*writer, error) {
	if !k.valid() {
		return nil, fmt.Errorf("%.120q is not fit to name a replica or a snapshot", k.id)
	}
	if s.life.Err() != nil {
		return nil, errClosed
	}
	s.mu.Lock()
	untried := s.working()
	var err error
	if len(untried) == 0 {
		err = &storeError{message: s.errNoFolder().Error()}
	}
	s.mu.Unlock()
	for len(untried) > 0 {
		v := s.choose(untried)
		untried = slices.DeleteFunc(untried, func(other *volume) bool { return other == v })
		w := &writer{ctx: ctx, store: s, key: k, record: record{shelf: v.shelfFor(k.snapshot), sequence: sequence}}
		w.temp = filepath.Join(w.record.shelf.dir, rand.Text()+tempSuffix)
		failed := w.checkRoom(1)
		if failed == nil {
			if w.file, failed = w.record.shelf.create(w.temp); failed == nil {
				return w, nil
			}
		}
		err = cmp.Or(err, w.explain(failed))
	}
	return nil, err
}

// choose picks a folder in proportion to its room, which keeps all disks busy and
// fills them together. One that is failing or nearly full is the last resort.
func (s *Store) choose(volumes []*volume) *volume {
	const plenty = 1 << 30
	if len(volumes) == 1 {
		return volumes[0]
	}
	rooms := make([]int64, len(volumes))
	for i, v := range volumes {
		s.mu.Lock()
		failing := v.refusing != nil
		s.mu.Unlock()
		if !failing {
			rooms[i], _, _ = v.room(false)
		}
	}
	chosen, enough, total := volumes[0], max(1, min(slices.Max(rooms), plenty)), int64(0)
	for i, room := range rooms {
		if room >= enough {
			if total += room; mathrand.Int64N(total) < room {
				chosen = volumes[i]
			}
		}
	}
	return chosen
}

// noteWrite records how a write to a folder has ended.
func (s *Store) noteWrite(v *volume, err error) {
	if !passing(err) && !isFull(err) {
		s.mu.Lock()
		defer s.mu.Unlock()
		v.refusing = err
	}
}

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// writer writes a file under a passing name. Its first error is final.
type writer struct {
	ctx    context.Context
	store  *Store
	key    key
	record record
	temp   string
	file   newFile // nil once it has ended
	sums   chunk.Sums
	err    error
}

// explain returns what callers are to see of the disk's error.
func (w *writer) explain(err error) error {
	v := w.record.shelf.volume
	if w.store.noteWrite(v, err); isFull(err) {
		return &storeError{fmt.Sprintf("%v on the disk of %s; remove files, empty the trash, or add a disk or a host", ErrFull, v.dir), ErrFull}
	}
	return &storeError{message: fmt.Sprintf("the data folder %s cannot be written: %v", v.dir, err)}
}

func (w *writer) checkRoom(size int) error {
	room, _, err := w.record.shelf.volume.room(w.key.snapshot)
	if err == nil && room < int64(size) {
		return syscall.ENOSPC
	}
	return err
}

func (w *writer) Write(p []byte) (int, error) {
	if w.err = cmp.Or(w.err, w.ctx.Err()); w.err != nil {
		return 0, w.err
	}
	err := w.checkRoom(len(p))
	if err == nil {
		w.sums.Add(p)
		_, err = w.file.Write(p)
	}
	if err != nil {
		w.err = w.explain(err)
		w.Discard()
		return 0, w.err
	}
	return len(p), nil
}

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// take writes what r gives, up to its end or its error, in few system calls.
func (w *writer) take(r io.Reader) error {
	buffer := writeBuffers.Get().(*bufio.Writer)
	defer writeBuffers.Put(buffer)
	defer buffer.Reset(nil)
	buffer.Reset(w)
	_, err := buffer.ReadFrom(r)
	return cmp.Or(buffer.Flush(), err)
}

// Commit syncs the bytes, then names them, then syncs the name, and only then lists the file.
func (w *writer) Commit() error {
	defer w.Discard()
	s := w.store
	s.changing.RLock()
	defer s.changing.RUnlock()
	defer s.claim(w.key)()
	if s.life.Err() != nil {
		return errClosed
	}
	if err := cmp.Or(w.err, w.ctx.Err()); err != nil {
		return err
	}
	w.record.size = w.sums.Size()
	if err := w.publish(); err != nil {
		return w.explain(err)
	}
	s.mu.Lock()
	v := w.record.shelf.volume
	fault := v.fault
	if v.refusing = nil; fault == nil {
		s.set(w.key, w.record)
	}
	s.mu.Unlock()
	if fault != nil {
		return w.explain(fault)
	}
	_ = s.removeSpares(w.key) // or they go with this one
	return nil
}

func (w *writer) publish() error {
	shelf, path := w.record.shelf, w.record.path(w.key)
	d, file := shelf.volume.disk, w.file
	w.file = nil
	_, err := file.Write(w.sums.Trailer())
	if err == nil {
		err = file.Sync()
	}
	if err = cmp.Or(err, file.Close()); err == nil {
		err = d.Rename(w.temp, path)
	}
	if err != nil {
		_ = d.Remove(w.temp)
		return err
	}
	shelf.changes.Add(1)
	if err := shelf.sync(); err != nil {
		if old, ok := w.store.find(w.key); !ok || old.path(w.key) != path {
			_ = w.record.unlink(w.key)
		}
		return err
	}
	return nil
}

var errEnded = errors.New("the replica has been committed or discarded")

func (w *writer) Discard() {
	if w.err = cmp.Or(w.err, errEnded); w.file != nil {
		_ = w.file.Close()
		_ = w.record.shelf.volume.disk.Remove(w.temp) // or it goes at the next Open
		w.file = nil
	}
}
