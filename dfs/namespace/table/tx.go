package table

import (
	"bytes"
	"iter"
	"slices"

	"go.etcd.io/bbolt"
)

const (
	metaBucket   = "meta"
	sharedBucket = "shared"
	localBucket  = "local"
	formatKey    = "format"
	versionKey   = "version"

	// sharedFill suits keys that mostly come in rising order.
	sharedFill = 0.8
)

// Tx is a view or an update. The bytes that it gives last only as long as it
// does, and those that it is given must not change until then.
type Tx struct {
	// Shared keys are carried by snapshots. Local ones are not.
	Shared, Local Space

	bolt    *bbolt.Tx
	undo    []former
	journal []byte
	effects []func()
	// raw says that there are changes which cannot be undone.
	raw bool
}

// former is what a key held before a change: nil for nothing.
type former struct {
	bucket     *bbolt.Bucket
	key, value []byte
}

func newTx(bolt *bbolt.Tx) *Tx {
	tx := &Tx{bolt: bolt}
	tx.Shared = Space{tx, bolt.Bucket([]byte(sharedBucket)), true}
	tx.Local = Space{tx, bolt.Bucket([]byte(localBucket)), false}
	if bolt.Writable() {
		tx.Shared.bucket.FillPercent = sharedFill
	}
	return tx
}

// must is for bbolt's changes in memory, which fail only on damage.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func set(bucket *bbolt.Bucket, key, value []byte) {
	if value == nil {
		must(bucket.Delete(key))
	} else {
		must(bucket.Put(key, value))
	}
}

// Try undoes run's changes, and drops its effects, if it fails.
func (tx *Tx) Try(run func() error) error {
	undo, journal, effects := len(tx.undo), len(tx.journal), len(tx.effects)
	err := run()
	if err != nil {
		for _, f := range slices.Backward(tx.undo[undo:]) {
			set(f.bucket, f.key, f.value)
		}
		tx.undo, tx.journal, tx.effects = tx.undo[:undo], tx.journal[:journal], tx.effects[:effects]
	}
	return err
}

// Then runs effect once the changes are durable, before any view sees them.
// Effects run in order, and must not use the table.
func (tx *Tx) Then(effect func()) { tx.effects = append(tx.effects, effect) }

// Space is a set of keys in order.
type Space struct {
	tx        *Tx
	bucket    *bbolt.Bucket
	journaled bool
}

// Get returns a key's value, or nil if it has none.
func (s Space) Get(key []byte) []byte { return s.bucket.Get(key) }

// Put sets a key's value, which may be empty.
func (s Space) Put(key, value []byte) {
	if value == nil {
		value = []byte{}
	}
	s.change(key, value)
}

// Delete removes a key, if it is there.
func (s Space) Delete(key []byte) { s.change(key, nil) }

func (s Space) change(key, value []byte) {
	old := s.bucket.Get(key)
	if old == nil && value == nil {
		return
	}
	s.tx.undo = append(s.tx.undo, former{s.bucket, key, old})
	set(s.bucket, key, value)
	if s.journaled {
		s.tx.journal = AppendChange(s.tx.journal, key, value)
	}
}

// Scan gives in order the keys that have a prefix, less that prefix, and their
// values. It starts at prefix+from. The space must not change meanwhile.
func (s Space) Scan(prefix, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(rest, value []byte) bool) {
		cursor := s.bucket.Cursor()
		for key, value := cursor.Seek(slices.Concat(prefix, from)); key != nil && bytes.HasPrefix(key, prefix); key, value = cursor.Next() {
			if !yield(key[len(prefix):], value) {
				return
			}
		}
	}
}

// Pair is the rest of a key after some prefix, and its value.
type Pair struct{ Rest, Value []byte }

// Take deletes and returns the first keys that have a prefix, up to limit.
func (s Space) Take(prefix []byte, limit int) []Pair {
	var pairs []Pair
	for rest, value := range s.Scan(prefix, nil) {
		if len(pairs) >= limit {
			break
		}
		pairs = append(pairs, Pair{rest, value})
	}
	for _, pair := range pairs {
		s.Delete(slices.Concat(prefix, pair.Rest))
	}
	return pairs
}
