package namespace

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"testing"
	"time"

	"gomr/dfs/replica"
)

// pass lets time go by for the leases of a cluster that is run by hand.
func (c *cluster) pass(d time.Duration) {
	check(c, c.server.endLeases(c.server.clock.advance(d), fencedLinger))
}

func TestAFileHasOneWriter(t *testing.T) {
	c := newCluster(t, 2, Config{})
	writer, other, ctx := c.client(), c.client(), t.Context()
	draft := must(writer.Create(ctx, "/d/file", 0, Placement{}))
	_, err := other.Create(ctx, "/d/file", 0, Placement{})
	wantError(t, err, fs.ErrExist, "create /d/file: file exists, and is still being written; if its writer has died, the name frees itself after the lease, of 15s")
	equal(t, c.contents("/"), map[string]int64{"/d": -1})

	written := c.put(draft.First, 4)
	twice := written
	twice.Stores = []replica.StoreID{written.Stores[0], written.Stores[0]}
	_, err = draft.Commit(ctx, []Written{twice})
	wantError(t, err, ErrTooFewHosts, "1 of its 2 copies")
	_, err = draft.Commit(ctx, []Written{written, written})
	wantError(t, err, syscall.EINVAL, "chunk 2")

	check(t, writer.Close())
	c.write(other, "/d/file", 1)
	eventually(t, "the first writer's chunk is deleted", func() bool { return c.replicas() == 2 })
}

func TestADeadWriterIsFencedAndCleanedUpAfter(t *testing.T) {
	c := newCluster(t, 1, Config{Lease: 100 * time.Millisecond})
	writer, asleep := c.sleeper()
	draft := must(writer.Create(t.Context(), "/file", 0, Placement{}))
	asleep.Store(true)
	c.put(draft.First, 1)
	eventually(t, "its chunk is deleted", func() bool { return c.replicas() == 0 })
	check(t, c.server.Configure(Config{Replication: 1, pace: c.config.pace}))
	c.write(c.client(), "/file", 2)

	c.skew.Add(int64(24 * time.Hour))
	c.restart()
	asleep.Store(false)
	late := c.put(draft.First, 1)
	_, err := draft.Commit(t.Context(), []Written{late})
	wantError(t, err, ErrFenced, "write /file")
	_, err = draft.AddChunk(t.Context(), Placement{})
	wantError(t, err, ErrFenced, "write /file")
	for range 2 {
		eventually(t, "its late chunk is deleted", func() bool { return c.replicas() == 1 })
		c.put(draft.First, 1)
	}
	equal(t, c.contents("/"), map[string]int64{"/file": 2})
}

func TestALeaseIsRenewedAndFreshAfterARestart(t *testing.T) {
	c := newCluster(t, 1, Config{Lease: 80 * time.Millisecond, pace: byHand})
	writer, asleep := c.sleeper()
	draft := must(writer.Create(t.Context(), "/file", 0, Placement{}))
	left := func() time.Duration {
		c.server.clock.mu.Lock()
		defer c.server.clock.mu.Unlock()
		return c.server.clock.leases[draft.lease.id].left
	}
	for range 3 {
		c.pass(70 * time.Millisecond)
		eventually(t, "it is renewed", func() bool { return left() == 80*time.Millisecond })
	}
	asleep.Store(true)
	c.pass(70 * time.Millisecond)
	c.restart()
	c.pass(70 * time.Millisecond)
	asleep.Store(false)
	equal(t, must(draft.Commit(t.Context(), []Written{c.put(draft.First, 3)})).Size, 3)
}

func TestAStaleWriterCannotReachAPublishedOrRemovedFolder(t *testing.T) {
	c := newCluster(t, 1, Config{})
	client, ctx := c.client(), t.Context()
	check(t, client.Mkdir(ctx, "/data/.gomr-1"))
	moved := must(client.Create(ctx, "/data/.gomr-1/out/part", 0, Placement{}))
	removed := must(client.Create(ctx, "/data/.gomr-1/attempt/part", 0, Placement{}))
	check(t, errors.Join(client.Rename(ctx, "/data/.gomr-1/out", "/data/out"), client.Remove(ctx, "/data/.gomr-1")))

	for _, draft := range []*Draft{moved, removed} {
		_, err := draft.Commit(ctx, []Written{c.put(draft.First, 1)})
		wantError(t, err, fs.ErrNotExist, "its folder was moved or removed")
		check(t, draft.Abandon(ctx))
	}
	_, err := client.Create(ctx, "/data/.gomr-1/attempt/late", 0, Placement{})
	wantError(t, err, fs.ErrNotExist, "its staging folder .gomr-1 has been removed")
	wantError(t, client.Mkdir(ctx, "/gone/.gomr-1/attempt"), fs.ErrNotExist, "staging")
	equal(t, c.contents("/"), map[string]int64{"/data": -1, "/data/out": -1})
	eventually(t, "their chunks are deleted", func() bool { return c.replicas() == 0 })
}

// queue starts a Lock that must wait, and returns once it is in line.
func (c *cluster) queue(ctx context.Context, shared bool) <-chan *Lock {
	length := func() (n int) {
		check(c, c.server.view(func(t tree) error {
			queue, _ := load[[]claim](t.Local, textKey(keyQueue, "/lock"))
			n = len(queue)
			return nil
		}))
		return n
	}
	before, client, got := length(), c.client(), make(chan *Lock, 1)
	go func() {
		lock, _ := client.Lock(ctx, "/lock", LockOptions{Shared: shared, Wait: true})
		got <- lock
	}()
	eventually(c, "the claim is in line", func() bool { return length() > before })
	return got
}

func TestLocksAreGrantedInOrderOfArrival(t *testing.T) {
	c := newCluster(t, 0, Config{})
	client, ctx := c.client(), t.Context()
	first := must(client.Lock(ctx, "/lock", LockOptions{Shared: true, Owner: "ann"}))
	second := must(client.Lock(ctx, "//lock/", LockOptions{Shared: true}))
	check(t, must(client.Lock(ctx, "/lock/other", LockOptions{})).Unlock(ctx))
	_, err := client.Lock(ctx, "/lock", LockOptions{})
	wantError(t, err, ErrLocked, "lock /lock: it is locked by ann")

	impatient, giveUp := context.WithCancel(ctx)
	quitter := c.queue(impatient, false)
	writer := c.queue(ctx, false)
	readers := []<-chan *Lock{c.queue(ctx, true), c.queue(ctx, true)}
	giveUp()
	if <-quitter != nil {
		t.Fatal("an exclusive lock was granted beside shared ones")
	}
	c.restart()
	_, err = client.Lock(ctx, "/lock", LockOptions{Shared: true})
	wantError(t, err, ErrLocked, "/lock")

	check(t, first.Unlock(ctx))
	equal(t, len(writer), 0)
	check(t, second.Unlock(ctx))
	exclusive := <-writer
	equal(t, len(readers[0])+len(readers[1]), 0)
	check(t, exclusive.Unlock(ctx))
	shared := []*Lock{<-readers[0], <-readers[1]}
	check(t, errors.Join(shared[0].Unlock(ctx), shared[1].Unlock(ctx)))
	check(t, must(client.Lock(ctx, "/lock", LockOptions{})).Unlock(ctx))
}

func TestASilentHolderLosesItsLock(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0, Config{pace: byHand})
	revoked, asleep := c.sleeper()
	lock := must(revoked.Lock(t.Context(), "/lock", LockOptions{}))
	asleep.Store(true)
	c.pass(16 * time.Second)
	check(t, must(c.client().Lock(t.Context(), "/lock", LockOptions{})).Unlock(t.Context()))
	asleep.Store(false)
	<-lock.Lost()
	wantError(t, lock.Unlock(t.Context()), ErrFenced, "lock /lock")

	// One that is cut off finds out by itself.
	check(t, c.server.Configure(Config{Lease: 200 * time.Millisecond, pace: byHand}))
	lock = must(revoked.Lock(t.Context(), "/lock", LockOptions{}))
	asleep.Store(true)
	<-lock.Lost()
}
