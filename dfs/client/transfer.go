package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"gomr/dfs/chunk"
	"gomr/dfs/namespace"
	"gomr/dfs/replica"
)

// transfer takes one chunk to its stores, all at once. It keeps none of the
// bytes, so a store that fails after the first block is replaced at the end, by
// one that pulls the chunk from the others.
type transfer struct {
	ctx    context.Context
	client *shared
	draft  *namespace.Draft
	id     chunk.ID
	size   int64

	targets  []*target // those that have done all that was asked
	failures failures
}

// target is a store that is taking the chunk, or has it.
type target struct {
	place  replica.Place
	store  store
	watch  *watchdog
	stream replica.Writer // unless it has ended, or there is none
}

func (t *target) close() {
	if t.watch.close(); t.stream != nil {
		t.stream.Discard()
		t.stream = nil
	}
}

// put stores a whole chunk.
func (t *transfer) put(places []replica.Place, data []byte) error {
	defer t.abort()
	return t.recruit(places, func(to *target) error {
		return to.watch.guard(func() error { return to.store.Put(to.watch.ctx, t.id, data) })
	})
}

// start opens the streams with a chunk's first block.
func (t *transfer) start(places []replica.Place, block []byte) error {
	return t.recruit(places, func(to *target) error {
		return to.watch.guard(func() (err error) {
			if to.stream, err = to.store.Create(to.watch.ctx, t.id); err == nil {
				_, err = to.stream.Write(block)
			}
			return err
		})
	})
}

func (t *transfer) write(block []byte) error {
	t.size += int64(len(block))
	return t.step(func(stream replica.Writer) error {
		_, err := stream.Write(block)
		return err
	})
}

// finish syncs the streams, and makes up for those that have failed.
func (t *transfer) finish() error {
	defer t.abort()
	if err := t.step(replica.Writer.Commit); err != nil {
		return err
	}
	var sources []replica.Place
	for _, to := range t.targets {
		sources = append(sources, to.place)
	}
	return t.recruit(nil, func(to *target) error {
		return to.watch.guard(func() error { return to.store.Pull(to.watch.ctx, t.id, sources) })
	})
}

// abort ends the streams. It leaves what has been committed.
func (t *transfer) abort() {
	for _, to := range t.targets {
		to.close()
	}
}

func (t *transfer) stores() []replica.StoreID {
	stores := make([]replica.StoreID, len(t.targets))
	for i, to := range t.targets {
		stores[i] = to.place.Store
	}
	return stores
}

// step does the same with every stream, and fails only if none is left.
func (t *transfer) step(do func(replica.Writer) error) error {
	t.targets = t.each(t.targets, func(to *target) error {
		return to.watch.guard(func() error { return do(to.stream) })
	})
	if len(t.targets) == 0 {
		return t.shortfall("")
	}
	return nil
}

// each acts on some targets at once, and returns those that did not fail.
func (t *transfer) each(targets []*target, do func(*target) error) []*target {
	errs := make([]error, len(targets))
	var others sync.WaitGroup
	for i, to := range targets {
		if i < len(targets)-1 {
			others.Go(func() { errs[i] = do(to) })
		} else {
			errs[i] = do(to)
		}
	}
	others.Wait()
	left := targets[:0]
	for i, to := range targets {
		if errs[i] == nil {
			left = append(left, to)
			delete(t.failures, to.place.Store)
			continue
		}
		if to.close(); t.failures == nil {
			t.failures = failures{}
		}
		if t.ctx.Err() == nil {
			failure := t.client.failure(to.place, errs[i])
			failure.refused = failure.refused || errors.Is(errs[i], errSilent) // it has had long enough
			t.failures[to.place.Store] = failure
		}
	}
	return left
}

// recruit gives the chunk to places, and then to others, until enough have taken it.
func (t *transfer) recruit(places []replica.Place, give func(*target) error) error {
	p := patience{limit: t.client.limits.patience}
	for again := false; ; {
		var recruits []*target
		for _, place := range places {
			watch := newWatchdog(t.ctx, t.client.limits.writeSilence)
			recruits = append(recruits, &target{place: place, store: t.client.store(place), watch: watch})
		}
		t.targets = append(t.targets, t.each(recruits, give)...)
		lacking := t.draft.Replication - len(t.targets)
		if lacking <= 0 {
			return nil
		}
		// A store that was out of reach is tried again only when there is no other, and after a pause.
		where := namespace.Placement{Near: t.client.own.Host, Exclude: t.stores()}
		for store, failure := range t.failures {
			if (failure.refused || !again) && !slices.Contains(where.Exclude, store) {
				where.Exclude = append(where.Exclude, store)
			}
		}
		var err error
		places, err = t.draft.Choose(t.ctx, lacking, where)
		if again = errors.Is(err, namespace.ErrTooFewHosts); again {
			if hope := errors.Is(err, namespace.ErrHostsAway) || t.failures.mayPass(); !hope || !p.wait(t.ctx) {
				return t.shortfall("; no other host can take one; `gomr cluster status` shows the hosts")
			}
		} else if err != nil {
			return err
		}
	}
}

func (t *transfer) shortfall(advice string) error {
	if err := t.ctx.Err(); err != nil {
		return err
	}
	got := fmt.Sprintf("only %d of %d copies", len(t.targets), t.draft.Replication)
	if len(t.targets) == 0 {
		got = "no copy"
	}
	return unavailable(fmt.Sprintf("%s could be written%v%s", got, t.failures, advice))
}
