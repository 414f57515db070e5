package chunk

import (
	"context"
	"errors"

	"gomr/dfs"
)

// Spread is a file system that also shows chunks, wherever they are held.
type Spread struct{ dfs.FileSystem }

// MountPlaces is as [Mount], for chunks in several stores.
func MountPlaces(files dfs.FileSystem, places Places, self Holder, reach func(Holder) dfs.FileSystem) *Spread {
	return &Spread{files}
}

// Bad lists the copies that could not be read though another could.
func (s *Spread) Bad() []Copy { return nil }

// CopyFrom copies a chunk that files shows.
func (s *Store) CopyFrom(ctx context.Context, files dfs.FileSystem, id ID) error {
	return errors.ErrUnsupported
}

// List returns the whole chunks.
func (s *Store) List() ([]ID, error) { return nil, errors.ErrUnsupported }
