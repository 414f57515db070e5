package streaming

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gomr/conf"
	"gomr/dfs/chunk"
	"gomr/dfs/export"
	"gomr/dfs/mount"
	"gomr/streaming/input"
)

func TestOnlyScratchIsTheHostsFault(t *testing.T) {
	step := &Step{Step: conf.Step{Dir: "/home/me", Sources: make([]conf.Source, 1), Output: conf.Output{Path: "/data/out"}}}
	attempt := Attempt{OutputDir: "/data/.gomr-1/map-0", Splits: []input.Split{{Pieces: []input.Piece{{Path: "/data/in"}}}}}
	onDisk := func(path string, errno syscall.Errno) error {
		return &fs.PathError{Op: "write", Path: path, Err: errno}
	}
	for _, test := range []struct {
		err       error
		hostFault bool
		hint      string
	}{
		{onDisk("/scratch/chunk", syscall.ENOSPC), true, "The scratch disk is full"},
		{onDisk("/scratch/chunk", syscall.EDQUOT), true, "The scratch disk is full"},
		{onDisk("/scratch/chunk", syscall.EROFS), true, "read-only"},
		{onDisk("/scratch/chunk", syscall.EIO), true, "failing"},
		{onDisk("/scratch/chunk", syscall.EFBIG), false, "ulimit -f"},
		{onDisk("/data/.gomr-1/map-0/part", syscall.ENOSPC), false, "/data/out is full"},
		{onDisk("/data/.gomr-1", syscall.ENOSPC), false, "/data/out is full"},
		{onDisk("/data/.gomr-1/map-0/part", syscall.EROFS), false, ""},
		{onDisk("/data/in", syscall.EIO), false, ""},
		{fmt.Errorf("%w%w", &export.Error{}, onDisk("/data/shipped", syscall.EIO)), false, ""},
	} {
		failure := newTask(t.Context(), step, attempt, Host{}, unobserved{}).explain(test.err)
		if hints := strings.Join(failure.Hints, ""); failure.HostFault != test.hostFault || !strings.Contains(hints, test.hint) || test.hint == "" && hints != "" {
			t.Errorf("%v: got %+v", test.err, *failure)
		}
	}
	if Explain(nil) != nil || !Explain(onDisk("/scratch/file", syscall.ENOSPC)).HostFault {
		t.Error("Explain differs from an attempt")
	}
}

func TestOnlyOtherTasksChunksAreUnread(t *testing.T) {
	step := &Step{Step: conf.Step{Sources: make([]conf.Source, 1)}}
	attempt := Attempt{Splits: []input.Split{{Pieces: []input.Piece{{Path: "chunk:part"}, {Path: "/in.gz", Copy: "chunk:piece"}}}}}
	host := Host{Shuffled: Shuffled{MapOutputs: []chunk.ID{"map"}}}
	for id, wanted := range map[chunk.ID]bool{"part": true, "piece": true, "map": true, "spill": false} {
		failure := newTask(t.Context(), step, attempt, host, unobserved{}).explain(fmt.Errorf("input: %w", chunk.Unread(id, fs.ErrNotExist)))
		if slices.Contains(failure.Unread, chunk.Copy{Chunk: id}) != wanted || failure.HostFault == wanted || failure.Permanent {
			t.Errorf("%s: got %+v", id, *failure)
		}
	}
}

func TestTheSubmitterHintsAtShipping(t *testing.T) {
	step, work := &Step{Step: conf.Step{Dir: t.TempDir()}}, t.TempDir()
	for _, path := range []string{filepath.Join(step.Dir, "helper.py"), filepath.Join(step.Dir, "m.py"), filepath.Join(work, "m.py")} {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	failure := &Failure{Missing: absentFrom(work, missingNames(work+"/m.py: No module named 'helper' in /etc/passwd\n"))}
	step.HintShipping(failure)
	step.HintShipping(failure)
	if len(failure.Hints) != 1 || !strings.HasPrefix(failure.Hints[0], "helper.py is here but was not shipped") {
		t.Errorf("got %q from %q", failure.Hints, failure.Missing)
	}
}

func TestAClustersErrorsAreNotTheHosts(t *testing.T) {
	step := &Step{Step: conf.Step{Sources: make([]conf.Source, 1), Output: conf.Output{Path: "gomr:///out"}}}
	for _, test := range []struct {
		cause     error
		permanent bool
		hint      string
	}{
		{errors.New("node2 is away"), false, ""},
		{chunk.Unread("replica", chunk.ErrCorrupt), false, ""},
		{syscall.EIO, false, ""},
		{syscall.ENOENT, true, ""},
		{syscall.ENOSPC, true, "The cluster is full. `gomr fs df` shows its space, and `gomr fs du` what takes it."},
	} {
		err := fmt.Errorf("wrapped: %w", &mount.Error{Op: "write", Path: "gomr:///a", Err: test.cause})
		want := &Failure{Cause: "wrapped: write gomr:///a: " + test.cause.Error(), Permanent: test.permanent}
		if got := Explain(err); !reflect.DeepEqual(got, want) {
			t.Errorf("outside an attempt: got %+v, want %+v", *got, *want)
		}
		if test.hint != "" {
			want.Hints = []string{test.hint}
		}
		if got := newTask(t.Context(), step, Attempt{}, Host{}, unobserved{}).explain(err); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", *got, *want)
		}
	}
}

func TestAReplayLineReadsAClustersFile(t *testing.T) {
	mapper := conf.Stage{Argv: []string{"cat"}, Stdin: conf.Framing{Protocol: conf.ValueLines}}
	step := &Step{Step: conf.Step{Cluster: "lab", Sources: []conf.Source{{Map: mapper}}}}
	split := input.Split{Pieces: []input.Piece{{Path: "gomr:///a b*"}}}
	task := newTask(t.Context(), step, Attempt{Splits: []input.Split{split}}, Host{Files: mount.New(nil, nil)}, unobserved{})
	got := task.oneLiner(split, input.Place{Path: "gomr:///a b*", Start: 2, End: 7})
	if want := `gomr fs cat 'gomr:///a b\*' --cluster lab | tail -c +3 | head -c 5 | cat`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if variables := task.variables(); !slices.Contains(variables, "map_input_file=gomr:///a b*") {
		t.Errorf("the variables are %q", variables)
	}
}
