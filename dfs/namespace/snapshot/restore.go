package snapshot

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gomr/dfs/namespace/table"
	"gomr/dfs/replica"
	"gomr/internal/rpc"
)

// Chain is the newest snapshot that could be read whole, in local files.
type Chain struct {
	// Sequence is that of its last piece, and Time when that was taken.
	Sequence uint64
	Time     time.Time
	// Problems has a sentence for each thing that was passed over.
	Problems []string

	dir    string
	pieces []piece
}

type source struct {
	store *replica.Client
	size  int64
}

// Fetch copies the newest complete chain into dir, each piece from any store
// that has it intact. It looks no further than the sequence upTo. valid judges each change.
func Fetch(ctx context.Context, stores []*replica.Client, upTo uint64, dir string, valid func(key, value []byte) error) (*Chain, error) {
	sources := map[piece][]source{}
	var newest uint64
	for _, store := range stores {
		sizes, err := list(ctx, store)
		if err != nil {
			return nil, fmt.Errorf("a host's snapshots cannot be listed: %w", err)
		}
		for p, size := range sizes {
			if p.to.Sequence <= upTo {
				sources[p] = append(sources[p], source{store, size})
				newest = max(newest, p.to.Sequence)
			}
		}
	}
	c := &Chain{dir: dir}
	times := map[piece]time.Time{}
	var fatal error
	c.pieces = newestChain(slices.Collect(maps.Keys(sources)), func(p piece) bool {
		for _, from := range sources[p] {
			if fatal != nil {
				break
			}
			var damage error
			if times[p], damage, fatal = c.fetch(ctx, p, from, valid); damage == nil {
				return fatal == nil
			}
			c.Problems = append(c.Problems, fmt.Sprintf("a copy of the snapshot %s was passed over: %v", p, damage))
		}
		return false
	})
	switch {
	case fatal != nil:
		return nil, fatal
	case len(sources) == 0:
		return nil, errors.New("none of these hosts has a snapshot of the cluster's files; bring up the others too")
	case c.pieces == nil:
		return nil, errors.New(strings.Join(append([]string{"these hosts have no complete snapshot of the cluster's files; bring up any others too"}, c.Problems...), "\n"))
	}
	last := c.pieces[len(c.pieces)-1]
	if c.Sequence, c.Time = last.to.Sequence, times[last]; newest > last.to.Sequence {
		c.Problems = append(c.Problems, "there were later changes, but no intact copy of a snapshot that they need")
	}
	return c, nil
}

// fetch tells a bad copy from an error that must stop the recovery, lest it fall back to an older snapshot for no reason.
func (c *Chain) fetch(ctx context.Context, p piece, from source, valid func(key, value []byte) error) (at time.Time, damage, fatal error) {
	file, err := os.Create(filepath.Join(c.dir, p.String()))
	if err != nil {
		return at, nil, err
	}
	err = errors.Join(download(ctx, from.store, p, from.size, file), file.Close())
	if _, refused := errors.AsType[*rpc.RemoteError](err); refused {
		return at, err, nil
	} else if err != nil {
		return at, nil, fmt.Errorf("the snapshot %s cannot be fetched: %w", p, err)
	}
	at, err = c.read(p, func(changes io.Reader) error { return table.ReadChanges(changes, valid) })
	if errors.Is(err, table.ErrNewer) {
		return at, nil, err
	}
	return at, err, nil
}

func (c *Chain) read(p piece, use func(changes io.Reader) error) (time.Time, error) {
	file, err := os.Open(filepath.Join(c.dir, p.String()))
	if err != nil {
		return time.Time{}, err
	}
	defer func() { _ = file.Close() }()
	at, changes, err := p.open(bufio.NewReader(file))
	if err != nil {
		return at, err
	}
	return at, use(changes)
}

// Load puts the chain's keys into a new table.
func (c *Chain) Load(db *table.DB) error {
	for _, p := range c.pieces {
		if _, err := c.read(p, db.Load); err != nil {
			return err
		}
	}
	return nil
}
