package kept

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gomr/conf"
	"gomr/dfs/chunk"
	"gomr/dfs/local"
	"gomr/streaming"
	"gomr/streaming/footprint"
	"gomr/streaming/input"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// project is a job with its files, and stands in for the coordinator and the agent.
// Its step count has two maps and a reducer, whose part the one map of step top reads.
type project struct {
	*testing.T
	dir, scratch string
	job          *conf.Job
	runs         int
	// during is called while a task runs, by the task's name.
	during map[string]func()
	// cluster, unless nil, is where tasks run.
	cluster *cluster
}

func command(text string) conf.Stage {
	return conf.Stage{Kind: conf.Command, Argv: []string{"/bin/sh", "-c", text}, Script: &conf.Script{Text: text}, Attempts: 4}
}

func newProject(t *testing.T) *project {
	p := &project{T: t, dir: t.TempDir(), scratch: t.TempDir()}
	for name, text := range map[string]string{
		"a.log": "one\n", "b.log": "two\n",
		"scripts/page.py": "# feeds total.py\nimport helper\n", "scripts/helper.py": "x = 1\n", "scripts/total.py": "print(1)\n", "scripts/top.sh": "head\n",
	} {
		p.write(name, text)
	}
	files := func() []conf.File { return []conf.File{{Path: p.path("scripts"), Name: "scripts"}} }
	p.job = &conf.Job{Identity: "the job", Steps: []conf.Step{{
		Name: "count", Dir: p.dir, Dialect: conf.Native, Files: files(), Env: []string{"day=1"},
		Sources: []conf.Source{{Map: command("scripts/page.py")}}, Reduce: command("./scripts/total.py"), Reducers: 1,
		Output: conf.Output{Path: p.path("counts")},
	}, {
		Name: "top", Dir: p.dir, Dialect: conf.Native, Files: files(),
		Sources: []conf.Source{{Input: conf.Input{Step: "count"}, Map: command("sh scripts/top.sh")}},
	}}}
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name, text string) { putFile(p.T, p.path(name), text) }

func (p *project) count() *conf.Step { return &p.job.Steps[0] }

func putFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700))
}

// rewrite changes a file's bytes, and neither its size nor its modification time.
func rewrite(t *testing.T, path string) {
	t.Helper()
	before := footprint.StateOf(path)
	data, err := os.ReadFile(path)
	must(t, err)
	data[0]++
	for footprint.StateOf(path) == before { // until the file system's clock has ticked
		must(t, os.WriteFile(path, data, 0), os.Chtimes(path, time.Time{}, time.Unix(0, before.Modified)))
	}
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, want %q: %v", path, got, want, err)
	}
}

// run is one run of a project.
type run struct {
	*project
	*Folder
	id, staging string
	// why holds the reason for which each task ran, and done what each gave.
	why  map[string]string
	done map[string]*Done
}

func (p *project) open(resume bool) *run {
	p.Helper()
	p.runs++
	r := &run{project: p, id: fmt.Sprint("job", p.runs), staging: p.TempDir(), why: map[string]string{}, done: map[string]*Done{}}
	var err error
	r.Folder, err = Open(local.FileSystem{}, p.scratch, r.id, p.job, resume)
	must(p, err)
	if p.cluster != nil {
		p.cluster.join(r)
	}
	return r
}

// failOnce does every task, and ends as a run that failed after that.
func (p *project) failOnce(resume bool) *run {
	p.Helper()
	r := p.open(resume)
	r.doAll()
	r.fail()
	return r
}

func (r *run) fail() {
	r.Helper()
	must(r.T, r.Close(false), os.RemoveAll(r.staging))
}

// kill leaves the folder as kill -9 does.
func (r *run) kill() {
	r.Helper()
	must(r.T, r.ledger.close(), r.Folder.dir.Release(), os.RemoveAll(r.staging))
}

func (r *run) task(step int, phase streaming.Phase, index int, paths ...string) Task {
	r.Helper()
	task := Task{
		Step:    &streaming.Step{Step: r.job.Steps[step], JobID: r.id, Splits: 2},
		Attempt: streaming.Attempt{Phase: phase, Index: index, OutputDir: filepath.Join(r.staging, fmt.Sprint(step, phase, index))},
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		must(r.T, err)
		piece := input.Piece{Path: path, Length: info.Size(), Size: info.Size(), ModTime: info.ModTime()}
		task.Attempt.Splits = append(task.Attempt.Splits, input.Split{Pieces: []input.Piece{piece}})
	}
	return task
}

func (r *run) doAll() {
	r.Helper()
	r.doCount()
	r.do("top", r.topTask())
}

func (r *run) doCount() {
	r.Helper()
	reduce := r.task(0, streaming.Reduce, 0)
	for i, name := range []string{"a", "b"} {
		done := r.do(name, r.task(0, streaming.Map, i, r.project.path(name+".log")))
		reduce.Shuffled.MapOutputs = append(reduce.Shuffled.MapOutputs, done.Result.Chunk)
	}
	r.do("reduce", reduce)
}

func (r *run) topTask() Task {
	task := r.task(1, streaming.Map, 0, r.done["reduce"].Result.Parts[0].Path)
	task.Producers = []string{r.done["reduce"].Stamp}
	return task
}

func (r *run) do(name string, task Task) *Done {
	r.Helper()
	done, whyNot := r.Reuse(r.Context(), task, r.hostsOfRun())
	if done == nil {
		r.why[name] = whyNot
		task.Attempt.Try, task.Attempt.OutputDir = 1, task.Attempt.OutputDir+"-again"
		if during := r.during[name]; during != nil {
			during()
		}
		if r.cluster != nil {
			task.Host = r.cluster.hostOf(name)
			task.Programs, _ = r.cluster.Programs(task.Host, task.Step.Name)
		}
		var err error
		done, err = r.Keep(r.Context(), task, r.work(task))
		must(r.T, err)
	}
	r.done[name] = done
	return done
}

// work makes a result whose bytes are the run's id.
func (r *run) work(task Task) *streaming.Result {
	r.Helper()
	result := &streaming.Result{Counters: streaming.Counters{"own": {"index": int64(task.Attempt.Index)}}}
	switch dir := task.Attempt.OutputDir; {
	case task.Attempt.Phase == streaming.Reduce:
		result.Parts = []streaming.OutputFile{{Path: dir + "/part-00000.gz", Name: "part-00000.gz", Size: int64(len(r.id)), Cuts: []int64{2}}}
		result.Files = []streaming.OutputFile{{Path: dir + "/side/0/note", Name: "note"}, {Path: dir + "/side/0/empty", Name: "empty"}}
		putFile(r.T, result.Parts[0].Path, r.id)
		putFile(r.T, result.Files[0].Path, "a note")
		must(r.T, os.Mkdir(result.Files[1].Path, 0o700))
	case task.Attempt.Phase == streaming.Expand:
		for start := range int64(2) {
			piece := task.Attempt.Splits[0].Pieces[0]
			piece.Start, piece.Length, piece.Expanded, piece.Copy = start, 1, true, r.newChunk().Path()
			result.Pieces = append(result.Pieces, piece)
		}
	case task.Step.Reducers > 0:
		result.Chunk = r.newChunk()
	default:
		result.Parts = []streaming.OutputFile{{Path: r.newChunk().Path(), Name: "part-00000"}}
	}
	return result
}

func (r *run) newChunk() chunk.ID {
	r.Helper()
	store := r.chunks
	if r.cluster != nil {
		store = r.cluster.chunks
	}
	w, err := store.Create()
	must(r.T, err)
	_, err = w.Write([]byte(r.id))
	must(r.T, err)
	id, err := w.Commit()
	must(r.T, err)
	return id
}
