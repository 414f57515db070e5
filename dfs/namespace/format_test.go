package namespace

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"gomr/dfs/namespace/table"
	"gomr/dfs/repair"
	"gomr/dfs/replica"
)

var writeSample = flag.String("write-sample", "", "write a sample of the current formats into this new folder")

func sampleTime() time.Time { return time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC) }

func sampleIdentity() replica.Identity { return replica.Identity{Cluster: "SAMPLE", Epoch: 1} }

// sampleCluster has no hosts yet, and its clock stands still.
func sampleCluster(t *testing.T) *cluster {
	c := &cluster{tester: t, dir: t.TempDir(), config: Config{Replication: 1, now: sampleTime, pace: byHand}}
	t.Cleanup(c.crash)
	return c
}

func TestWriteSample(t *testing.T) {
	if *writeSample == "" {
		t.Skip("-write-sample is not set")
	}
	c, ctx := sampleCluster(t), t.Context()
	c.config.Identity = sampleIdentity()
	c.open()
	c.admit(c.addHost(sampleIdentity()))
	client := c.client()
	c.write(client, "/data/caf\xe9", 10, 5)
	c.write(client, "/data/empty")
	c.write(client, "/old", 3)
	c.write(client, "/removed", 4)
	c.chores()
	must(client.Trash(ctx, "/old"))
	check(t, client.Remove(ctx, "/removed"))
	must(client.Create(ctx, "/data/unfinished", 0, Placement{}))
	must(client.Lock(ctx, "/data", LockOptions{Owner: "ann"}))
	check(t, errors.Join(c.server.Close(), os.MkdirAll(*writeSample, 0o755)))

	bolt := must(bbolt.Open(filepath.Join(c.dir, fileName), 0o600, nil))
	check(t, bolt.View(func(tx *bbolt.Tx) error { return tx.CopyFile(filepath.Join(*writeSample, fileName), 0o644) }))
	check(t, bolt.Close())
	for _, piece := range c.pieces(c.hosts[0]) {
		content := must(c.hosts[0].ReadSnapshot(ctx, piece.Name))
		check(t, errors.Join(os.WriteFile(filepath.Join(*writeSample, piece.Name), must(io.ReadAll(content)), 0o644), content.Close()))
	}
}

// wantSample takes the first letter of each shared key.
func (c *cluster) wantSample(keys string) {
	const trash = "/.trash/2026-01-31T09.30.00.000000Z"
	equal(c, c.contents("/"), map[string]int64{"/.trash": -1, trash: -1, trash + "/old": 3, "/data": -1, "/data/caf\xe9": 15, "/data/empty": 0})
	check(c, c.server.view(func(t tree) error {
		layout := must(t.layout(rangeRequest{"/data/caf\xe9", 0, -1}))
		equal(c, layout, Layout{
			Entry{Name: "caf\xe9", ModTime: sampleTime(), Size: 15, Replication: 1},
			[]Chunk{{ID: "6TOFP72HRR4FKMVKZCFUUXTISK", Size: 10}, {ID: "PUMFLFNV5YNNRJA4KWTNDOHJU5", Offset: 10, Size: 5}},
		})
		equal(c, t.counts() == counts{lastInode: 8, files: 3, bytes: 18, lastCommit: sampleTime().UnixNano() + 3}, true)
		return nil
	}))
	equal(c, c.keys(func(tx *table.Tx) table.Space { return tx.Shared }), keys)
	equal(c, c.server.Warden().Totals(), repair.Totals{Chunks: 4, Lost: 4})
	equal(c, c.server.Warden().Stores()[0].Host, "host0")
}

func TestFileOfFormat1Opens(t *testing.T) {
	c := sampleCluster(t)
	check(t, os.CopyFS(c.dir, os.DirFS("testdata/v1")))
	c.open()
	equal(t, c.server.Identity(), sampleIdentity())
	equal(t, c.server.Status().Sequence, 1<<40+2)
	c.wantSample("cccceeeeeeegmnt")
	_, err := c.client().Lock(t.Context(), "/data", LockOptions{})
	wantError(t, err, ErrLocked, "by ann")
	wantError(t, c.client().Rename(t.Context(), "/data/empty", "/data/unfinished"), fs.ErrExist, "still being written")
	c.pass(16 * time.Second)
	check(t, c.client().Rename(t.Context(), "/data/empty", "/data/unfinished"))
	must(c.client().Lock(t.Context(), "/data", LockOptions{}))
}

func TestSnapshotsOfFormat1Recover(t *testing.T) {
	c := sampleCluster(t)
	h := c.addHost(sampleIdentity())
	for _, piece := range must(filepath.Glob("testdata/v1/*-*")) {
		name := filepath.Base(piece)
		check(t, h.PutSnapshot(t.Context(), name, must(strconv.ParseUint(name[5:21], 16, 64)), bytes.NewReader(must(os.ReadFile(piece)))))
	}
	equal(t, must(Recover(t.Context(), c.dir, clientsOf(c.hosts), Terms{})),
		Recovered{Identity: replica.Identity{Cluster: "SAMPLE", Epoch: 2}, Time: sampleTime(), Files: 3, Bytes: 18})
	c.open()
	c.wantSample("bcccceeeeeeegmnt")
}

func TestANewerFileIsRefusedUnchanged(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	file := filepath.Join(dir, fileName)
	bolt := must(bbolt.Open(file, 0o600, nil))
	check(t, bolt.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("2")) }))
	check(t, bolt.Close())
	before := must(os.ReadFile(file))
	_, err := Open(dir, Config{})
	wantError(t, err, table.ErrNewer, `has format "2"`)
	equal(t, Sound(dir, nil), true)
	equal(t, bytes.Equal(must(os.ReadFile(file)), before), true)
}
