package kept

import (
	"fmt"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gomr/conf"
	"gomr/dfs/chunk"
	"gomr/streaming"
	"gomr/streaming/input"
)

// expand expands a.log, and returns the tasks that map its two pieces.
func (r *run) expand() (tasks []Task) {
	r.Helper()
	expansion := r.task(0, streaming.Expand, 0, r.project.path("a.log"))
	expansion.Attempt.Splits[0].ExpandBy = 1
	for i, piece := range r.do("expand", expansion).Result.Pieces {
		task := r.task(0, streaming.Map, i)
		task.Attempt.Splits = []input.Split{{Pieces: []input.Piece{piece}}}
		tasks = append(tasks, task)
	}
	return tasks
}

func (p *project) expandAndFail(want map[string]string) *run {
	p.Helper()
	r := p.open(true)
	for i, task := range r.expand() {
		r.do(fmt.Sprint(i), task)
	}
	r.fail()
	if !maps.Equal(r.why, want) {
		p.Errorf("these ran: %q; want %q", r.why, want)
	}
	return r
}

func TestAnExpansionAndItsMapsAreReusedApart(t *testing.T) {
	all := func(why string) map[string]string { return map[string]string{"expand": why, "0": why, "1": why} }
	p := newProject(t)
	first := p.expandAndFail(all(notFinished))
	p.expandAndFail(nil)

	p.count().Sources[0].Map, p.count().Reducers = command("scripts/page.py -v"), 3
	p.expandAndFail(map[string]string{"0": "the map command changed", "1": "the map command changed"})

	must(t, first.chunks.Remove(ChunksOf(first.done["expand"].Result)[1]))
	p.expandAndFail(map[string]string{"expand": outputLost})

	rewrite(t, p.path("a.log"))
	p.expandAndFail(all("a.log changed"))

	p.count().Sources[0].Input.Format = conf.CSVInput
	want := all("the step's settings changed")
	want["expand"] = "the kind of records changed"
	p.expandAndFail(want)
}

func TestAPieceIsKnownByItsFileAsItWasExpanded(t *testing.T) {
	p := newProject(t)
	r := p.open(false)
	tasks := r.expand()
	rewrite(t, p.path("a.log"))
	r.do("0", tasks[0])
	r.fail()
	p.expandAndFail(map[string]string{"expand": "a.log changed", "0": "a.log changed", "1": notFinished})
}

func TestAFailedMapReadsOnlyCopiesThatAreKept(t *testing.T) {
	for _, fetched := range []bool{false, true} {
		p, c := onHosts(t)
		r := p.open(false)
		task := r.expand()[1]
		task.Host = "two"
		want := task.Attempt.Splits[0].Pieces[0]
		if id, _ := chunk.IDOf(want.Copy); fetched {
			must(t, r.Chunks().CopyFrom(t.Context(), chunk.Mount(nil, c.chunks), id))
		} else {
			want.Copy = ""
		}
		must(t, r.Fail(task, &streaming.Failure{Replayable: true}))
		r.fail()
		failed, err := OpenFailed(p.scratch, r.id)
		must(t, err)
		if diff := cmp.Diff(want, failed.Attempt.Splits[0].Pieces[0]); diff != "" || failed.Host != "two" {
			t.Errorf("it failed on %q; %s", failed.Host, diff)
		}
		must(t, failed.Close())
	}
}
