package shuffle

import (
	"context"

	"gomr/dfs/chunk"
)

// Merger is one partition's frames in order of key, then of chunk, then of arrival.
type Merger struct {
	// Records and StoredBytes measure the whole partition.
	Records, StoredBytes int64

	passes passes
	tree   *tree
	groups groupCounter

	frames  []byte // the current item's
	pending []byte // what is left of one copy of frames
	repeat  int    // copies still to come after pending
}

// Merge opens a partition of chunks that Sorters wrote.
func Merge(ctx context.Context, store *chunk.Store, chunks []chunk.ID, partition int, limits Limits) (*Merger, error) {
	m := &Merger{}
	var runs []run
	for _, id := range chunks {
		more, err := readIndex(store, id, partition)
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
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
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
