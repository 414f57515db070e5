package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"gomr/dfs/chunk"
)

// Store is a host's replicas, over its data folders. It is safe for concurrent use.
type Store struct {
	volumes []*volume
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	changing  sync.RWMutex // held for reading while a file is named or removed, so that Close can wait
	labelling sync.Mutex   // held while a label is written

	mu        sync.Mutex // never held over the disk
	label     label
	records   map[key]record   // every file that is in use
	spares    map[key][]record // other files of the same key, which go when it does
	snapshots map[key]struct{} // the keys of records that are snapshots
	used      int64
	serial    uint32
	claims    map[key]chan struct{}
	listeners map[*listener]struct{}
}

var errClosed = errors.New("the store is closed")

// Close ends the scrub, and lets go of the folders.
func (s *Store) Close() error {
	s.end()
	s.workers.Wait()
	s.changing.Lock()
	defer s.changing.Unlock()
	var err error
	for _, v := range s.volumes {
		err = errors.Join(err, v.unlock())
	}
	return err
}

// Info describes the store.
func (s *Store) Info() Info {
	s.mu.Lock()
	info := Info{Store: s.label.Store, Identity: s.label.identity(), Name: s.label.Name, Used: s.used}
	for k := range s.snapshots {
		info.Snapshot = max(info.Snapshot, s.records[k].sequence)
	}
	var writable []*volume
	for _, v := range s.volumes {
		switch {
		case v.fault != nil:
			info.Faults = append(info.Faults, fmt.Sprintf("the data folder %s is out of use: %v", v.dir, v.fault))
		case v.refusing != nil:
			info.Faults = append(info.Faults, fmt.Sprintf("the data folder %s cannot be written: %v", v.dir, v.refusing))
		default:
			writable = append(writable, v)
		}
	}
	s.mu.Unlock()
	var counted []uint64
	for _, v := range writable {
		if room, found, err := v.room(false); err != nil {
			info.Faults = append(info.Faults, fmt.Sprintf("the data folder %s cannot be written: %v", v.dir, err))
		} else if !slices.Contains(counted, found.device) {
			counted = append(counted, found.device)
			info.Free += room
			info.Capacity += found.capacity
		}
	}
	return info
}

func (s *Store) ownLabel() label {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.label
}

// claim waits until no one else is opening, naming or removing a key's file.
func (s *Store) claim(k key) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := s.claims[k]; other != nil; other = s.claims[k] {
		s.mu.Unlock()
		<-other
		s.mu.Lock()
	}
	released := make(chan struct{})
	s.claims[k] = released
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.claims, k)
		close(released)
	}
}

func (s *Store) find(k key) (record, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, ok := s.records[k]
	return r, ok
}

func (s *Store) inventory() []Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := make([]Entry, 0, len(s.records))
	for k, r := range s.records {
		if !k.snapshot {
			entries = append(entries, Entry{ID: k.id, Size: r.size, Rotten: r.rotten})
		}
	}
	return entries
}

func (s *Store) listSnapshots() []Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []Snapshot
	for k := range s.snapshots {
		list = append(list, Snapshot{Name: string(k.id), Sequence: s.records[k].sequence, Size: s.records[k].size})
	}
	slices.SortFunc(list, func(a, b Snapshot) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Name, b.Name))
	})
	return list
}

// delete durably removes files, and as many as it can if some fail.
func (s *Store) delete(ids []chunk.ID, snapshots bool) (err error) {
	s.changing.RLock()
	defer s.changing.RUnlock()
	if s.life.Err() != nil {
		return errClosed
	}
	for _, id := range ids {
		err = cmp.Or(err, s.remove(key{id, snapshots}))
	}
	// Every shelf, as the sync may be what failed when they were last asked for.
	s.mu.Lock()
	volumes := s.working()
	s.mu.Unlock()
	for _, v := range volumes {
		v.mu.Lock()
		shelves := append(slices.Clone(v.shelves), v.snapshots)
		v.mu.Unlock()
		for _, shelf := range shelves {
			if failed := shelf.sync(); !errors.Is(failed, fs.ErrNotExist) {
				err = cmp.Or(err, failed)
			}
		}
	}
	return err
}

func (s *Store) remove(k key) error {
	defer s.claim(k)()
	if err := s.removeSpares(k); err != nil {
		return err
	}
	r, ok := s.find(k)
	if !ok {
		return nil
	}
	if err := r.unlink(k); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(k)
	return nil
}

// removeSpares needs the key's claim.
func (s *Store) removeSpares(k key) error {
	s.mu.Lock()
	spares := slices.Clone(s.spares[k])
	s.mu.Unlock()
	if len(spares) == 0 {
		return nil
	}
	for _, r := range spares {
		if err := r.unlink(k); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.spares, k)
	return nil
}

func (r record) unlink(k key) error {
	if err := r.shelf.volume.disk.Remove(r.path(k)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	r.shelf.changes.Add(1)
	return nil
}

// The rest of the file needs the store's mutex.

func (s *Store) working() []*volume {
	return slices.DeleteFunc(slices.Clone(s.volumes), func(v *volume) bool { return v.fault != nil })
}

// errNoFolder matches [fs.ErrNotExist] only if every folder's fault does.
func (s *Store) errNoFolder() error {
	e := &storeError{kind: fs.ErrNotExist}
	var causes []string
	for _, v := range s.volumes {
		if v.fault != nil {
			causes = append(causes, fmt.Sprintf("the data folder %s cannot be used: %v", v.dir, v.fault))
		}
		if !errors.Is(v.fault, fs.ErrNotExist) {
			e.kind = nil
		}
	}
	e.message = cmp.Or(strings.Join(causes, "; "), "the store has no data folder")
	return e
}

func (s *Store) addAll(listings []listing) {
	if len(s.records) == 0 { // growing would take longer than filling
		count := 0
		for _, l := range listings {
			count += len(l.names)
		}
		s.records = make(map[key]record, count)
	}
	for _, l := range listings {
		for _, name := range l.names {
			if k, r, ok := parseName(name, l.snapshots); ok {
				r.shelf = l.shelf
				s.add(k, r)
			}
		}
	}
}

// add notes a file that has been found.
func (s *Store) add(k key, r record) {
	switch old, ok := s.records[k]; {
	case !ok:
		s.insert(k, r)
	case old.rotten || old.sequence < r.sequence:
		s.set(k, r)
	default:
		s.spares[k] = append(s.spares[k], r)
	}
}

// set puts a file to use. Any other of its key becomes a spare.
func (s *Store) set(k key, r record) {
	if old, ok := s.records[k]; ok {
		s.drop(k)
		path := r.path(k)
		others := slices.DeleteFunc(append(s.spares[k], old), func(other record) bool { return other.path(k) == path })
		if s.spares[k] = others; len(others) == 0 {
			delete(s.spares, k)
		}
	}
	s.insert(k, r)
}

func (s *Store) insert(k key, r record) {
	s.serial++
	r.serial = s.serial
	s.records[k] = r
	r.shelf.files.Add(1)
	if k.snapshot {
		s.snapshots[k] = struct{}{}
	} else {
		s.used += r.size
	}
}

func (s *Store) drop(k key) {
	r, ok := s.records[k]
	if !ok {
		return
	}
	delete(s.records, k)
	r.shelf.files.Add(-1)
	if k.snapshot {
		delete(s.snapshots, k)
	} else {
		s.used -= r.size
	}
}

// lose notes that a key's file has gone, and turns to a spare if there is one.
func (s *Store) lose(k key) {
	s.drop(k)
	spares := s.spares[k]
	delete(s.spares, k)
	for _, r := range spares {
		s.add(k, r)
	}
	s.tell(k, false)
}

// forget loses all of a volume's files.
func (s *Store) forget(v *volume) {
	for k, spares := range s.spares {
		s.spares[k] = slices.DeleteFunc(spares, func(r record) bool { return r.shelf.volume == v })
	}
	for k, r := range s.records {
		if r.shelf.volume == v {
			s.lose(k)
		}
	}
}
