// Package manifest says what a job ships: which entries of its files, folders
// and archives, with what modes, times and contents.
//
// [Walk] is the one rule for that. An agent on the submitting machine walks for
// itself, and one on another host is sent a [Manifest] of the same walk.
package manifest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"gomr/conf"
)

// Manifest is plain data.
type Manifest struct {
	// Items has the entries of each shipped [conf.File.Path], in the order of [Walk].
	Items map[string][]Entry
}

// Entry is a folder or a regular file.
type Entry struct {
	// Name is clean and local. The item itself is ".".
	Name     string
	Mode     fs.FileMode
	Modified time.Time
	// Size and Sum are a file's.
	Size int64
	Sum  Sum
}

// PathIn returns where on the submitting machine the entry of an item is.
func (e Entry) PathIn(item string) string {
	if e.Name == "." {
		return item
	}
	return filepath.Join(item, e.Name)
}

// Sum is the SHA-256 of a file's contents.
type Sum [sha256.Size]byte

func (s Sum) String() string { return hex.EncodeToString(s[:]) }

// Build describes files as they are now, but for those that are a step's
// output. The folders in skip are left out of any folder that holds them.
func Build(ctx context.Context, files []conf.File, skip ...string) (*Manifest, error) {
	m := &Manifest{Items: map[string][]Entry{}}
	for _, file := range files {
		if entries := m.Items[file.Path]; file.Step != "" || entries != nil && (PackingOf(file) == Loose || !entries[0].Mode.IsDir()) {
			continue
		}
		entries, err := describe(ctx, file, skip)
		if err != nil {
			return nil, Blame(file, err)
		}
		m.Items[file.Path] = entries
	}
	return m, nil
}

func describe(ctx context.Context, file conf.File, skip []string) ([]Entry, error) {
	var entries []Entry
	err := Walk(file, skip, func(entry Entry) error {
		if entries = append(entries, entry); len(entries) > MaxEntries {
			return ErrTooManyEntries
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	var hashing errgroup.Group
	hashing.SetLimit(runtime.NumCPU())
	for i := range entries {
		if entry := &entries[i]; !entry.Mode.IsDir() {
			hashing.Go(func() error { return entry.hash(ctx, entry.PathIn(file.Path)) })
		}
	}
	return entries, hashing.Wait()
}

// hash sets Sum, and Size to match it.
func (e *Entry) hash(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	e.Sum, e.Size, err = Copy(ctx, io.Discard, file, e.Size)
	return err
}

// Copy copies all of from, which is expected to have about size bytes, unless
// ctx ends. It returns the sum and the number of the bytes.
func Copy(ctx context.Context, to io.Writer, from io.Reader, size int64) (Sum, int64, error) {
	const minBlock, maxBlock, blocksPerLook = 1 << 10, 256 << 10, 16
	digest := sha256.New()
	both, block := io.MultiWriter(digest, to), make([]byte, min(max(size, minBlock), maxBlock))
	var total int64
	for step := int64(blocksPerLook * len(block)); ctx.Err() == nil; {
		n, err := io.CopyBuffer(both, io.LimitReader(from, step), block)
		if total += n; err != nil || n < step {
			return Sum(digest.Sum(nil)), total, err
		}
	}
	return Sum{}, total, ctx.Err()
}

// Entries returns those of a shipped item.
func (m *Manifest) Entries(file conf.File) ([]Entry, error) {
	entries := m.Items[file.Path]
	if len(entries) == 0 {
		return nil, fmt.Errorf("the job's manifest does not list %s", file.Path)
	}
	return entries, nil
}

// Paths returns, sorted, the regular files that an agent may ask for.
func (m *Manifest) Paths() []string {
	var paths []string
	for item, entries := range m.Items {
		for _, entry := range entries {
			if !entry.Mode.IsDir() {
				paths = append(paths, entry.PathIn(item))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
