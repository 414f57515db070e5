package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"golang.org/x/sync/errgroup"

	"gomr/streaming"
)

const (
	successMarker = "_SUCCESS"
	// syncsAtOnce bounds the syncs that are issued together, so that a journal
	// can serve them with one write.
	syncsAtOnce = 16
)

// Publish makes the output of the winning attempts' files, which must be
// durable already. After an error the output does not exist, unless the error
// says so. The order of effects is:
//
//  1. The files move into the staged folder, and _SUCCESS joins them.
//  2. _SUCCESS and every staged folder are synced.
//  3. One rename, which replaces nothing, gives the output its name.
//  4. The folder that gained the name is synced.
func (s *Staging) Publish(ctx context.Context, winners []streaming.OutputFile) error {
	folders, err := s.gather(ctx, winners)
	if err != nil {
		return err
	}
	if err := s.seal(ctx, folders); err != nil {
		return err
	}
	return s.reveal(ctx)
}

// seal adds the marker, and makes it and the given folders durable.
func (s *Staging) seal(ctx context.Context, folders []string) error {
	var syncs errgroup.Group
	syncs.SetLimit(syncsAtOnce)
	if s.output.MarkSuccess {
		marker, err := s.files.Create(ctx, path.Join(s.staged(s.output.Path), successMarker))
		if err != nil {
			return err
		}
		defer marker.Discard()
		syncs.Go(marker.Commit)
	}
	for _, folder := range folders {
		syncs.Go(func() error { return s.files.SyncDir(ctx, folder) })
	}
	return syncs.Wait()
}

// reveal moves the topmost folder that is still missing into place. Another job
// may have made some of the output's parents meanwhile.
func (s *Staging) reveal(ctx context.Context) error {
	for depth, folder := range s.missing {
		err := s.files.Rename(ctx, s.staged(folder), folder)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		// Whoever made the parents above may not have synced them.
		for _, named := range s.missing[:depth+1] {
			if err := s.files.SyncDir(ctx, path.Dir(named)); err != nil {
				return s.withdraw(ctx, err)
			}
		}
		return nil
	}
	return &PathError{Output: s.output.Path, Obstacle: s.output.Path, Err: fs.ErrExist}
}

// withdraw takes back an output that may not be durable. Its new parents stay,
// since another job may be using them by now.
func (s *Staging) withdraw(ctx context.Context, cause error) error {
	if err := s.files.Rename(ctx, s.output.Path, path.Join(s.dir, "withdrawn")); err != nil {
		return fmt.Errorf("%w: %w", ErrNotDurable, cause)
	}
	return cause
}

// ErrNotDurable is matched by the one error of Publish after which the output exists.
var ErrNotDurable = errors.New("the output is whole, but may not survive a crash")
