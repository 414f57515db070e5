package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"gomr/dfs"
	"gomr/dfs/ahead"
	"gomr/dfs/namespace"
	"gomr/dfs/replica"
)

// Open implements [dfs.FileSystem]. The file stays readable under any rename, and ctx bounds its reads.
func (f *FileSystem) Open(ctx context.Context, path string) (dfs.File, error) {
	layout, err := f.names.Locate(ctx, path, 0, -1)
	if err != nil {
		return nil, err
	}
	opened := &file{client: f.shared, path: path, info: layout.Info(), chunks: layout.Chunks}
	for _, c := range opened.chunks {
		shuffle(c.Places)
	}
	opened.reader = ahead.NewReader(ctx, layout.Size, opened.fetch)
	return opened, nil
}

// shuffle spreads the readers of a chunk over its replicas.
func shuffle(places []replica.Place) {
	rand.Shuffle(len(places), func(i, j int) { places[i], places[j] = places[j], places[i] })
}

type file struct {
	client *shared
	path   string
	info   dfs.Info
	reader *ahead.Reader

	mu     sync.Mutex // guards the chunks' Places, and bad
	chunks []namespace.Chunk
	bad    map[copyOf]bool // those that their stores could not read
}

// copyOf is a store's replica of one of a file's chunks.
type copyOf struct {
	chunk *namespace.Chunk
	store replica.StoreID
}

func (f *file) Stat() (dfs.Info, error) { return f.info, nil }

func (f *file) Close() error { return f.reader.Close() }

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, &fs.PathError{Op: "read", Path: f.path, Err: fs.ErrInvalid}
	}
	within := p[:max(0, min(int64(len(p)), f.info.Size-offset))]
	if len(within) > 0 {
		if n, err := f.reader.ReadAt(within, offset); err != nil {
			return n, &fs.PathError{Op: "read", Path: f.path, Err: err}
		}
	}
	if len(within) < len(p) {
		return len(within), io.EOF
	}
	return len(within), nil
}

func (f *file) fetch(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	s := &stream{ctx: ctx, file: f, at: offset, end: offset + length}
	s.startAfresh()
	return s, s.connect()
}

// best returns the place to read a chunk from, of those that have not been tried.
func (f *file) best(c *namespace.Chunk, tried []replica.Place) (best replica.Place, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	least := 0
	for _, place := range c.Places {
		cost := 1
		switch {
		case slices.Contains(tried, place):
			continue
		case f.client.shuns(place.Agent):
			cost = 3
		case f.bad[copyOf{c, place.Store}]:
			cost = 2
		case f.client.isOwn(place):
			cost = 0
		}
		if !ok || cost < least {
			best, least, ok = place, cost, true
		}
	}
	return best, ok
}

// refresh asks the head where a chunk is now.
func (f *file) refresh(ctx context.Context, c *namespace.Chunk) error {
	places, err := f.client.names.Places(ctx, c.ID)
	if err != nil {
		return err
	}
	shuffle(places)
	f.mu.Lock()
	defer f.mu.Unlock()
	c.Places = places
	return nil
}

// suspect puts a replica behind the others, and tells the head of it.
func (f *file) suspect(c *namespace.Chunk, store replica.StoreID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.bad == nil {
		f.bad = map[copyOf]bool{}
	}
	if !f.bad[copyOf{c, store}] {
		f.bad[copyOf{c, store}] = true
		go func() { _ = f.client.names.Suspect(f.client.life, c.ID, store) }() // the store tells of it too
	}
}

// stream is a range of a file, read from one replica at a time.
type stream struct {
	ctx     context.Context
	file    *file
	at, end int64

	// While it has a replica:
	chunk *namespace.Chunk
	place replica.Place
	until int64 // where body ends
	body  io.ReadCloser
	watch *watchdog

	// Since the last byte came:
	tried    []replica.Place
	failures failures
	silence  time.Duration
	patience patience
}

func (s *stream) startAfresh() {
	limits := s.file.client.limits
	s.tried, s.failures, s.silence, s.patience = nil, nil, limits.readSilence, patience{limit: limits.patience}
}

func (s *stream) Read(p []byte) (n int, err error) {
	if s.at == s.end {
		return 0, io.EOF
	}
	for n == 0 && len(p) > 0 {
		if err := s.connect(); err != nil {
			return 0, err
		}
		err := s.watch.guard(func() (err error) {
			if n, err = s.body.Read(p[:min(int64(len(p)), s.until-s.at)]); s.at+int64(n) == s.until {
				_ = ahead.Finish(s.body) // its bytes have been checked
			}
			return err
		})
		if s.at += int64(n); n > 0 {
			s.startAfresh()
		}
		if s.at == s.until {
			_ = s.Close()
		} else if err != nil {
			s.giveUp(err)
		}
	}
	return n, nil
}

// connect starts on a replica of the chunk that has the next byte, unless it has.
func (s *stream) connect() error {
	f := s.file
	for fresh := false; s.body == nil; {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		c := &f.chunks[sort.Search(len(f.chunks), func(i int) bool { return f.chunks[i].Offset > s.at })-1]
		place, ok := f.best(c, s.tried)
		if ok {
			s.open(c, place)
			continue
		}
		if fresh {
			if err := s.await(c); err != nil {
				return err
			}
		}
		if err := f.refresh(s.ctx, c); err != nil {
			return err
		}
		fresh = true
	}
	return nil
}

func (s *stream) open(c *namespace.Chunk, place replica.Place) {
	s.chunk, s.place, s.until = c, place, min(s.end, c.Offset+c.Size)
	s.watch = newWatchdog(s.ctx, s.silence)
	err := s.watch.guard(func() error {
		body, err := s.file.client.store(place).Read(s.watch.ctx, c.ID, s.at-c.Offset, s.until-s.at)
		if err == nil {
			s.body = body
		}
		return err
	})
	if err != nil {
		s.giveUp(err)
	}
}

func (s *stream) giveUp(cause error) {
	if _ = s.Close(); s.ctx.Err() != nil {
		return
	}
	failure := s.file.client.failure(s.place, cause)
	if s.failures == nil {
		s.failures = failures{}
	}
	s.tried, s.failures[s.place.Store] = append(s.tried, s.place), failure
	switch {
	case failure.refused:
		s.file.suspect(s.chunk, s.place.Store)
	case errors.Is(cause, errSilent):
		s.patience.spent += s.silence / 2
		s.silence = min(2*s.silence, s.patience.limit)
	}
}

// await is for when all of a chunk's places have failed. It waits a little if
// another try could help, and else returns the read's error.
func (s *stream) await(c *namespace.Chunk) error {
	away, err := s.file.client.names.Away(s.ctx, c.ID)
	if err != nil {
		return err
	}
	// A host may have come back between the two questions.
	if (len(away) > 0 || s.failures.mayPass() || s.patience.spent == 0) && s.patience.wait(s.ctx) {
		s.tried = slices.DeleteFunc(s.tried, func(place replica.Place) bool { return !s.failures[place.Store].refused })
		return nil
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	text := fmt.Sprintf("no copy of its data at byte %d can be read%v", s.at, s.failures)
	switch {
	case len(away) > 0:
		text += fmt.Sprintf("; down, but with a copy: %s; `gomr cluster status` says why", strings.Join(away, ", "))
	case len(s.failures) == 0:
		text += "; no host that is up has one, so it is on a host that is down, or has been removed or lost; `gomr fs fsck` lists damaged files"
	default:
		text += "; `gomr fs fsck` lists damaged files"
	}
	return unavailable(text)
}

// Close lets go of the replica.
func (s *stream) Close() error {
	if s.body != nil {
		_ = s.body.Close()
	}
	if s.watch != nil {
		s.watch.close()
	}
	s.body, s.watch = nil, nil
	return nil
}
