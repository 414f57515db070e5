package snapshot

import (
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"gomr/dfs/namespace/table"
	"gomr/dfs/replica"
)

const (
	// A chain starts afresh when its steps would outweigh its base, so bases cost
	// no more than changes do. These are the least that each is taken to weigh.
	leastBase = 1 << 20
	leastStep = 16 << 10

	// auditEvery is how often a store's chain is read through, to find rot.
	auditEvery = time.Hour
	// pruneBatch bounds the deletions for which the next snapshot waits.
	pruneBatch = 64
)

// patience bounds a call that moves size bytes.
func patience(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 20*time.Second+time.Duration(size>>20)*time.Second)
}

// holder is what one store has.
type holder struct {
	Target
	// surveyed is zero while chain and stale are not known.
	surveyed time.Time
	chain    []piece
	// room is the weight of the steps that chain may still gain.
	room  int64
	stale []piece

	// full says that its last try has failed for want of room.
	full    bool
	pause   time.Duration
	retryAt time.Time
}

func (h *holder) isAt(version table.Version) bool {
	return len(h.chain) > 0 && h.chain[len(h.chain)-1].to == version
}

func (h *holder) dropChain() { h.stale, h.chain = append(h.stale, h.chain...), nil }

func (h *holder) extend(p piece, size int64) {
	if p.step {
		h.room -= max(size, leastStep)
	} else {
		h.dropChain()
		h.room = max(size, leastBase)
	}
	h.chain = append(h.chain, p)
}

// list returns the sizes of a store's pieces.
func list(ctx context.Context, store *replica.Client) (map[piece]int64, error) {
	ctx, cancel := patience(ctx, 0)
	defer cancel()
	snapshots, err := store.ListSnapshots(ctx)
	sizes := map[piece]int64{}
	for _, snapshot := range snapshots {
		if p, ok := parseName(snapshot.Name); ok {
			sizes[p] = snapshot.Size
		}
	}
	return sizes, err
}

func download(ctx context.Context, store *replica.Client, p piece, size int64, to io.Writer) error {
	ctx, cancel := patience(ctx, size)
	defer cancel()
	content, err := store.ReadSnapshot(ctx, p.String())
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	_, err = io.Copy(to, content)
	return err
}

// survey finds the store's chain, if that is not known or is due for an audit.
func (h *holder) survey(ctx context.Context, lineage Lineage, now time.Time) error {
	audit := !h.surveyed.IsZero()
	if audit && now.Sub(h.surveyed) < auditEvery {
		return nil
	}
	sizes, err := list(ctx, h.Client)
	if err != nil {
		return err
	}
	lineage.setApart(sizes)
	h.chain, h.stale, h.surveyed = nil, nil, now
	for _, p := range newestChain(slices.Collect(maps.Keys(sizes)), func(p piece) bool {
		return !audit || download(ctx, h.Client, p, sizes[p], io.Discard) == nil
	}) {
		h.extend(p, sizes[p])
		delete(sizes, p)
	}
	h.stale = slices.Collect(maps.Keys(sizes))
	return nil
}

// catchUp brings the store to the version of base and step, by one of them.
func (h *holder) catchUp(ctx context.Context, base, step *spool) error {
	if h.isAt(base.to) {
		return nil
	}
	next := base
	if h.isAt(step.from()) {
		if content, err := step.content(); err == nil && max(content.Size(), leastStep) <= h.room {
			next = step
		}
	}
	content, err := next.content()
	if err != nil {
		return err
	}
	ctx, cancel := patience(ctx, content.Size())
	defer cancel()
	if err := h.Client.PutSnapshot(ctx, next.String(), next.to.Sequence, content); err != nil {
		return err
	}
	h.extend(next.piece, content.Size())
	h.stale = slices.DeleteFunc(h.stale, func(p piece) bool { return p == next.piece }) // it has replaced a rotten one
	h.pause = 0
	return nil
}

func (h *holder) prune(ctx context.Context) error {
	ctx, cancel := patience(ctx, 0)
	defer cancel()
	for range min(len(h.stale), pruneBatch) {
		if err := h.Client.DeleteSnapshot(ctx, h.stale[0].String()); err != nil {
			return err
		}
		h.stale = h.stale[1:]
	}
	return nil
}
