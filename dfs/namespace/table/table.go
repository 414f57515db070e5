// Package table is the namespace's ordered store of keys, in one bbolt file. It
// groups concurrent updates into one transaction, undoes each that fails, and
// journals the changes that snapshots must carry. Package namespace specifies the file.
package table

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"gomr/dfs/local"
)

const (
	format = "1"
	// maxGroup bounds the updates in one transaction, and so the wait of the next.
	maxGroup = 256
	// mapSize is address space only. bbolt stalls writers behind readers when a file outgrows its map.
	mapSize  = 64 << 30
	growStep = 1 << 20
	lockWait = 2 * time.Second
)

// The reasons why a table cannot be used.
var (
	ErrClosed  = errors.New("it is closed")
	ErrInUse   = errors.New("another coordinator is using it")
	ErrNewer   = errors.New("it was written by a newer gomr; use that version")
	ErrDamaged = errors.New("it is damaged; run `gomr cluster recover` to rebuild it from the hosts")
)

// DB is an open table. It is safe for concurrent use.
type DB struct {
	path    string
	bolt    *bbolt.DB
	updates chan *update
	stop    func()
	stopped chan struct{}

	// settled is held from a commit through its effects, so that no view sees
	// what is not durable, or not yet acted on. It guards broken.
	settled sync.RWMutex
	broken  error
}

type update struct {
	run  func(*Tx) error
	err  error
	done chan struct{}
}

// Open opens the table at path. If there is none, it makes one, in the same transaction as first.
func Open(path string, first func(*Tx)) (*DB, error) {
	db := &DB{path: path, updates: make(chan *update), stopped: make(chan struct{})}
	if err := db.open(false); err != nil {
		return nil, err
	}
	if err := db.safely(func() error { return db.prepare(first) }); err != nil {
		return nil, errors.Join(err, db.bolt.Close())
	}
	stopping := make(chan struct{})
	db.stop = sync.OnceFunc(func() { close(stopping) })
	go db.serve(stopping)
	return db, nil
}

// Inspect views a table that is not open, and changes nothing.
func Inspect(path string, view func(*Tx) error) error {
	db := &DB{path: path}
	if err := db.open(true); err != nil {
		return err
	}
	defer func() { _ = db.bolt.Close() }()
	return db.View(func(tx *Tx) error {
		if err := db.checkFormat(tx.bolt); err != nil {
			return err
		}
		return view(tx)
	})
}

func (db *DB) open(readOnly bool) error {
	var file *os.File
	err := db.safely(func() (err error) {
		db.bolt, err = bbolt.Open(db.path, 0o600, &bbolt.Options{
			ReadOnly: readOnly, Timeout: lockWait, InitialMmapSize: mapSize, FreelistType: bbolt.FreelistMapType,
			OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
				file, err = os.OpenFile(name, flag, mode)
				return file, err
			},
		})
		return err
	})
	_, system := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil:
		db.bolt.AllocSize = growStep
		return nil
	case errors.Is(err, ErrDamaged): // bbolt has panicked, and its map still holds the lock
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		_ = file.Close()
		return err
	case errors.Is(err, bbolterrors.ErrTimeout):
		return fmt.Errorf("%s: %w", db.path, ErrInUse)
	case system:
		return fmt.Errorf("%s: %w", db.path, err)
	}
	return fmt.Errorf("%s: %w (%w)", db.path, ErrDamaged, err)
}

func (db *DB) checkFormat(tx *bbolt.Tx) error {
	meta := tx.Bucket([]byte(metaBucket))
	if meta == nil {
		return fmt.Errorf("%s: %w", db.path, ErrDamaged)
	}
	if found := string(meta.Get([]byte(formatKey))); found != format {
		return fmt.Errorf("%s has format %q, and this gomr knows %s: %w", db.path, found, format, ErrNewer)
	}
	return nil
}

func (db *DB) prepare(first func(*Tx)) error {
	bolt, err := db.bolt.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = bolt.Rollback() }()
	if name, _ := bolt.Cursor().First(); name != nil {
		return db.checkFormat(bolt)
	}
	for _, name := range []string{metaBucket, sharedBucket, localBucket} {
		if _, err := bolt.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	must(bolt.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte(format)))
	tx := newTx(bolt)
	first(tx)
	tx.saveJournal()
	if err := bolt.Commit(); err != nil {
		return err
	}
	dir := filepath.Dir(db.path)
	return errors.Join(local.Sync(dir), local.Sync(filepath.Dir(dir)))
}

// Guard turns into damaged's error the panic or fault by which bbolt, and whatever decodes its values, meets damage.
func Guard(work func() error, damaged func(cause any) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(cause)
		}
	}()
	return work()
}

func (db *DB) safely(work func() error) error {
	return Guard(work, func(cause any) error { return fmt.Errorf("%s: %w (%v)", db.path, ErrDamaged, cause) })
}

// View runs view on the table as it is now. It holds up no update.
func (db *DB) View(view func(*Tx) error) error {
	return db.safely(func() error {
		bolt, err := db.beginView()
		if err != nil {
			return err
		}
		defer func() { _ = bolt.Rollback() }()
		return view(newTx(bolt))
	})
}

func (db *DB) beginView() (*bbolt.Tx, error) {
	db.settled.RLock()
	defer db.settled.RUnlock()
	if db.broken != nil {
		return nil, db.broken
	}
	return db.bolt.Begin(false)
}

// Update returns once run's changes are durable. If run fails it changes
// nothing. Updates that arrive during one transaction share the next.
func (db *DB) Update(run func(*Tx) error) error {
	u := &update{run: run, done: make(chan struct{})}
	select {
	case db.updates <- u:
		<-u.done
		return u.err
	case <-db.stopped:
		return ErrClosed
	}
}

func (db *DB) serve(stopping <-chan struct{}) {
	defer close(db.stopped)
	for {
		select {
		case <-stopping:
			return
		case first := <-db.updates:
			group := db.gather(first)
			err := db.safely(func() error { return db.commit(group) })
			for _, u := range group {
				u.err = cmp.Or(err, u.err)
				close(u.done)
			}
		}
	}
}

func (db *DB) gather(first *update) []*update {
	group := []*update{first}
	for len(group) < maxGroup {
		select {
		case u := <-db.updates:
			group = append(group, u)
		default:
			return group
		}
	}
	return group
}

func (db *DB) commit(group []*update) error {
	if db.broken != nil { // only this goroutine sets it
		return db.broken
	}
	bolt, err := db.bolt.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = bolt.Rollback() }()
	tx := newTx(bolt)
	for _, u := range group {
		u.err = tx.Try(func() error { return u.run(tx) })
	}
	if len(tx.undo) == 0 && !tx.raw {
		return nil
	}
	tx.saveJournal()

	db.settled.Lock()
	defer db.settled.Unlock()
	id := bolt.ID()
	if err := bolt.Commit(); err != nil {
		return db.failed(id, err)
	}
	for _, effect := range tx.effects {
		effect()
	}
	return nil
}

// failed explains a commit's error. If only its last sync failed, the table
// shows changes that the disk may lack, and is of no more use.
func (db *DB) failed(id int, cause error) error {
	err := fmt.Errorf("the coordinator cannot write %s: %w", db.path, cause)
	db.broken = db.bolt.View(func(now *bbolt.Tx) error {
		if now.ID() == id {
			return fmt.Errorf("%w; the last change may or may not last; restart the cluster", err)
		}
		return nil
	})
	return cmp.Or(db.broken, err)
}

// Close waits for the views and the transaction in progress.
func (db *DB) Close() error {
	db.stop()
	<-db.stopped
	db.settled.Lock()
	db.broken = ErrClosed
	db.settled.Unlock()
	return db.bolt.Close()
}
