package shuffle

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"gomr/dfs/chunk"
)

// Merger is one partition's frames in order of key, then of chunk, then of arrival.
type Merger struct {
	// Records and StoredBytes measure the whole partition; roughly, for a Range.
	Records, StoredBytes int64
	// Empty is set if the partition has no record.
	Empty bool

	keys Range

	runs   []run
	landed []chunk.ID // hold the runs that were fetched
	passes passes
	tree   *tree
	groups groupCounter

	frames  []byte // the current item's
	pending []byte // what is left of one copy of frames
	repeat  int    // copies still to come after pending
}

// Query names the records to merge.
type Query struct {
	// Chunks were written by Sorters.
	Chunks []chunk.ID
	// Holders, unless nil, has the holder of each of Chunks, and is empty for
	// one in the merge's own store. Fetch reads from the others.
	Holders   []chunk.Holder
	Fetch     Fetcher
	Partition int
	// Range, unless nil, keeps only some keys.
	Range *Range
	// GroupOf, unless nil, gives the start of a key by which [Groups] are counted.
	GroupOf func(key []byte) []byte
}

// Merge starts a merge, once it has fetched what others hold. If chunks are
// missing, damaged or out of reach, the error is a [*chunk.UnreadError].
func Merge(ctx context.Context, store *chunk.Store, query Query, limits Limits) (*Merger, error) {
	arena, err := takeArena(limits.Memory)
	if err != nil {
		return nil, err
	}
	m := &Merger{groups: groupCounter{groupOf: query.GroupOf}}
	m.passes = passes{store: store, arena: arena, fanIn: min(max(limits.FanIn, 2), maxFanIn), made: map[chunk.ID]bool{}}
	if query.Range != nil {
		m.keys = *query.Range
	}
	if m.runs, m.landed, err = gather(ctx, store, query, arena); err == nil {
		err = m.Restart(ctx)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	for _, r := range m.runs {
		m.Records += r.records
		m.StoredBytes += r.length
	}
	return m, nil
}

// Restart goes back to the first record, and fetches nothing. After an error only Close may be called.
func (m *Merger) Restart(ctx context.Context) error {
	m.passes.reset()
	m.groups, m.pending, m.repeat = groupCounter{groupOf: m.groups.groupOf}, nil, 0
	runs, err := m.passes.reduce(ctx, slices.Clone(m.runs))
	if err != nil {
		return err
	}
	if m.tree, err = m.passes.openRuns(runs); err != nil {
		return err
	}
	return m.seekFirst()
}

// Extract writes the records of a query into a new chunk. The same query on
// that chunk alone gives the same stream.
func Extract(ctx context.Context, store *chunk.Store, query Query, limits Limits) (chunk.ID, error) {
	m, err := Merge(ctx, store, query, limits)
	if err != nil {
		return "", err
	}
	defer m.Close()
	to, err := store.Create()
	if err != nil {
		return "", err
	}
	defer to.Discard()
	w := m.passes.newWriter(to)
	var runs []partitionRun
	if !m.Empty {
		if err := copyItems(ctx, m.tree, &m.keys, w); err != nil {
			return "", err
		}
		runs = []partitionRun{{query.Partition, w.endRun()}}
	}
	writeIndex(w, runs, query.Partition+1)
	return w.commit()
}

// seekFirst passes what precedes the range, and leaves the tree before its first item.
func (m *Merger) seekFirst() error {
	for {
		it, _, err := m.tree.next()
		if m.Empty = errors.Is(err, io.EOF); m.Empty {
			return nil
		} else if err != nil {
			return err
		}
		if bytes.Compare(it.sortKey, m.keys.Low) >= 0 {
			m.tree.primed, m.Empty = true, m.keys.endsBefore(it.sortKey)
			return nil
		}
	}
}

// Read fills p, unless the stream ends or fails first.
func (m *Merger) Read(p []byte) (int, error) {
	n := 0
	for {
		if len(m.pending) > 0 || m.repeat > 0 {
			if n += m.copyCurrent(p[n:]); n == len(p) {
				return n, nil
			}
		}
		it, newKey, err := m.tree.next()
		if err != nil {
			return n, err
		}
		if m.keys.endsBefore(it.sortKey) {
			m.tree.winner = exhausted
			return n, io.EOF
		}
		m.groups.count(it, newKey)
		if it.repeat == 1 && len(it.frames) < len(p)-n {
			n += copy(p[n:], it.frames)
		} else {
			m.frames, m.repeat = it.frames, it.repeat
		}
	}
}

// copyCurrent copies until the current item or the room in p ends.
func (m *Merger) copyCurrent(p []byte) int {
	start := copy(p, m.pending)
	if m.pending = m.pending[start:]; len(m.pending) > 0 || m.repeat == 0 {
		return start
	}
	room := p[start:]
	whole := m.repeat
	if whole*len(m.frames) > len(room) {
		whole = len(room) / len(m.frames)
	}
	m.repeat -= whole
	copies := room[:whole*len(m.frames)]
	for done := copy(copies, m.frames); done < len(copies); {
		done += copy(copies[done:], copies[:done])
	}
	if m.repeat == 0 {
		return start + len(copies)
	}
	m.repeat--
	m.pending = m.frames[copy(room[len(copies):], m.frames):]
	return len(p)
}

// Groups describes the keys that have been read so far.
func (m *Merger) Groups() Groups { return m.groups.summary() }

// RecordsRead counts the records that Read has begun to return.
func (m *Merger) RecordsRead() int64 { return m.groups.records }

// Close frees the merge's memory, files and chunks.
func (m *Merger) Close() {
	m.passes.close()
	for _, id := range m.landed {
		_ = m.passes.store.Remove(id) // the store's owner removes whatever stays
	}
	m.landed = nil
}
