package client

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"gomr/dfs"
	"gomr/dfs/namespace"
)

const (
	// blockSize is how much a writer holds. A chunk that is no larger is sent in one call.
	blockSize = 256 << 10
	// mostSyncing is how many of a file's chunks may be on their way to the disks behind the one being written.
	mostSyncing = 2
	// partingTime bounds the release of a discarded file's name. Failing that, its lease expires.
	partingTime = 2 * time.Second
)

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// Create implements [dfs.FileSystem]. The name is taken at once, and shows
// nothing until Commit, which returns when every chunk is synced on as many hosts
// as the replication asks, and then the name. ctx bounds the writer.
func (f *FileSystem) Create(ctx context.Context, path string) (dfs.Writer, error) {
	w := &writer{client: f.shared, path: path, syncing: make(chan struct{}, mostSyncing)}
	err := f.awaitHosts(ctx, func() (err error) {
		w.draft, err = f.names.Create(ctx, path, f.replication, namespace.Placement{Near: f.own.Host})
		return err
	})
	if err != nil {
		return nil, err
	}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	return w, nil
}

// awaitHosts repeats a call for a while, if all that it lacks is hosts that are down.
func (s *shared) awaitHosts(ctx context.Context, call func() error) error {
	for p := (patience{limit: s.limits.patience}); ; {
		if err := call(); !errors.Is(err, namespace.ErrHostsAway) || !p.wait(ctx) && ctx.Err() == nil {
			return err
		}
	}
}

type writer struct {
	client *shared
	path   string
	draft  *namespace.Draft
	// ctx ends with the writer's first error, which is final.
	ctx  context.Context
	fail context.CancelCauseFunc

	block *[blockSize]byte
	held  int       // bytes of block
	open  *transfer // the chunk that is streaming, if one is
	ended bool

	chunks  []*transfer
	syncing chan struct{} // a semaphore
	synced  sync.WaitGroup
}

func (w *writer) err() error {
	err := context.Cause(w.ctx)
	if _, named := errors.AsType[*fs.PathError](err); err == nil || named {
		return err
	}
	return &fs.PathError{Op: "write", Path: w.path, Err: err}
}

// room returns the size of the next block, which ends no later than its chunk.
func (w *writer) room() int {
	left := w.draft.ChunkSize
	if w.open != nil {
		left -= w.open.size
	}
	return int(min(left, blockSize))
}

func (w *writer) Write(p []byte) (n int, err error) {
	for n < len(p) && w.ctx.Err() == nil {
		room := w.room()
		if w.held == 0 && len(p)-n >= room {
			w.send(p[n:n+room], false)
			n += room
			continue
		}
		if w.block == nil {
			w.block = blocks.Get().(*[blockSize]byte)
		}
		copied := copy(w.block[w.held:room], p[n:])
		n += copied
		if w.held += copied; w.held == room {
			w.send(w.block[:room], false)
			w.held = 0
		}
	}
	return n, w.err()
}

// send passes a block to the stores, and does not keep it.
func (w *writer) send(block []byte, last bool) {
	var err error
	if w.open != nil {
		err = w.open.write(block)
	} else if len(block) > 0 {
		err = w.startChunk(block, last || int64(len(block)) == w.draft.ChunkSize)
	}
	if err != nil {
		w.fail(err)
	} else if t := w.open; t != nil && (last || t.size == w.draft.ChunkSize) {
		w.open = nil
		w.syncing <- struct{}{}
		w.synced.Go(func() {
			defer func() { <-w.syncing }()
			if err := t.finish(); err != nil {
				w.fail(err)
			}
		})
	}
}

func (w *writer) startChunk(block []byte, whole bool) error {
	allotment := w.draft.First
	if len(w.chunks) > 0 {
		err := w.client.awaitHosts(w.ctx, func() (err error) {
			allotment, err = w.draft.AddChunk(w.ctx, namespace.Placement{Near: w.client.own.Host})
			return err
		})
		if err != nil {
			return err
		}
	}
	t := &transfer{ctx: w.ctx, client: w.client, draft: w.draft, id: allotment.ID, size: int64(len(block))}
	if w.chunks = append(w.chunks, t); whole {
		return t.put(allotment.Places, block)
	}
	w.open = t
	return t.start(allotment.Places, block)
}

func (w *writer) Commit() error {
	defer w.Discard()
	if w.ctx.Err() == nil {
		var rest []byte
		if w.held > 0 {
			rest = w.block[:w.held]
		}
		w.send(rest, true)
	}
	if w.synced.Wait(); w.ctx.Err() != nil {
		return w.err()
	}
	written := make([]namespace.Written, len(w.chunks))
	for i, t := range w.chunks {
		written[i] = namespace.Written{ID: t.id, Size: t.size, Stores: t.stores()}
	}
	_, err := w.draft.Commit(w.ctx, written)
	w.fail(cmp.Or(err, fs.ErrClosed))
	return err
}

func (w *writer) Discard() {
	if w.ended {
		return
	}
	w.ended = true
	if w.fail(fs.ErrClosed); w.open != nil {
		w.open.abort()
	}
	if w.synced.Wait(); w.block != nil {
		blocks.Put(w.block)
		w.block = nil
	}
	ctx, cancel := context.WithTimeout(w.client.life, partingTime)
	defer cancel()
	_ = w.draft.Abandon(ctx)
}
