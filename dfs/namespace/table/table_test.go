package table

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
)

func open(t *testing.T) *DB {
	db, err := Open(filepath.Join(t.TempDir(), "db"), func(tx *Tx) { tx.Begin(1) })
	must(err)
	t.Cleanup(func() { must(db.Close()) })
	return db
}

func all(db *DB) string {
	var changes, text bytes.Buffer
	must(db.WriteAll(&changes))
	must(ReadChanges(&changes, func(key, value []byte) error {
		fmt.Fprintf(&text, "%s=%s ", key, value)
		return nil
	}))
	return text.String()
}

func TestAFailedUpdateLeavesNoTraceInItsGroup(t *testing.T) {
	db := open(t)
	must(db.Update(func(tx *Tx) error {
		tx.Shared.Put([]byte("empty"), nil)
		tx.Shared.Put([]byte("old"), []byte("0"))
		return nil
	}))
	var effects string
	change := func(key string, err error) *update {
		return &update{run: func(tx *Tx) error {
			tx.Shared.Put([]byte(key), nil)
			tx.Shared.Put([]byte("old"), []byte(key))
			if err != nil {
				tx.Shared.Take(nil, 10)
			}
			tx.Then(func() { effects += key })
			return err
		}}
	}
	refusal := errors.New("no")
	group := []*update{change("a", nil), change("b", refusal), change("c", nil), change("d", refusal)}
	must(db.commit(group))
	const want = "a= c= empty= old=c "
	if got := all(db); got != want || effects != "ac" || group[0].err != nil || !errors.Is(group[1].err, refusal) {
		t.Errorf("the table has %q, after the effects %q and the errors %v and %v", got, effects, group[0].err, group[1].err)
	}

	_, _, err := db.Seal()
	var journal bytes.Buffer
	twin := open(t)
	must(errors.Join(err, db.WriteJournal(&journal), twin.Load(&journal)))
	if got := all(twin); got != want {
		t.Errorf("the journal leads to %q; want %q", got, want)
	}
}

func TestAFullDiskFailsUpdatesAndChangesNothing(t *testing.T) {
	db := open(t)
	db.bolt.MaxSize = 2 * growStep
	acted := false
	put := func(size int) error {
		return db.Update(func(tx *Tx) error {
			tx.Shared.Put([]byte("key"), bytes.Repeat([]byte("v"), size))
			tx.Then(func() { acted = true })
			return nil
		})
	}
	if err := put(3 * growStep); err == nil || acted || all(db) != "" {
		t.Errorf("the update gave %v, and acted: %t", err, acted)
	}
	if err := put(1); err != nil || all(db) != "key=v " {
		t.Errorf("the next update gave %v, and left %q", err, all(db))
	}
}
