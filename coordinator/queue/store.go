package queue

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"go.etcd.io/bbolt"

	"gomr/coordinator/record"
)

const (
	version = 1

	databaseFile = "queue.db"
	jobsDir      = "jobs"
	// In a job's folder:
	logsDir    = "logs"
	specFile   = "job"
	filesDir   = "files"
	homeDir    = "home"
	scratchDir = "scratch"

	metaBucket = "meta"
	versionKey = "version"
	jobsBucket = "jobs"

	// lockTime is how long a head that is ending may still hold the database.
	lockTime = 5 * time.Second
)

// entry is what is stored of a job. The package's comment has the fields' meanings.
type entry struct {
	Number   int64  `json:"number"`
	Key      string `json:"key"`
	ID       string `json:"id"`
	Name     string `json:"name"`
	Identity string `json:"identity"`
	Owner    string `json:"owner"`
	Host     string `json:"host"`
	Detached bool   `json:"detached"`

	State    record.State  `json:"state"`
	Started  time.Time     `json:"started"`
	Ended    time.Time     `json:"ended"`
	KilledBy string        `json:"killed_by"`
	Status   record.Status `json:"status"`
	Warnings []string      `json:"warnings"`
	Ending   string        `json:"ending"`
	LogBytes int64         `json:"log_bytes"`

	Stagings []string `json:"stagings"`
	Outputs  []string `json:"outputs"`
	Before   []stamp  `json:"before"`
	Replace  []string `json:"replace"`

	Driving  bool `json:"driving"`
	Crashes  int  `json:"crashes"`
	MostDone int  `json:"most_done"`
}

// encode names fields as a local job's record does.
func encode(value any) ([]byte, error) {
	var data bytes.Buffer
	encoder := msgpack.NewEncoder(&data)
	encoder.SetCustomStructTag("json")
	err := encoder.Encode(value)
	return data.Bytes(), err
}

// decode refuses a field that it does not know, since to drop it might change a job's result.
func decode(data []byte, value any) error {
	decoder := msgpack.NewDecoder(bytes.NewReader(data))
	decoder.SetCustomStructTag("json")
	decoder.DisallowUnknownFields(true)
	return decoder.Decode(value)
}

func keyOf(number int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(number)) }

// database holds the entries. Each write is durable when it returns.
type database struct{ *bbolt.DB }

// openDatabase returns the entries in order of number, and the last number that was given.
func openDatabase(dir string) (_ database, entries []entry, last int64, err error) {
	if err := os.MkdirAll(filepath.Join(dir, jobsDir), 0o700); err != nil {
		return database{}, nil, 0, err
	}
	path := filepath.Join(dir, databaseFile)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockTime, NoFreelistSync: true})
	if err != nil {
		return database{}, nil, 0, fmt.Errorf("the list of jobs %s cannot be opened: %w", path, err)
	}
	fresh := false
	err = db.View(func(tx *bbolt.Tx) (err error) {
		if fresh = tx.Bucket([]byte(metaBucket)) == nil; !fresh {
			entries, last, err = readEntries(tx)
		}
		return err
	})
	if err == nil && fresh {
		err = errors.Join(db.Update(makeBuckets), syncPath(dir), syncPath(filepath.Dir(dir)))
	}
	if err != nil {
		return database{}, nil, 0, errors.Join(fmt.Errorf("the list of jobs %s cannot be opened: %w", path, err), db.Close())
	}
	return database{db}, entries, last, nil
}

func makeBuckets(tx *bbolt.Tx) error {
	meta, err := tx.CreateBucket([]byte(metaBucket))
	if err != nil {
		return err
	}
	if _, err := tx.CreateBucket([]byte(jobsBucket)); err != nil {
		return err
	}
	return meta.Put([]byte(versionKey), []byte(strconv.Itoa(version)))
}

func readEntries(tx *bbolt.Tx) (entries []entry, last int64, err error) {
	if found := string(tx.Bucket([]byte(metaBucket)).Get([]byte(versionKey))); found != strconv.Itoa(version) {
		return nil, 0, fmt.Errorf("it has version %q, and this gomr knows only %d; use the newer gomr that wrote it", found, version)
	}
	jobs := tx.Bucket([]byte(jobsBucket))
	err = jobs.ForEach(func(key, data []byte) error {
		var e entry
		if err := decode(data, &e); err != nil {
			return fmt.Errorf("its entry %x is damaged (%w); with its folder moved away, the cluster starts with no jobs and all its files", key, err)
		}
		entries = append(entries, e)
		return nil
	})
	return entries, int64(jobs.Sequence()), err
}

// write stores encoded entries by number, and deletes those that are nil.
func (d database) write(entries map[int64][]byte) error {
	return d.Update(func(tx *bbolt.Tx) (err error) {
		jobs := tx.Bucket([]byte(jobsBucket))
		for number, data := range entries {
			if data == nil {
				err = jobs.Delete(keyOf(number))
			} else {
				err = errors.Join(jobs.Put(keyOf(number), data), jobs.SetSequence(max(jobs.Sequence(), uint64(number))))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// syncPath makes a file or a folder's list of names durable.
func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
