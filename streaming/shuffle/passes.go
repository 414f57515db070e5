package shuffle

import (
	"context"
	"errors"
	"io"

	"gomr/dfs/chunk"
)

// Each open run has a buffer within these bounds, unless its items need more.
const (
	minReadBuffer = 32 << 10
	maxReadBuffer = 64 << 10
)

// passes opens runs for merging, and first merges some of them into longer
// ones if they are too many for the limits.
type passes struct {
	store *chunk.Store
	arena []byte
	fanIn int
	open  []*chunk.Chunk
	made  map[chunk.ID]bool // chunks of longer runs, to be removed
}

func (p *passes) readMemory() []byte { return p.arena[writeBufferSize:] }

func bufferNeed(r run) int64 { return max(r.largestItem, minReadBuffer) }

// fitting returns how many of the first runs one merge can take: at least two.
func (p *passes) fitting(runs []run) int {
	n, need := 0, int64(0)
	for ; n < min(len(runs), p.fanIn); n++ {
		if need += bufferNeed(runs[n]); n >= 2 && need > int64(len(p.readMemory())) {
			break
		}
	}
	return n
}

// reduce merges neighbouring runs, which keeps equal keys in order, until one
// merge can take them all. It rewrites no more than that needs.
func (p *passes) reduce(ctx context.Context, runs []run) ([]run, error) {
	for next := 0; ; next++ {
		excess := len(runs) - p.fitting(runs)
		if excess == 0 {
			return runs, nil
		}
		if next >= len(runs)-1 {
			next = 0
		}
		end := next + min(p.fitting(runs[next:]), excess+1)
		merged, err := p.mergeIntoOne(ctx, runs[next:end])
		if err != nil {
			return nil, err
		}
		runs[next] = merged
		runs = append(runs[:next+1], runs[end:]...)
	}
}

func (p *passes) mergeIntoOne(ctx context.Context, runs []run) (run, error) {
	defer p.closeRuns()
	t, err := p.openRuns(runs)
	if err != nil {
		return run{}, err
	}
	to, err := p.store.Create()
	if err != nil {
		return run{}, err
	}
	defer to.Discard()
	w := p.newWriter(to)
	if err := copyItems(ctx, t, &Range{}, w); err != nil {
		return run{}, err
	}
	merged := w.endRun()
	if merged.chunk, err = w.commit(); err != nil {
		return run{}, err
	}
	p.made[merged.chunk] = true
	for _, r := range runs {
		p.remove(r.chunk)
	}
	return merged, nil
}

func (p *passes) newWriter(to *chunk.Writer) *runWriter {
	return &runWriter{to: to, buffer: p.arena[:0:writeBufferSize]}
}

// copyItems adds a tree's items to a run, up to the end of keys.
func copyItems(ctx context.Context, t *tree, keys *Range, w *runWriter) error {
	var previous []byte
	for checked := int64(-1); w.err == nil; {
		if checked != w.flushed {
			if checked = w.flushed; ctx.Err() != nil {
				return ctx.Err()
			}
		}
		it, newKey, err := t.next()
		if errors.Is(err, io.EOF) || err == nil && keys.endsBefore(it.sortKey) {
			return nil
		} else if err != nil {
			return err
		}
		if w.add(it, previous); newKey {
			previous = append(previous[:0], it.sortKey...)
		}
	}
	return w.err
}

// openRuns starts a merge of runs that fit. It lasts until closeRuns.
func (p *passes) openRuns(runs []run) (*tree, error) {
	memory := p.readMemory()
	spare := int64(len(memory))
	for _, r := range runs {
		spare -= bufferNeed(r)
	}
	t := &tree{runs: make([]runReader, len(runs))}
	var c *chunk.Chunk
	for i, r := range runs {
		var err error
		if i == 0 || r.chunk != runs[i-1].chunk {
			if c, err = p.store.Open(r.chunk); err != nil {
				return nil, err
			}
			p.open = append(p.open, c)
		}
		reader := &t.runs[i]
		reader.keys = r.firstKey
		if reader.from, err = c.Range(r.offset, r.length); err != nil {
			return nil, err
		}
		size := bufferNeed(r) + min(max(spare, 0)/int64(len(runs)), maxReadBuffer-minReadBuffer)
		if size <= int64(len(memory)) {
			reader.buffer, memory = memory[:size], memory[size:]
		} else {
			reader.buffer = make([]byte, min(size, r.length))
		}
	}
	return t, t.start()
}

func (p *passes) closeRuns() {
	for _, c := range p.open {
		_ = c.Close()
	}
	p.open = nil
}

func (p *passes) remove(id chunk.ID) {
	if p.made[id] {
		_ = p.store.Remove(id) // the store's owner removes whatever stays
		delete(p.made, id)
	}
}

// reset undoes all that has been opened and merged.
func (p *passes) reset() {
	p.closeRuns()
	for id := range p.made {
		p.remove(id)
	}
}

func (p *passes) close() {
	p.reset()
	if p.arena != nil {
		releaseArena(p.arena)
		p.arena = nil
	}
}
