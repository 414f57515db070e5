package kept

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"gomr/conf"
	"gomr/dfs"
	"gomr/dfs/dfstest"
	"gomr/dfs/mount"
	"gomr/streaming"
	"gomr/streaming/input"
)

// shelfJob has one map, from a cluster's file to files on that cluster.
type shelfJob struct {
	*testing.T
	dfstest.Folder
	scratch string
	job     *conf.Job
	in      input.Piece
	// hostsAway has no host hold any file.
	hostsAway bool
}

func newShelfJob(t *testing.T) *shelfJob {
	step := conf.Step{Dir: t.TempDir(), Sources: []conf.Source{{Map: command("cat")}}, Output: conf.Output{Path: "gomr:///out"}}
	return &shelfJob{
		T: t, Folder: dfstest.Folder(t.TempDir()), scratch: t.TempDir(), job: &conf.Job{Identity: "j", Steps: []conf.Step{step}},
		in: input.Piece{Path: "gomr:///in", Length: 3, Size: 3, ModTime: time.Unix(5, 0)},
	}
}

func (j *shelfJob) Hosts(_ context.Context, _ string, offset, length int64) ([]dfs.Span, error) {
	if j.hostsAway {
		return []dfs.Span{{Offset: offset, Length: length}}, nil
	}
	return []dfs.Span{{Offset: offset, Length: length, Hosts: []string{"a"}}}, nil
}

func (j *shelfJob) real(path string) string {
	return string(j.Folder) + strings.TrimPrefix(path, "gomr://")
}

func (j *shelfJob) open(resume bool) *Folder {
	f, err := Open(mount.New(nil, func(context.Context) (dfs.FileSystem, error) { return j, nil }), j.scratch, "id", j.job, resume)
	must(j, err)
	return f
}

func (j *shelfJob) task() Task {
	return Task{
		Step:    &streaming.Step{Step: j.job.Steps[0]},
		Attempt: streaming.Attempt{OutputDir: "gomr:///.gomr-1/map-0", Splits: []input.Split{{Pieces: []input.Piece{j.in}}}},
	}
}

// do reuses the task or runs it, and then removes the staging.
func (j *shelfJob) do(f *Folder) (done *Done, whyNot string) {
	task := j.task()
	if done, whyNot = f.Reuse(j.Context(), task, nil); done != nil {
		return done, ""
	}
	part, empty := task.Attempt.OutputDir+"/part-00000.gz", task.Attempt.OutputDir+"/side/0/empty"
	putFile(j.T, j.real(part), "one")
	must(j, os.MkdirAll(j.real(empty), 0o700))
	done, err := f.Keep(j.Context(), task, &streaming.Result{Parts: []streaming.OutputFile{{Path: part, Size: 3}}, Files: []streaming.OutputFile{{Path: empty}}})
	must(j, err, os.RemoveAll(j.real("gomr:///.gomr-1")))
	return done, whyNot
}

func (j *shelfJob) count(pattern string) int {
	found, err := filepath.Glob(j.real(shelves) + "/" + pattern)
	must(j, err)
	return len(found)
}

func TestFilesOnAClusterAreReusedWhileTheyAreThere(t *testing.T) {
	for name, test := range map[string]struct {
		change func(j *shelfJob, first *Done)
		whyNot string
	}{
		"nothing":      {func(*shelfJob, *Done) {}, ""},
		"input's time": {func(j *shelfJob, _ *Done) { j.in.ModTime = time.Unix(5, 1) }, "gomr:///in changed"},
		"a part":       {func(j *shelfJob, first *Done) { must(j, os.Remove(j.real(first.Result.Parts[0].Path))) }, outputLost},
		"the shelf":    {func(j *shelfJob, _ *Done) { must(j, os.RemoveAll(j.real(shelves))) }, outputLost},
		"its hosts":    {func(j *shelfJob, _ *Done) { j.hostsAway = true }, outputLost},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				j := newShelfJob(t)
				f := j.open(false)
				first, _ := j.do(f)
				must(t, f.Close(false))
				if want := "gomr:///.kept/" + f.Name() + "/" + first.Stamp + "/part-00000.gz"; first.Result.Parts[0].Path != want {
					t.Errorf("the part is at %s, want %s", first.Result.Parts[0].Path, want)
				}
				test.change(j, first)

				f = j.open(true)
				second, whyNot := j.do(f)
				if synctest.Wait(); whyNot != test.whyNot || cmp.Equal(first, second) != (whyNot == "") || j.count("*/*/part-*") != 1 {
					t.Errorf("got %q, %+v, and %d parts", whyNot, second.Result, j.count("*/*/part-*"))
				}
				wantFile(t, j.real(second.Result.Parts[0].Path), "one")
				must(t, f.Close(true))
			})
		})
	}
}

func TestAShelvedPartIsNotPublishedOnThisMachine(t *testing.T) {
	j := newShelfJob(t)
	f := j.open(false)
	j.do(f)
	task := j.task()
	task.Attempt.OutputDir = t.TempDir()
	if done, _ := f.Reuse(t.Context(), task, nil); done != nil {
		t.Errorf("got %+v", done.Result)
	}
	must(t, f.Discard())
}

func TestAShelfGoesWithItsFolder(t *testing.T) {
	for name, test := range map[string]struct {
		end  func(*shelfJob, *Folder) error
		left int
	}{
		"failed":          {func(j *shelfJob, f *Folder) error { j.do(f); return f.Close(false) }, 2},
		"failed at once":  {func(_ *shelfJob, f *Folder) error { return f.Close(false) }, 1},
		"keeping nothing": {func(j *shelfJob, f *Folder) error { j.do(f); return f.Discard() }, 1},
		"succeeded":       {func(j *shelfJob, f *Folder) error { j.do(f); return f.Close(true) }, 0},
	} {
		j := newShelfJob(t)
		earlier := j.open(false)
		j.do(earlier)
		must(t, earlier.Close(false), test.end(j, j.open(false)))
		if here, _ := filepath.Glob(j.scratch + "/gomr-kept-*"); len(here) != test.left || j.count("*") != test.left {
			t.Errorf("%s: %d folders and %d shelves are left, want %d", name, len(here), j.count("*"), test.left)
		}
	}
}

func TestAShelfInUseKeepsChanging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newShelfJob(t)
		f := j.open(false)
		time.Sleep(25 * time.Hour)
		if changes := j.count("*/*"); changes != 5 {
			t.Errorf("%d changes in a day", changes)
		}
		must(t, f.Discard())
	})
}
