package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"gomr/conf"
	"gomr/dfs"
	"gomr/dfs/manifest"
	"gomr/dfs/scratch"
)

const (
	// depotName ends in the layout's version.
	depotName = "gomr-files-1"
	// A depot keeps what was used within depotAge, in one part in depotShare of its disk.
	depotAge   = 7 * 24 * time.Hour
	depotShare = 10
	// fetchesAtOnce hides the round trips of many small files.
	fetchesAtOnce = 16
)

// Depot keeps the contents of shipped files on a host, from job to job.
//
// It is a folder of read-only files, each named by its SHA-256 and with the time
// of its last use. Agents share it without locks: a file appears by a rename, is
// checked before each job's use, and is fetched again if it is damaged or has gone.
// So nothing is synced, and anything may be removed at any time.
type Depot struct{ dir string }

// DepotIn returns the depot under parent, which is made when it is first needed.
func DepotIn(parent string) Depot { return Depot{filepath.Join(parent, depotName)} }

// Expire removes what is past the depot's age, and then the least recently used while it is past its size.
func (d Depot) Expire(now time.Time) {
	if capacity := scratch.Capacity(d.dir); capacity >= 0 {
		d.expire(now, capacity/depotShare)
	} else {
		d.expire(now, 1<<30)
	}
}

func (d Depot) expire(now time.Time, room int64) {
	entries, _ := os.ReadDir(d.dir) // what is not removed now is left for the next time
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range infos {
		const block = 4 << 10
		if size := max(info.Size(), block); size <= room && now.Sub(info.ModTime()) <= depotAge {
			room -= size
		} else {
			_ = scratch.RemoveAll(filepath.Join(d.dir, info.Name()))
		}
	}
}

// DepotError says that a file could not be put in the depot.
type DepotError struct{ error }

func (e *DepotError) Unwrap() error { return e.error }

// Delivery is the [Origin] of one job's files on another host than the submitter's.
type Delivery struct {
	depot     Depot
	manifest  *manifest.Manifest
	submitter dfs.FileSystem
	temp      string
	// checked has, by sum, the description of a file that was found to match it.
	checked sync.Map
}

// Receive fetches from the submitter those of a manifest's files that the depot
// lacks. They arrive in temp, a folder on the depot's file system.
func (d Depot) Receive(ctx context.Context, m *manifest.Manifest, submitter dfs.FileSystem, temp string) (*Delivery, error) {
	delivery := &Delivery{depot: d, manifest: m, submitter: submitter, temp: temp}
	fetching, ctx := errgroup.WithContext(ctx)
	fetching.SetLimit(fetchesAtOnce)
	begun := map[manifest.Sum]bool{}
	for item, entries := range m.Items {
		for _, entry := range entries {
			if entry.Mode.IsDir() || begun[entry.Sum] {
				continue
			}
			begun[entry.Sum] = true
			fetching.Go(func() error {
				file, err := delivery.open(ctx, entry.PathIn(item), entry)
				if err != nil {
					return manifest.Blame(conf.File{Path: item}, err)
				}
				return file.Close()
			})
		}
	}
	return delivery, fetching.Wait()
}

func (d *Delivery) walk(file conf.File, visit func(manifest.Entry) error) error {
	entries, err := d.manifest.Entries(file)
	for _, entry := range entries {
		if err == nil {
			err = visit(entry)
		}
	}
	return err
}

func (d *Delivery) open(ctx context.Context, path string, entry manifest.Entry) (*os.File, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	stored := filepath.Join(d.depot.dir, entry.Sum.String())
	file, err := os.Open(stored)
	if err == nil && d.isChecked(file, entry) {
		return file, nil
	}
	if err == nil && matches(ctx, file, entry) {
		now := time.Now()
		_ = os.Chtimes(stored, now, now) // else it only expires sooner
	} else {
		if err == nil {
			_ = file.Close()
		}
		if file, err = d.fetch(ctx, path, entry, stored); err != nil {
			return nil, err
		}
	}
	if info, err := file.Stat(); err == nil {
		d.checked.Store(entry.Sum, info)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// isChecked says whether file is one that has matched, and has not been written since.
func (d *Delivery) isChecked(file *os.File, entry manifest.Entry) bool {
	value, _ := d.checked.Load(entry.Sum)
	then, known := value.(fs.FileInfo)
	now, err := file.Stat()
	return known && err == nil && os.SameFile(then, now) && now.Size() == entry.Size && now.ModTime().Equal(then.ModTime())
}

func matches(ctx context.Context, file *os.File, entry manifest.Entry) bool {
	sum, _, err := manifest.Copy(ctx, io.Discard, io.LimitReader(file, entry.Size+1), entry.Size)
	return err == nil && sum == entry.Sum
}

// fetch stores an entry, and returns it open, so that it outlasts any expiry.
func (d *Delivery) fetch(ctx context.Context, path string, entry manifest.Entry, stored string) (*os.File, error) {
	file, err := os.CreateTemp(d.temp, "arriving-")
	if err != nil {
		return nil, &DepotError{err}
	}
	if err = d.download(ctx, file, path, entry); err == nil {
		err = d.depot.admit(file, stored)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.RemoveAll(file.Name()))
	}
	return file, nil
}

func (d Depot) admit(file *os.File, stored string) error {
	if info, err := os.Lstat(stored); err == nil && info.IsDir() {
		_ = scratch.RemoveAll(stored) // else the rename fails
	}
	if err := cmp.Or(os.MkdirAll(d.dir, 0o700), file.Chmod(0o400), os.Rename(file.Name(), stored)); err != nil {
		return &DepotError{err}
	}
	return nil
}

func (d *Delivery) download(ctx context.Context, to io.Writer, path string, entry manifest.Entry) error {
	source, err := d.submitter.Open(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s was removed after the job began; run the job again", path)
	} else if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	sum, _, err := manifest.Copy(ctx, to, io.NewSectionReader(source, 0, entry.Size+1), entry.Size)
	if err == nil && sum != entry.Sum {
		return fmt.Errorf("%s changed after the job began; run the job again", path)
	}
	return err
}
