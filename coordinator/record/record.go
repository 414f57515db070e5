// Package record keeps what outlasts a job: its state and its attempts' stderr.
//
// Under the home folder, all private to the user:
//
//	jobs/ID/job.json   the state, replaced by rename and readable without a lock
//	jobs/ID/NAME.log   the stderr of each attempt that wrote any
//	running/ID         locked while the job runs; found unlocked, the job was killed
//	large/ID           marks a record whose logs are large
//
// An id begins with the time, so the names alone tell [Sweep] which few records
// it has to open. Nothing is synced, and a job's result never depends on its record.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	version = 1

	jobsDir    = "jobs"
	runningDir = "running"
	largeDir   = "large"
	stateFile  = "job.json"

	// An id is the prefix, 13 digits of Unix milliseconds, 6 random ones, and the suffix.
	idPrefix = "local"
	idSuffix = "_0001"
	idLength = len(idPrefix) + 13 + 6 + len(idSuffix)
)

// NewID returns the id of a job that starts now. Ids sort by time.
func NewID(now time.Time) string {
	return fmt.Sprintf("%s%013d%06d%s", idPrefix, now.UnixMilli(), rand.IntN(1_000_000), idSuffix)
}

// startOf returns the time in an id, and false for a name that is no id.
func startOf(id string) (time.Time, bool) {
	if len(id) != idLength || id[:len(idPrefix)] != idPrefix || id[idLength-len(idSuffix):] != idSuffix {
		return time.Time{}, false
	}
	milliseconds, err := strconv.ParseInt(id[len(idPrefix):][:13], 10, 64)
	return time.UnixMilli(milliseconds), err == nil
}

// State is how far a job has come.
type State string

// The states. A job leaves Running once.
const (
	Running     State = "running"
	Succeeded   State = "succeeded"
	Failed      State = "failed"
	Interrupted State = "interrupted"
	Killed      State = "killed" // it ended without a word, and a later run found that out
)

// contents is what job.json holds. Commands and variables stay out of it, as
// they may hold secrets. Paths are URLs, because JSON cannot hold every byte.
type contents struct {
	Version  int       `json:"version"`
	State    State     `json:"state"`
	Host     string    `json:"host"`
	Output   string    `json:"output"`
	Staging  string    `json:"staging"`
	Ended    time.Time `json:"ended,omitzero"`
	LogBytes int64     `json:"log_bytes,omitzero"`
}

// Record is the record of a running job.
type Record struct {
	home, id string
	lock     *os.File
	contents contents
}

// Start records a job as running. Call it before the staging folder is made, so
// that no kill can leave a staging that no record names.
func Start(home, id, output, staging string) (*Record, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(home, runningDir), 0o700); err != nil {
		return nil, err
	}
	r := &Record{home: home, id: id}
	r.contents = contents{Version: version, State: Running, Host: host, Output: fileURL(output), Staging: fileURL(staging)}
	// The lock comes first: a sweep tries it only once the state is there.
	if err := r.takeLock(os.O_CREATE | os.O_EXCL); err != nil {
		return nil, err
	}
	if err = os.MkdirAll(r.Dir(), 0o700); err == nil {
		err = r.save()
	}
	if err != nil {
		_ = r.dropLock()
		return nil, err
	}
	return r, nil
}

// Dir returns the folder that holds the record and its logs.
func (r *Record) Dir() string { return filepath.Join(r.home, jobsDir, r.id) }

// CreateLog starts the log of the attempt with that name. It is safe for concurrent use.
func (r *Record) CreateLog(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(r.Dir(), name+".log"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// Finish records the job's end and releases its lock. Call it once the logs are
// closed and the staging is removed.
func (r *Record) Finish(state State, now time.Time) error {
	r.contents.State, r.contents.Ended, r.contents.LogBytes = state, now.UTC(), r.measureLogs()
	err := r.save()
	if err == nil && r.contents.LogBytes > largeLogs {
		if err = os.MkdirAll(filepath.Join(r.home, largeDir), 0o700); err == nil {
			err = os.WriteFile(filepath.Join(r.home, largeDir, r.id), nil, 0o600)
		}
	}
	return errors.Join(err, r.dropLock())
}

func (r *Record) measureLogs() int64 {
	entries, _ := os.ReadDir(r.Dir())
	var total int64
	for _, entry := range entries {
		if entry.Name() == stateFile {
			continue
		}
		if info, err := entry.Info(); err == nil {
			const block = 4096 // a short log takes a whole one
			total += max(info.Size(), block)
		}
	}
	return total
}

func (r *Record) takeLock(flags int) error {
	lock, err := os.OpenFile(filepath.Join(r.home, runningDir, r.id), os.O_RDWR|flags, 0o600)
	if err != nil {
		return err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = lock.Close()
		return &os.PathError{Op: "lock", Path: lock.Name(), Err: err}
	}
	r.lock = lock
	return nil
}

func (r *Record) dropLock() error { return errors.Join(os.Remove(r.lock.Name()), r.lock.Close()) }

func (r *Record) save() error {
	data, err := json.Marshal(&r.contents)
	if err != nil {
		return err
	}
	final := filepath.Join(r.Dir(), stateFile)
	if err := os.WriteFile(final+".new", append(data, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(final+".new", final)
}

func (r *Record) load() error {
	data, err := os.ReadFile(filepath.Join(r.Dir(), stateFile))
	if err != nil {
		return err
	}
	var loaded contents
	if err := json.Unmarshal(data, &loaded); err != nil {
		return err
	}
	if loaded.Version != version {
		return fmt.Errorf("the record of %s has version %d, not %d", r.id, loaded.Version, version)
	}
	r.contents = loaded
	return nil
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }
