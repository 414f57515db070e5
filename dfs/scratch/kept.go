package scratch

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	keptPrefix = "gomr-kept-"
	chunksName = "chunks"
	// sizeName holds a kept folder's bytes, while no run is using it.
	sizeName = "size"

	// glanceTime is how long a sweep may hold a folder to measure it.
	glanceTime = 50 * time.Millisecond
)

// Kept is a locked folder that can outlast its run, until [SweepKept] takes it.
// Its lock file's modification time is when it was last used.
type Kept struct {
	*Folder
}

// Family is what the names of the kept folders that serve one purpose start with.
type Family string

// AnyFamily stands for all kept folders.
const AnyFamily Family = keptPrefix

// FamilyOf returns the family that any text stands for.
func FamilyOf(text string) Family {
	sum := sha256.Sum256([]byte(text))
	return Family(keptPrefix + hex.EncodeToString(sum[:8]) + "-")
}

// OpenKept returns the chunk store that an earlier job has left under a name, or
// a new one if none is free. Agents that share a scratch folder each get their own.
func OpenKept(parent, name string) (kept *Kept, err error) {
	family := FamilyOf("store\x00" + name)
	if kept = family.ClaimLatest(parent, glanceTime); kept == nil {
		if kept, err = family.Create(parent); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(kept.Touch(), os.MkdirAll(kept.ChunkDir(), 0o700)); err != nil {
		return nil, errors.Join(err, kept.Remove())
	}
	return kept, nil
}

// Create makes a new folder of the family.
func (f Family) Create(parent string) (*Kept, error) {
	folder, err := create(parent, string(f))
	if err != nil {
		return nil, err
	}
	return &Kept{folder}, nil
}

// List returns the paths of this user's folders of the family, in use or not.
func (f Family) List(parent string) []string { return list(parent, string(f)) }

// ClaimLatest returns the free folder that was used last, or nil. It waits only for the latest of all.
func (f Family) ClaimLatest(parent string, wait time.Duration) *Kept {
	for _, found := range f.byUse(parent) {
		if kept := ClaimKept(found.path, wait); kept != nil {
			return kept
		}
		wait = 0
	}
	return nil
}

// RemoveOlder removes the free folders that were last used before a time.
func (f Family) RemoveOlder(parent string, than time.Time) {
	for _, found := range f.byUse(parent) {
		if found.used.Before(than) {
			found.remove()
		}
	}
}

// ClaimKept returns the kept folder at path, or nil if it does not come free in time.
func ClaimKept(path string, wait time.Duration) *Kept {
	for deadline := time.Now().Add(wait); ; time.Sleep(10 * time.Millisecond) {
		if folder := claim(path); folder != nil {
			_ = os.Remove(filepath.Join(path, sizeName)) // a killed run has left none
			return &Kept{folder}
		}
		if !time.Now().Before(deadline) {
			return nil
		}
	}
}

// ChunkDir returns the folder of its chunk store.
func (k *Kept) ChunkDir() string { return filepath.Join(k.Path, chunksName) }

// Touch notes that the folder has been used just now.
func (k *Kept) Touch() error { return os.Chtimes(k.lock.Name(), time.Time{}, time.Now()) }

// Close removes the folder, or else leaves it with three days to live.
func (k *Kept) Close(remove bool) error {
	if remove {
		return k.Remove()
	}
	return errors.Join(k.Touch(), k.Release())
}

// Release leaves the folder for a later claim, and does not count as a use.
func (k *Kept) Release() error {
	noteSize(k.Path)
	return k.release()
}

// found is a kept folder, which may be in use.
type found struct {
	path string
	used time.Time
}

// byUse returns the family's folders, the latest used first.
func (f Family) byUse(parent string) []found {
	var all []found
	for _, path := range f.List(parent) {
		all = append(all, found{path, lastUse(path)})
	}
	slices.SortFunc(all, func(a, b found) int { return b.used.Compare(a.used) })
	return all
}

func lastUse(dir string) time.Time {
	info, err := os.Stat(filepath.Join(dir, lockName))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// remove removes the folder unless it is in use, or has been since it was found.
func (f found) remove() {
	dir := claim(f.path)
	switch {
	case dir == nil:
	case lastUse(f.path).After(f.used):
		_ = dir.release()
	default:
		_ = dir.Remove() // what stays is left to a sweep
	}
}
