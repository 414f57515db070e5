package shuffle

import (
	"bytes"
	"context"
	"errors"
	"io"

	"gomr/dfs/chunk"
)

// Merger is one partition's frames in order of key, then of chunk, then of arrival.
type Merger struct {
	// Records and StoredBytes measure the whole partition; roughly, for a Range.
	Records, StoredBytes int64
	// Empty is set if the partition has no record.
	Empty bool

	keys Range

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
	Chunks    []chunk.ID
	Partition int
	// Range, unless nil, keeps only some keys.
	Range *Range
	// GroupOf, unless nil, gives the start of a key by which [Groups] are counted.
	GroupOf func(key []byte) []byte
}

// Merge starts a merge.
func Merge(ctx context.Context, store *chunk.Store, query Query, limits Limits) (*Merger, error) {
	m := &Merger{groups: groupCounter{groupOf: query.GroupOf}}
	if query.Range != nil {
		m.keys = *query.Range
	}
	var runs []run
	for _, id := range query.Chunks {
		more, err := readIndex(store, id, query.Partition, query.Range)
		if err != nil {
			return nil, err
		}
		runs = append(runs, more...)
	}
	for _, r := range runs {
		m.Records += r.records
		m.StoredBytes += r.length
	}
	arena, err := takeArena(limits.Memory)
	if err != nil {
		return nil, err
	}
	m.passes = passes{store: store, arena: arena, fanIn: min(max(limits.FanIn, 2), maxFanIn), made: map[chunk.ID]bool{}}
	if runs, err = m.passes.reduce(ctx, runs); err == nil {
		m.tree, err = m.passes.openRuns(runs)
	}
	if err == nil {
		err = m.seekFirst()
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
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
func (m *Merger) Close() { m.passes.close() }
