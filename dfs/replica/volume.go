package replica

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"gomr/dfs/chunk"
)

const (
	replicasName  = "replicas"
	snapshotsName = "snapshots"
	// shelfSize is about the most replicas that one folder is given.
	shelfSize = 4096
)

// volume is a data folder.
type volume struct {
	disk disk
	dir  string
	lock io.Closer // only Open, the volume's watch and Close use it

	// Under the store's mutex:
	fault    error // why it is out of use
	refusing error // why a write has failed, until one succeeds

	mu        sync.Mutex
	shelves   []*shelf // of replicas
	current   *shelf   // takes the new ones
	snapshots *shelf
}

// shelf is a folder of a volume.
type shelf struct {
	volume *volume
	dir    string
	files  atomic.Int64

	made    atomic.Bool   // it is known to be there, durably
	changes atomic.Uint64 // counts those to its names
	syncing sync.Mutex
	synced  uint64 // how many of them are durable
}

// sync makes durable the changes that have been counted. Those who wait for one sync share the next.
func (s *shelf) sync() error {
	need := s.changes.Load()
	s.syncing.Lock()
	defer s.syncing.Unlock()
	if s.synced >= need {
		return nil
	}
	covered := s.changes.Load()
	if err := s.volume.disk.SyncDir(s.dir); err != nil {
		return err
	}
	s.synced = covered
	return nil
}

// create starts a file. It makes the shelf's folder if that is new, or has been removed.
func (s *shelf) create(path string) (newFile, error) {
	d := s.volume.disk
	if s.made.Load() {
		if f, err := d.Create(path); !errors.Is(err, fs.ErrNotExist) {
			return f, err
		}
		s.made.Store(false)
	}
	// A data folder that has gone is not made again without its label.
	if _, err := readSmall(d, filepath.Join(s.volume.dir, labelName)); err != nil {
		return nil, err
	}
	if err := makeDir(d, s.dir); err != nil {
		return nil, err
	}
	s.made.Store(true)
	return d.Create(path)
}

// shelfFor returns the shelf for a new file.
func (v *volume) shelfFor(snapshot bool) *shelf {
	v.mu.Lock()
	defer v.mu.Unlock()
	if snapshot {
		return v.snapshots
	}
	if v.current == nil || v.current.files.Load() >= shelfSize {
		v.current = v.roomyShelf()
	}
	return v.current
}

func (v *volume) roomyShelf() *shelf {
	taken := map[string]bool{}
	for _, s := range v.shelves {
		if s.files.Load() < shelfSize/2 {
			return s
		}
		taken[filepath.Base(s.dir)] = true
	}
	number := 0
	for taken[strconv.Itoa(number)] {
		number++
	}
	s := &shelf{volume: v, dir: filepath.Join(v.dir, replicasName, strconv.Itoa(number))}
	v.shelves = append(v.shelves, s)
	return s
}

// room returns how many more bytes the volume will take. Replicas leave some
// for others, and for snapshots, without which a full cluster's changes could be lost.
func (v *volume) room(snapshot bool) (int64, space, error) {
	found, err := v.disk.Space(v.dir)
	reserve := min(found.capacity/20, 1<<30)
	if snapshot {
		reserve = 0
	}
	return max(0, found.free-reserve), found, err
}

// key names a replica or a snapshot.
type key struct {
	id       chunk.ID
	snapshot bool
}

func (k key) String() string {
	if k.snapshot {
		return "snapshot " + string(k.id)
	}
	return "replica " + string(k.id)
}

func (k key) valid() bool {
	for _, c := range []byte(k.id) {
		if (c < '0' || c > '9') && (c < 'A' || c > 'Z') && (c < 'a' || c > 'z') && c != '-' && c != '_' {
			return false
		}
	}
	return len(k.id) >= 1 && len(k.id) <= 100
}

// record is a file on a shelf.
type record struct {
	shelf    *shelf
	size     int64
	sequence uint64 // a snapshot's
	serial   uint32 // tells it from an earlier file of the same path
	rotten   bool
}

func (r record) path(k key) string {
	if k.snapshot {
		return fmt.Sprintf("%s/%s.%d.%d", r.shelf.dir, k.id, r.size, r.sequence)
	}
	return fmt.Sprintf("%s/%s.%d", r.shelf.dir, k.id, r.size)
}

// parseName is the reverse of [record.path], for a path's last element.
func parseName(name string, snapshot bool) (k key, r record, ok bool) {
	id, size, _ := strings.Cut(name, ".")
	if snapshot {
		var sequence string
		size, sequence, _ = strings.Cut(size, ".")
		if r.sequence, ok = parseNumber(sequence, 64); !ok {
			return key{}, record{}, false
		}
	}
	n, ok := parseNumber(size, 63)
	k, r.size = key{chunk.ID(id), snapshot}, int64(n)
	return k, r, ok && k.valid()
}

func parseNumber(text string, bits int) (uint64, bool) {
	n, err := strconv.ParseUint(text, 10, bits)
	return n, err == nil && (text[0] != '0' || text == "0")
}

// listing is the names on a shelf.
type listing struct {
	shelf     *shelf
	snapshots bool
	names     []string
}

// scan lists the volume's files, and removes those that are unfinished.
func (v *volume) scan() ([]listing, error) {
	names, err := v.disk.Names(filepath.Join(v.dir, replicasName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var shelves []*shelf
	var listings []listing
	for _, name := range names {
		if _, ok := parseNumber(name, 31); ok {
			s := &shelf{volume: v, dir: filepath.Join(v.dir, replicasName, name)}
			found, err := s.scan()
			if err != nil {
				return nil, err
			}
			shelves, listings = append(shelves, s), append(listings, listing{s, false, found})
		}
	}
	snapshots := &shelf{volume: v, dir: filepath.Join(v.dir, snapshotsName)}
	found, err := snapshots.scan()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.shelves, v.current, v.snapshots = shelves, nil, snapshots
	return append(listings, listing{snapshots, true, found}), nil
}

func (s *shelf) scan() ([]string, error) {
	d := s.volume.disk
	names, err := d.Names(s.dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if strings.HasSuffix(name, tempSuffix) {
			_ = d.Remove(filepath.Join(s.dir, name)) // a disk that cannot be written can still be read
		}
	}
	// A process that was killed may have left names that are not yet durable.
	s.changes.Add(1)
	if err := s.sync(); err != nil && !errors.Is(err, syscall.EROFS) {
		return nil, err
	}
	return names, nil
}

func (v *volume) unlock() (err error) {
	if v.lock != nil {
		err, v.lock = v.lock.Close(), nil
	}
	return err
}
