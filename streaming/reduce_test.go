package streaming

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gomr/conf"
	"gomr/dfs/chunk"
	"gomr/dfs/local"
	"gomr/streaming/input"
	"gomr/streaming/shuffle"
)

// bench runs the attempts of one step, on hosts of their own.
type bench struct {
	*testing.T
	step  *Step
	split input.Split
}

type oneFolder string

func (f oneFolder) Fresh() (Dirs, error) { return Dirs{Work: string(f), Temp: string(f)}, nil }
func (oneFolder) SideUsed() bool         { return false }

type noGroups struct{}

func (noGroups) Add(int) func() { return func() {} }

func newBench(t *testing.T, lines int, args ...string) bench {
	t.Helper()
	dir := t.TempDir()
	command, err := conf.ParseStreaming(append(args, "-input", "in", "-output", "out"), dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	var text bytes.Buffer
	for i := range lines {
		fmt.Fprintf(&text, "%06d\t%d\n", i*7919%lines, i)
	}
	path := filepath.Join(dir, "in")
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	piece := input.Piece{Path: path, Length: info.Size(), Size: info.Size(), ModTime: info.ModTime()}
	return bench{t, &Step{Step: command.Job.Steps[0], JobID: "local1_0001", Splits: 2}, input.Split{Pieces: []input.Piece{piece}}}
}

// host also returns the folder of its chunks.
func (b bench) host() (Host, string) {
	dir := b.TempDir()
	store, err := chunk.OpenStore(dir, 1<<30)
	if err != nil {
		b.Fatal(err)
	}
	return Host{
		Files: chunk.Mount(local.FileSystem{}, store), Chunks: store, Folder: oneFolder(b.TempDir()),
		Environ: os.Environ(), Memory: MinMemory, OpenFiles: 100, Groups: noGroups{},
	}, dir
}

func (b bench) run(host Host, attempt Attempt) (*Result, *Failure) {
	attempt.OutputDir = b.TempDir()
	return Run(b.Context(), b.step, attempt, host, unobserved{})
}

func (b bench) succeed(host Host, attempt Attempt) *Result {
	b.Helper()
	result, failure := b.run(host, attempt)
	if failure != nil {
		b.Fatal(failure)
	}
	return result
}

func (b bench) mapOn(host Host) *Result {
	b.Helper()
	return b.succeed(host, Attempt{Splits: []input.Split{b.split}})
}

// spread runs a map here and one on a peer, and returns what a reducer here needs.
func (b bench) spread(fetches *int) (here Host, dirs [2]string) {
	b.Helper()
	var peer Host
	here, dirs[0] = b.host()
	peer, dirs[1] = b.host()
	here.Shuffled.MapOutputs, here.Holders = []chunk.ID{b.mapOn(here).Chunk, b.mapOn(peer).Chunk}, []chunk.Holder{"", "peer"}
	here.Fetch = func(ctx context.Context, _ chunk.Holder, request shuffle.Request) (io.ReadCloser, error) {
		var sent bytes.Buffer
		*fetches++
		return io.NopCloser(&sent), shuffle.Send(ctx, peer.Chunks, request, &sent)
	}
	return here, dirs
}

func TestAFailedReducersLineIsFoundWithNoSecondFetch(t *testing.T) {
	b, fetches := newBench(t, 50_000, "-mapper", "cat", "-reducer", "sh -c 'cat >/dev/null; exit 1'"), 0
	host, dirs := b.spread(&fetches)
	_, failure := b.run(host, Attempt{Phase: Reduce})
	if failure == nil || !strings.Contains(failure.Input, "line 100,000: 049999\t") || fetches != 1 {
		t.Errorf("got %#v after %d fetches", failure, fetches)
	}
	if left, _ := os.ReadDir(dirs[0]); len(left) != 1 {
		t.Errorf("the store holds %v", left)
	}
}

func TestADamagedChunkIsNotTheReducersFault(t *testing.T) {
	b := newBench(t, 100_000, "-mapper", "cat", "-reducer", "sh -c 'cat >/dev/null; exit 1'")
	for i := range 2 {
		host, dirs := b.spread(new(int))
		path := filepath.Join(dirs[i], string(host.Shuffled.MapOutputs[i]))
		stored, _ := os.ReadFile(path)
		stored[len(stored)-100_000] ^= 1
		if err := os.WriteFile(path, stored, 0o600); err != nil {
			t.Fatal(err)
		}
		_, failure := b.run(host, Attempt{Phase: Reduce})
		want := []chunk.Copy{{Chunk: host.Shuffled.MapOutputs[i], Holder: host.Holders[i]}}
		if failure == nil || !slices.Equal(failure.Unread, want) || failure.Replayable || failure.Permanent || failure.HostFault {
			t.Errorf("got %#v", failure)
		}
	}
}

func TestAnExtractFeedsTheSameBytes(t *testing.T) {
	b := newBench(t, 1000, "-mapper", "cat", "-reducer", "cat", "-numReduceTasks", "3")
	host, _ := b.spread(new(int))
	reduce := func() string {
		part, _ := os.ReadFile(b.succeed(host, Attempt{Phase: Reduce, Index: 1}).Parts[0].Path)
		return string(part)
	}
	want := reduce()
	id, failure := Extract(t.Context(), b.step, 1, host)
	if failure != nil {
		t.Fatal(failure)
	}
	host.Shuffled.MapOutputs, host.Holders = []chunk.ID{id}, nil
	if got := reduce(); got != want || want == "" {
		t.Errorf("got %d bytes, want %d", len(got), len(want))
	}
}

func TestDigestCoversWhatReducersGet(t *testing.T) {
	digest := func(memory int64, args ...string) uint64 {
		b := newBench(t, 60_000, append(args, "-reducer", "cat")...)
		host, _ := b.host()
		b.step.Shuffle.BufferSize = memory
		return b.mapOn(host).Digest
	}
	want := digest(0, "-mapper", "cat")
	if digest(1<<20, "-mapper", "dd bs=1000") != want {
		t.Error("spills or batches changed the digest")
	}
	if digest(0, "-mapper", "sed $s/9$/8/") == want {
		t.Error("another last record left the digest as it was")
	}
	combined := digest(0, "-mapper", "cat", "-combiner", "cat")
	if digest(1<<20, "-mapper", "cat", "-combiner", "cat") != combined || digest(0, "-mapper", "cat", "-combiner", "sed 1d") == combined {
		t.Error("the digest does not follow the combiner's records")
	}
}

func TestOnlyFailuresUseUpASplitsTries(t *testing.T) {
	b := newBench(t, 1, "-mapper", `sh -c 'echo ${mapred_task_id##*_} >>tries; exit 1'`, "-reducer", "cat")
	for _, test := range []struct {
		try, failures int
		want          string
	}{{2, 0, "2"}, {1, 1, "1 2 3"}, {2, 1, "5 6 7"}, {3, 2, "9 10"}} {
		host, _ := b.host()
		_, failure := b.run(host, Attempt{Try: test.try, Failures: test.failures, Splits: []input.Split{b.split, b.split}})
		tries, _ := os.ReadFile(filepath.Join(string(host.Folder.(oneFolder)), "tries"))
		if got := strings.Join(strings.Fields(string(tries)), " "); got != test.want || failure.Permanent != (test.failures > 0) {
			t.Errorf("try %d after %d failures ran %q and gave %#v", test.try, test.failures, got, failure)
		}
	}
}
