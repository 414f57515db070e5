package chunk

import (
	"context"
	"io"
	"io/fs"
	"slices"
	"sync"

	"gomr/dfs"
)

// Spread is a file system that also shows chunks, wherever they are held. If no
// copy of one can be read, the error is an [*UnreadError] that lists them all.
type Spread struct {
	dfs.FileSystem
	places Places
	self   Holder
	reach  func(Holder) dfs.FileSystem

	mu  sync.Mutex
	bad []Copy
}

// MountPlaces is as [Mount], for chunks in the stores that reach shows. It reads
// self's copy first, and goes on from another if one fails, even in mid-read. A
// chunk that is not in places is looked for in self's store.
func MountPlaces(files dfs.FileSystem, places Places, self Holder, reach func(Holder) dfs.FileSystem) *Spread {
	return &Spread{FileSystem: files, places: places, self: self, reach: reach}
}

// Bad lists the copies that could not be read though another could.
func (s *Spread) Bad() []Copy {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.bad)
}

func (s *Spread) noteBad(failures []*UnreadError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, failure := range failures {
		if !slices.Contains(s.bad, failure.Copies[0]) {
			s.bad = append(s.bad, failure.Copies[0])
		}
	}
}

// holders returns a chunk's holders in the order in which to try them.
func (s *Spread) holders(id ID) []Holder {
	holders := slices.Clone(s.places[id])
	if len(holders) == 0 {
		return []Holder{s.self}
	}
	bad := s.Bad()
	cost := func(holder Holder) int {
		switch {
		case slices.Contains(bad, Copy{id, holder}):
			return 2
		case holder != s.self:
			return 1
		default:
			return 0
		}
	}
	slices.SortStableFunc(holders, func(a, b Holder) int { return cost(a) - cost(b) })
	return holders
}

// Stat implements [dfs.FileSystem].
func (s *Spread) Stat(ctx context.Context, path string) (dfs.Info, error) {
	id, ok := IDOf(path)
	if !ok {
		return s.FileSystem.Stat(ctx, path)
	}
	var failures []*UnreadError
	for _, holder := range s.holders(id) {
		info, err := s.reach(holder).Stat(ctx, path)
		if err == nil {
			s.noteBad(failures)
			return info, nil
		} else if ctx.Err() != nil {
			return dfs.Info{}, ctx.Err()
		}
		failures = append(failures, UnreadFrom(holder, err, id))
	}
	return dfs.Info{}, JoinUnread(failures)
}

// Open implements [dfs.FileSystem].
func (s *Spread) Open(ctx context.Context, path string) (dfs.File, error) {
	id, ok := IDOf(path)
	if !ok {
		return s.FileSystem.Open(ctx, path)
	}
	f := &spreadFile{ctx: ctx, spread: s, id: id, holders: s.holders(id)}
	if err := f.openNext(); err != nil {
		return nil, err
	}
	var err error
	for f.info, err = f.current.Stat(); err != nil; f.info, err = f.current.Stat() {
		if err := f.failOver(err); err != nil {
			return nil, err
		}
	}
	s.noteBad(f.failures)
	return f, nil
}

// spreadFile reads one copy of a chunk at a time.
type spreadFile struct {
	ctx    context.Context
	spread *Spread
	id     ID
	info   dfs.Info

	mu       sync.Mutex
	holders  []Holder // current's, then those that have not been tried
	current  dfs.File // nil once none is left
	failures []*UnreadError
}

// openNext opens the first of the remaining copies that can be opened.
func (f *spreadFile) openNext() error {
	for len(f.holders) > 0 && f.ctx.Err() == nil {
		opened, err := f.spread.reach(f.holders[0]).Open(f.ctx, f.id.Path())
		if err == nil {
			f.current = opened
			return nil
		}
		f.giveUp(err)
	}
	return f.err()
}

func (f *spreadFile) giveUp(cause error) {
	f.failures, f.holders = append(f.failures, UnreadFrom(f.holders[0], cause, f.id)), f.holders[1:]
}

func (f *spreadFile) failOver(cause error) error {
	_ = f.closeCurrent()
	f.giveUp(cause)
	return f.openNext()
}

// err says why there is no current copy. None is to blame for a reader that gave up.
func (f *spreadFile) err() error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	if len(f.holders) > 0 {
		return fs.ErrClosed
	}
	return JoinUnread(f.failures)
}

// Stat needs no holder, as a chunk never changes.
func (f *spreadFile) Stat() (dfs.Info, error) { return f.info, nil }

func (f *spreadFile) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	want := p[:max(0, min(int64(len(p)), f.info.Size-offset))]
	for {
		if f.current == nil {
			return 0, f.err()
		}
		n, err := f.current.ReadAt(want, offset)
		if n == len(want) {
			break
		}
		_ = f.failOver(cutShort(err))
	}
	if f.spread.noteBad(f.failures); len(want) < len(p) {
		return len(want), io.EOF
	}
	return len(want), nil
}

func (f *spreadFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.closeCurrent()
}

func (f *spreadFile) closeCurrent() (err error) {
	if f.current != nil {
		err, f.current = f.current.Close(), nil
	}
	return err
}
