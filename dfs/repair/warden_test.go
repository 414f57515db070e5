package repair

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gomr/dfs/chunk"
	"gomr/dfs/replica"
	"gomr/internal/rpc"
)

// cluster is a warden, its ledger, and real stores at the ends of pipes.
type cluster struct {
	*Warden
	t     *testing.T
	dir   string
	grace time.Duration

	mu      sync.Mutex
	agents  map[string]*agent // the latest of each host
	starts  int
	members []Member
	dropped []chunk.ID
	refusal error
}

type agent struct {
	place  replica.Place
	link   *rpc.Client
	client *replica.Client
	stop   func()
}

func newCluster(t *testing.T, grace time.Duration, hosts ...string) *cluster {
	t.Parallel()
	c := &cluster{t: t, dir: t.TempDir(), grace: grace, agents: map[string]*agent{}}
	c.startHead()
	for _, host := range hosts {
		c.start(host)
	}
	c.await("the inventories", func() bool { return !slices.ContainsFunc(c.Stores(), func(s Store) bool { return !s.Listed }) })
	return c
}

func (c *cluster) startHead() {
	c.Warden = NewWarden(Config{Members: c.members, Grace: c.grace, Linger: 20 * time.Millisecond, Log: c.t.Logf}, c)
	c.t.Cleanup(c.Close)
}

func (c *cluster) SaveMembers(members []Member) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusal == nil {
		c.members = members
	}
	return c.refusal
}

func (c *cluster) DropTombstones(ids []chunk.ID) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropped = append(c.dropped, ids...)
	return nil
}

func (c *cluster) hasDropped(id chunk.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.dropped, id)
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) agent(host string) *agent {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.agents[host]
}

// open starts an agent that has not joined.
func (c *cluster) open(host string) *agent {
	store, err := replica.Open(c.t.Context(), []string{filepath.Join(c.dir, host)}, replica.Identity{Cluster: "test", Epoch: 1}, "test")
	c.must(err)
	var server rpc.Server
	store.Register(&server, func(holder chunk.Holder) *rpc.Client {
		host, _, _ := strings.Cut(string(holder), "#")
		return c.agent(host).link
	})
	one, other := net.Pipe()
	near, err := rpc.NewLink(one, rpc.Near, false)
	c.must(err)
	far, err := rpc.NewLink(other, rpc.Far, false)
	c.must(err)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(context.Background(), far) })

	c.mu.Lock()
	defer c.mu.Unlock()
	c.starts++
	a := &agent{
		place: replica.Place{Store: store.Info().Store, Agent: chunk.Holder(fmt.Sprint(host, "#", c.starts)), Host: host},
		link:  near.Client(), client: replica.NewClient(near.Client()),
		stop: sync.OnceFunc(func() {
			_ = near.Close()
			serving.Wait()
			_ = store.Close()
		}),
	}
	c.agents[host] = a
	c.t.Cleanup(a.stop)
	return a
}

func (c *cluster) start(host string) {
	a := c.open(host)
	c.must(c.Join(a.place, a.client))
}

func (c *cluster) kill(host string) {
	c.agent(host).stop()
	c.Leave(c.agent(host).place.Agent)
}

func content(id chunk.ID) []byte { return bytes.Repeat([]byte(id), 50_000) }

func (c *cluster) write(id chunk.ID, hosts ...string) {
	written := Chunk{ID: id, Size: int64(len(content(id))), Replication: len(hosts)}
	for _, host := range hosts {
		c.must(c.agent(host).client.Put(c.t.Context(), id, content(id)))
		written.Stores = append(written.Stores, c.agent(host).place.Store)
	}
	c.Want(written)
}

// files returns the paths of a chunk's replicas on the hosts that match a pattern.
func (c *cluster) files(id chunk.ID, hosts string) []string {
	paths, err := filepath.Glob(filepath.Join(c.dir, hosts, "replicas", "*", string(id)+".*[0-9]"))
	c.must(err)
	return paths
}

func (c *cluster) rot(id chunk.ID, host string, offset int64) {
	file, err := os.OpenFile(c.files(id, host)[0], os.O_WRONLY, 0)
	c.must(err)
	_, err = file.WriteAt([]byte{0}, offset)
	c.must(errors.Join(err, file.Close()))
}

func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("no end of waiting for %s; the stores are %+v", what, c.Stores())
		}
	}
}

// awaitWhole waits until a chunk is located on exactly n hosts, each with the right bytes.
func (c *cluster) awaitWhole(id chunk.ID, n int) {
	c.t.Helper()
	c.await(fmt.Sprint(n, " copies of ", id), func() bool {
		places := c.Locate(id)
		return len(places) == n && c.Health(id).Good == n && !slices.ContainsFunc(places, func(place replica.Place) bool {
			body, err := c.agent(place.Host).client.Read(c.t.Context(), id, 0, int64(len(content(id))))
			if err != nil {
				return true
			}
			data, err := io.ReadAll(body)
			return errors.Join(err, body.Close()) != nil || !bytes.Equal(data, content(id))
		})
	})
}

func TestTwoOfThreeStoresDestroyed(t *testing.T) {
	c := newCluster(t, time.Hour, "a", "b", "c")
	for i := range 20 {
		c.write(chunk.ID(fmt.Sprint("x", i)), "a", "b", "c")
	}
	for _, host := range []string{"b", "c"} {
		c.kill(host)
		c.must(os.RemoveAll(filepath.Join(c.dir, host)))
		c.start(host)
	}
	for i := range 20 {
		c.awaitWhole(chunk.ID(fmt.Sprint("x", i)), 3)
	}
	if got := c.Totals(); got != (Totals{Chunks: 20}) {
		t.Errorf("the totals are %+v", got)
	}
}

func TestRotIsHealed(t *testing.T) {
	for name, hosts := range map[string][]string{"in place": {"a", "b", "c"}, "elsewhere": {"a", "b", "c", "d", "e"}} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 50*time.Millisecond, hosts...)
			c.write("x", "a", "b", "c")
			c.rot("x", "a", 10)
			c.rot("x", "b", 10)
			c.Suspect("x", c.agent("a").place.Store)
			c.awaitWhole("x", 3)
			c.await("the rotten files to go", func() bool { return len(c.files("x", "*")) == 3 })
		})
	}
}

func TestReplicasRottenInDifferentBlocksAreHealed(t *testing.T) {
	c := newCluster(t, time.Hour, "a", "b")
	id := chunk.ID(strings.Repeat("x", 60))
	c.write(id, "a", "b")
	c.rot(id, "a", 10)
	c.rot(id, "b", int64(len(content(id)))-10)
	c.Suspect(id, c.agent("a").place.Store)
	c.awaitWhole(id, 2)
}

func TestLostHostIsReplacedAndItsReturnTrimmed(t *testing.T) {
	c := newCluster(t, 50*time.Millisecond, "a", "b", "c", "d")
	c.write("x", "a", "b", "c")
	c.agent("c").stop() // and no Leave
	c.await("the copy", func() bool { return len(c.files("x", "d")) == 1 })
	c.start("c")
	c.await("the trim", func() bool { return len(c.files("x", "*")) == 3 })
	c.awaitWhole("x", 3)
}

func TestDoomedChunkIsDeletedAfterTheHeadAndItsStoreReturn(t *testing.T) {
	c := newCluster(t, time.Hour, "a", "b")
	c.write("doomed", "a", "b")
	c.write("kept", "a", "b")
	c.write("unknown", "a")
	c.Close()
	c.agent("a").stop()
	c.agent("b").stop()

	c.startHead()
	c.Want(Chunk{ID: "kept", Size: 1, Replication: 2})
	c.Doom("doomed")
	c.start("a")
	c.await("a's deletion", func() bool { return len(c.files("doomed", "a")) == 0 })
	if c.hasDropped("doomed") {
		t.Error("the tombstone is dropped while b is away")
	}
	c.start("b")
	c.must(c.Ready(t.Context()))
	c.await("the tombstone to go", func() bool { return c.hasDropped("doomed") })
	c.awaitWhole("kept", 2)
	if doomed, unknown := c.files("doomed", "*"), c.files("unknown", "*"); len(doomed) != 0 || len(unknown) != 1 {
		t.Errorf("the stores have %v and %v", doomed, unknown)
	}
}

func TestDrainAndForget(t *testing.T) {
	c := newCluster(t, time.Hour, "a", "b", "c")
	c.write("one", "a")
	c.write("two", "a", "b")
	c.write("three", "a", "b", "c")
	if few, ok := errors.AsType[*DrainTooFewError](c.Drain(t.Context(), "a", nil)); !ok || few.Hosts != 2 {
		t.Fatalf("the error is %v", few)
	}
	left := int64(-1)
	c.must(c.DrainToFewer(t.Context(), "a", func(n int64) { left = n }))
	if _, err := c.Choose(Request{Copies: 3}); err == nil || left != 0 || c.Sole("a", "") != 0 {
		t.Errorf("after the drain: %v, %d left, %d sole", err, left, c.Sole("a", ""))
	}
	c.must(c.Forget("a"))
	c.kill("a")
	c.awaitWhole("one", 1)
	c.awaitWhole("two", 2)
	c.awaitWhole("three", 2)
	if len(c.members) != 2 {
		t.Errorf("the members are %v", c.members)
	}
}

func TestCancelledDrainPutsTheHostBack(t *testing.T) {
	c := newCluster(t, time.Hour, "a", "b")
	c.write("x", "a")
	c.must(c.Ready(t.Context()))
	c.mu.Lock() // so that b cannot reach a
	ctx, cancel := context.WithCancel(t.Context())
	err := c.Drain(ctx, "a", func(int64) { cancel() })
	c.mu.Unlock()
	if cancel(); !errors.Is(err, context.Canceled) || c.Stores()[0].Draining {
		t.Errorf("the drain gives %v, and the stores are %+v", err, c.Stores())
	}
}

func TestJoinIsRefused(t *testing.T) {
	c := newCluster(t, time.Hour, "a")
	refuse := func(a *agent, want string) {
		t.Helper()
		if err := c.Join(a.place, a.client); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
		if _, err := c.Choose(Request{Copies: 2}); err == nil {
			t.Errorf("%s is used", a.place.Host)
		}
	}
	dead := c.open("dead")
	dead.stop()
	refuse(dead, "the store on dead cannot join")

	clone := c.open("clone")
	clone.place.Store = c.agent("a").place.Store
	refuse(clone, "a has the same store")

	c.mu.Lock()
	c.refusal = errors.New("the disk is full")
	c.mu.Unlock()
	refuse(c.open("unsaved"), "the disk is full")

	c.Close()
	refuse(c.open("late"), errClosed.Error())
}
