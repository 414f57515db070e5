package namespace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"testing"
	"time"

	"gomr/dfs/namespace/table"
	"gomr/internal/rpc"
)

func TestBadPathsAreRefusedAndChangeNothing(t *testing.T) {
	c := newCluster(t, 1, Config{})
	client, ctx := c.client(), t.Context()
	c.write(client, "/a/file", 1)
	longest := strings.Repeat("/"+strings.Repeat("n", MaxName), 16)
	check(t, client.Mkdir(ctx, longest))
	before := c.contents("/")
	second := func(_ any, err error) error { return err }
	for _, test := range []struct {
		err, kind error
		text      string
	}{
		{client.Mkdir(ctx, "/new/../b"), syscall.EINVAL, "mkdir /new/../b: a path cannot hold `..`"},
		{client.Mkdir(ctx, "new"), syscall.EINVAL, "must start with /"},
		{client.Mkdir(ctx, "/new/a\x00b"), syscall.EINVAL, `/new/a\0b: a path cannot hold a NUL`},
		{client.Mkdir(ctx, "/new/"+strings.Repeat("n", 256)), syscall.ENAMETOOLONG, "has 256 bytes, and the limit is 255"},
		{client.Mkdir(ctx, longest+"/x"), syscall.ENAMETOOLONG, "has 4098 bytes, and the limit is 4096"},
		{client.Mkdir(ctx, "/a/file/b"), syscall.ENOTDIR, "mkdir /a/file/b: not a directory"},
		{client.Rename(ctx, "/a", "/a/b/c"), syscall.EINVAL, "rename /a: a folder cannot be moved into itself"},
		{client.Rename(ctx, "/", "/b"), syscall.EINVAL, "into itself"},
		{client.Rename(ctx, "/a/file", "/a"), fs.ErrExist, "rename /a: file exists"},
		{client.Rename(ctx, "/a", "/no/b"), fs.ErrNotExist, "rename /no/b: no such file"},
		{client.Exchange(ctx, "/a/file", "/"), syscall.EINVAL, "inside it"},
		{client.Remove(ctx, "//."), syscall.EINVAL, "the root cannot be removed"},
		{second(client.Trash(ctx, "/")), syscall.EINVAL, "the root cannot be removed"},
		{second(client.Trash(ctx, longest)), syscall.ENAMETOOLONG, "remove it for good"},
		{second(client.Locate(ctx, "/a", 0, -1)), syscall.EISDIR, "open /a: is a directory"},
		{second(client.Create(ctx, "/", 0, Placement{})), fs.ErrExist, "create /: file exists"},
		{second(client.Create(ctx, "/new/b", 2, Placement{})), ErrTooFewHosts, "create /new/b: 2 copies"},
		{second(client.Create(ctx, "/new/b", -1, Placement{})), syscall.EINVAL, "from 1 to 32"},
		{second(client.SetReplication(ctx, "/a", 0)), syscall.EINVAL, "from 1 to 32"},
		{second(client.SetReplication(ctx, "/a", 2)), ErrTooFewHosts, "the cluster has 1"},
		{second(client.SetReplication(ctx, "/no", 1)), fs.ErrNotExist, "setrep /no"},
		{second(client.Check(ctx, "/no", false, nil)), fs.ErrNotExist, "check /no"},
	} {
		wantError(t, test.err, test.kind, test.text)
	}
	equal(t, c.contents("/"), before)
}

func TestTooFewHostsSaysWhetherWaitingCanHelp(t *testing.T) {
	c := newCluster(t, 2, Config{})
	chunks := c.write(c.client(), "/file", 1)
	c.server.Warden().Leave(c.hosts[1].Agent)
	_, err := c.client().Create(t.Context(), "/new", 2, Placement{})
	wantError(t, err, ErrHostsAway, "1 is down")
	wantError(t, err, ErrTooFewHosts, "/new")
	if _, err = c.client().Create(t.Context(), "/new", 3, Placement{}); errors.Is(err, ErrHostsAway) || !errors.Is(err, ErrTooFewHosts) {
		t.Errorf("with more copies than hosts: %v", err)
	}
	equal(t, must(c.client().Away(t.Context(), chunks[0].ID)), []string{"host1"})
	equal(t, len(must(c.client().Space(t.Context())).Stores), 1)
}

func TestEachFileHasATimeOfItsOwn(t *testing.T) {
	c := newCluster(t, 1, Config{})
	client, ctx := c.client(), t.Context()
	c.write(client, "/first")
	first := must(client.Stat(ctx, "/first")).ModTime
	c.skew.Add(int64(-time.Hour))
	c.restart()
	c.write(client, "/second")
	check(t, client.Exchange(ctx, "/first", "/second"))
	equal(t, must(client.Stat(ctx, "/second")).ModTime, first)
	equal(t, must(client.Stat(ctx, "/first")).ModTime, first.Add(time.Nanosecond))
}

func TestReplaceDeletesTheOldFile(t *testing.T) {
	c := newCluster(t, 1, Config{})
	c.write(c.client(), "/new", 1)
	c.write(c.client(), "/file", 2, 3)
	check(t, errors.Join(c.client().Replace(t.Context(), "/new", "/file"), c.client().Replace(t.Context(), "/file", "//file")))
	equal(t, c.contents("/"), map[string]int64{"/file": 1})
	eventually(t, "the old chunks are deleted", func() bool { return c.replicas() == 1 })
}

func TestLocateGivesTheChunksOfARange(t *testing.T) {
	c := newCluster(t, 2, Config{})
	client := c.client()
	c.write(client, "/file", 10, 5, 7)
	for _, test := range []struct {
		offset, length int64
		want           string
	}{
		{0, -1, "0+10 10+5 15+7 "}, {0, 10, "0+10 "}, {9, 2, "0+10 10+5 "}, {10, 5, "10+5 "},
		{21, 1<<63 - 1, "15+7 "}, {22, -1, ""}, {1<<63 - 1, 1, ""}, {3, 0, ""},
	} {
		var got strings.Builder
		for _, part := range must(client.Locate(t.Context(), "/file", test.offset, test.length)).Chunks {
			fmt.Fprintf(&got, "%d+%d ", part.Offset, part.Size)
			equal(t, len(part.Places), 2)
		}
		equal(t, got.String(), test.want)
	}
}

func TestLargeTreesAreListedMeasuredAndRemovedInBatches(t *testing.T) {
	const files = listPageSize + 904
	c := newCluster(t, 2, Config{pace: byHand})
	client, ctx := c.client(), t.Context()
	check(t, c.server.Fill("/tree", files, 3))
	check(t, c.server.update(func(t tree) error {
		for i := range files {
			must(t.mkdir(fmt.Sprintf("/wide/%05d", i)))
		}
		return nil
	}))
	listed := must(client.List(ctx, "/wide"))
	equal(t, len(listed), files)
	for i, entry := range listed {
		equal(t, entry.Name, fmt.Sprintf("%05d", i))
	}
	equal(t, must(client.Usage(ctx, "/")), Usage{files, files + 8, 3 * files, 6 * files})
	equal(t, must(client.SetReplication(ctx, "/tree", 1)), files)
	equal(t, must(client.Usage(ctx, "/tree")), Usage{files, 6, 3 * files, 3 * files})

	check(t, errors.Join(client.Remove(ctx, "/tree"), client.Remove(ctx, "/wide")))
	equal(t, c.contents("/"), map[string]int64{})
	check(t, c.server.update(func(t tree) error {
		t.reap()
		return nil
	}))
	if left := c.server.Status().Files; left < files-batchSize {
		t.Errorf("one batch has left only %d files", left)
	}
	c.restart()
	c.chores()
	eventually(t, "only the root, the counts and the members are left", func() bool { return c.keys(func(tx *table.Tx) table.Space { return tx.Shared }) == "emmn" })
	equal(t, c.server.Status().Files, 0)
}

// keys returns the first byte of each key in a space.
func (c *cluster) keys(space func(*table.Tx) table.Space) string {
	var kinds []byte
	check(c, c.server.db.View(func(tx *table.Tx) error {
		for key := range space(tx).Scan(nil, nil) {
			kinds = append(kinds, key[0])
		}
		return nil
	}))
	return string(kinds)
}

func TestTrashKeepsThingsUntilTheyExpire(t *testing.T) {
	c := newCluster(t, 1, Config{pace: byHand})
	client, ctx := c.client(), t.Context()
	c.write(client, "/a/.gomr-1", 1)
	c.write(client, "/a/b/file", 2)
	first := must(client.Trash(ctx, "/a/b"))
	when := must(time.Parse("/.trash/"+trashLayout+"/a/b", first.Path))
	equal(t, first.Expires.Sub(when), 24*time.Hour)
	_, err := client.Trash(ctx, first.Path)
	wantError(t, err, syscall.EINVAL, "in the trash already")
	check(t, client.Rename(ctx, first.Path, "/a/b"))

	c.skew.Add(int64(2 * time.Hour))
	check(t, errors.Join(client.Remove(ctx, "/a/.gomr-1"), client.Mkdir(ctx, "/a/.gomr-1"), client.Rename(ctx, "/a/b", "/a/.gomr-1/b")))
	second := must(client.Trash(ctx, "/a/.gomr-1/b/file"))
	check(t, client.Mkdir(ctx, "/.trash/0 by hand"))
	c.skew.Add(int64(23 * time.Hour))
	c.chores()
	equal(t, [2]bool{c.exists(path.Dir(first.Path)), c.exists(second.Path)}, [2]bool{false, true})
	c.skew.Add(int64(time.Hour))
	c.chores()
	equal(t, c.contents("/.trash"), map[string]int64{"/.trash/0 by hand": -1})
	eventually(t, "the chunks are deleted", func() bool { return c.replicas() == 0 })
}

func TestKeptFoldersGoThreeDaysAfterTheirLastChange(t *testing.T) {
	c := newCluster(t, 1, Config{pace: byHand})
	client := c.client()
	for _, name := range []string{"/.kept/idle/step/part", "/.kept/busy/step/part", "/old/part", "/other/.kept/idle/part"} {
		c.write(client, name, 1)
	}
	c.skew.Add(int64(48 * time.Hour))
	c.write(client, "/.kept/busy/step/more", 1)
	check(t, client.Rename(t.Context(), "/old", "/.kept/moved"))
	c.skew.Add(int64(25 * time.Hour))
	c.chores()
	equal(t, [3]bool{c.exists("/.kept/idle"), c.exists("/.kept/busy/step/part"), c.exists("/.kept/moved")}, [3]bool{false, true, true})
	c.skew.Add(int64(48 * time.Hour))
	c.chores()
	equal(t, c.contents("/.kept"), map[string]int64{})
	equal(t, c.exists("/other/.kept/idle/part"), true)
}

func TestCheckNamesEveryDamagedFile(t *testing.T) {
	c := newCluster(t, 2, Config{})
	client := c.client()
	c.write(client, "/d/whole", 5)
	c.write(client, "/d/empty")
	short, lost := c.write(client, "/d/short", 5, 6), c.write(client, "/lost", 5, 6)
	c.hosts[0].spoil(t, string(lost[1].ID))
	c.hosts[1].spoil(t, string(lost[1].ID))
	var damaged []Damage
	note := func(d Damage) { damaged = append(damaged, d) }
	equal(t, must(client.Check(t.Context(), "/", false, note)), Checked{Usage: Usage{4, 2, 27, 54}, Chunks: 5})

	c.hosts[1].spoil(t, string(short[0].ID))
	checked := must(client.Check(t.Context(), "/", true, note))
	equal(t, checked, Checked{Usage: Usage{4, 2, 27, 54}, Chunks: 5, MissingFiles: 1, ShortFiles: 1, Verified: 10, Rotten: 3})
	equal(t, damaged, []Damage{
		{Path: "/d/short", Size: 11, Replication: 2, Chunks: 2, Short: 1, Fewest: 1},
		{Path: "/lost", Size: 11, Replication: 2, Chunks: 2, Missing: 1},
	})
	eventually(t, "the short file is healed", func() bool {
		return must(client.Check(t.Context(), "/d", false, note)).ShortFiles == 0
	})
	equal(t, must(client.Check(t.Context(), "/lost", false, note)).MissingFiles, 1)
}

func TestSetReplicationChangesTheCopies(t *testing.T) {
	c := newCluster(t, 3, Config{Replication: 1})
	chunks := c.write(c.client(), "/d/a", 1, 2)
	c.write(c.client(), "/other", 1)
	equal(t, must(c.client().SetReplication(t.Context(), "/d", 3)), 1)
	eventually(t, "copies are made", func() bool { return c.replicas() == 7 })
	c.restart()
	equal(t, must(c.client().Stat(t.Context(), "/d/a")).Replication, 3)
	equal(t, c.server.Warden().Health(chunks[1].ID).Replication, 3)
	equal(t, must(c.client().SetReplication(t.Context(), "/d/a", 2)), 1)
	equal(t, c.server.Warden().Health(chunks[1].ID).Replication, 2)
}

func TestAMutationTakesEffectOnce(t *testing.T) {
	c := newCluster(t, 1, Config{})
	client, ctx := c.client(), t.Context()
	rename := func(number, floor uint64) error {
		m := mutation[pathPair]{ticket{Number: number}, floor, pathPair{"/a", "/b"}}
		_, err := rpc.Call[none](ctx, must(c.head(ctx)), callRename, m)
		return decodeError(context.Background(), "rename", "/a", err)
	}
	wantError(t, rename(0, 0), fs.ErrNotExist, "/a")
	check(t, client.Mkdir(ctx, "/a"))
	wantError(t, rename(0, 0), fs.ErrNotExist, "/a")
	check(t, rename(1, 1))
	check(t, client.Rename(ctx, "/b", "/a"))
	c.restart()
	check(t, rename(1, 1))
	if err := rename(0, 0); err == nil {
		t.Error("a call that its client had finished with was made again")
	}
	equal(t, c.contents("/"), map[string]int64{"/a": -1})

	local := func(tx *table.Tx) table.Space { return tx.Local }
	check(t, c.server.forgetCallers())
	equal(t, c.keys(local), "ffoos")
	c.skew.Add(int64(outcomeLife + time.Minute))
	check(t, c.server.forgetCallers())
	equal(t, c.keys(local), "s")
}

func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{"/", "/a//b/./", "/a/../b", "a", "/\x00", "/\xff..."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		r, err := parsePath(typed)
		if err != nil && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.ENAMETOOLONG) {
			t.Fatal(err)
		}
		if err == nil && (r.String() != path.Clean(typed) || strings.Contains(typed+"/", "/../")) {
			t.Fatalf("%q gave %q", typed, r)
		}
	})
}
