package coordinator

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"gomr/coordinator/schedule"
	"gomr/dfs/chunk"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
)

// splitOverhead is what starting a mapper counts for in the job's progress, in
// bytes of input. Without it, empty files would count for nothing.
const splitOverhead = 64 << 10

// tasks is the state of a job's tasks. One goroutine owns it; each running
// attempt has another, which sends it news.
type tasks struct {
	*run
	scheduler *schedule.Scheduler
	inbox     chan news
	followers sync.WaitGroup

	mapOutputs []chunk.ID
	// files holds each winner's, the maps' and then the reducers'.
	files      [][]streaming.OutputFile
	tally      *tally
	progress   Progress
	phaseBegan time.Time
	// failure is the latest, and so the one that an Abort is about.
	failure *TaskError
}

// runTasks runs every task to success, and returns the winners' files in order
// of task. After an error, attempts may still be dying: CloseJob waits for them.
func (r *run) runTasks(ctx context.Context) ([]streaming.OutputFile, error) {
	t := newTasks(r)
	ctx, cancel := context.WithCancel(ctx)
	defer t.followers.Wait()
	defer cancel()

	agent := r.report.Agent
	actions := t.scheduler.Step(schedule.AgentJoined{Agent: schedule.AgentID(agent.Host), Slots: agent.Slots, Memory: agent.Memory})
	for {
		for len(actions) > 0 {
			next := actions[0]
			actions = actions[1:]
			switch next := next.(type) {
			case schedule.Start:
				t.start(ctx, next.Attempt)
			case schedule.Shuffle:
				if err := t.shuffle(ctx); err != nil {
					return nil, err
				}
				actions = append(actions, t.scheduler.Step(schedule.Shuffled{})...)
			case schedule.Commit:
				return t.finish(), nil
			case schedule.Abort:
				t.failure.Reason = next.Reason
				return nil, t.failure
			}
		}
		r.observer.Progress(t.progress)
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case n := <-t.inbox:
			if n.err != nil {
				return nil, n.err
			}
			actions = t.hear(ctx, n)
		}
	}
}

func newTasks(r *run) *tasks {
	sizes := make([]int64, len(r.maps))
	for number, task := range r.maps {
		sizes[number] = task.bytes
	}
	t := &tasks{
		run: r,
		scheduler: schedule.New(schedule.Job{
			MapSizes: sizes,
			Reducers: r.job.Reducers,
			Map:      schedule.Limits{Attempts: r.job.Map.Attempts, Memory: r.job.Map.Memory},
			Reduce:   schedule.Limits{Attempts: r.job.Reduce.Attempts, Memory: r.job.Reduce.Memory},
		}),
		inbox:      make(chan news),
		mapOutputs: make([]chunk.ID, len(r.maps)),
		files:      make([][]streaming.OutputFile, len(r.maps)+r.job.Reducers),
		tally:      newTally(),
		phaseBegan: time.Now(),
	}
	t.progress.Phases[streaming.Map].Total = len(r.report.Input.Splits)
	t.progress.Phases[streaming.Reduce].Total = r.job.Reducers
	r.report.Partitions = make([]int64, r.job.Reducers)
	return t
}

func (t *tasks) start(ctx context.Context, id schedule.Attempt) {
	a := &attempt{id: id, work: streaming.Attempt{Phase: id.Phase, Index: id.Number, Try: id.Try}, units: 1}
	if id.Phase == streaming.Map {
		task, all := t.maps[id.Number], t.report.Input
		a.work.Index, a.work.Splits, a.units = task.first, task.splits, len(task.splits)
		a.weight = float64(task.bytes+int64(a.units)*splitOverhead) / float64(all.Bytes+int64(len(all.Splits))*splitOverhead)
	} else {
		a.weight = 1 / float64(t.job.Reducers)
	}
	a.name = fmt.Sprintf("%s-%05d-%d", id.Phase, a.work.Index, id.Try)
	a.work.OutputDir = t.staging.AttemptDir(a.name)
	t.followers.Go(func() { t.follow(ctx, a, t.inbox) })
}

// hear takes in an attempt's news, and returns what is to be done about it.
func (t *tasks) hear(ctx context.Context, n news) []schedule.Action {
	if n.Status != "" {
		t.progress.Phases[n.from.id.Phase].Status = n.Status
	}
	switch {
	case n.Result != nil:
		t.advance(n.from, 1)
		t.accept(n.from, n.Result)
		return t.scheduler.Step(schedule.Succeeded{Attempt: n.from.id})
	case n.Failure != nil:
		t.advance(n.from, 0)
		return t.reject(ctx, n)
	default:
		t.advance(n.from, max(n.from.share, min(n.Progress, 1)))
		return nil
	}
}

func (t *tasks) advance(a *attempt, share float64) {
	phase := &t.progress.Phases[a.id.Phase]
	phase.Share = min(max(phase.Share+(share-a.share)*a.weight, 0), 1)
	a.share = share
}

func (t *tasks) accept(a *attempt, result *streaming.Result) {
	t.progress.Phases[a.id.Phase].Done += a.units
	t.tally.add(result)
	if number := a.id.Number; a.id.Phase == streaming.Map {
		t.mapOutputs[number], t.files[number] = result.Chunk, result.Files
	} else {
		t.files[len(t.maps)+number] = result.Files
		t.report.Partitions[number] = result.Counters[streaming.FrameworkGroup][streaming.ReduceInputRecords]
	}
}

func (t *tasks) reject(ctx context.Context, n news) []schedule.Action {
	a := n.from
	t.failure = &TaskError{Failure: n.Failure, Phase: a.id.Phase, Host: t.report.Agent.Host, Tries: a.id.Try + 1, Log: n.log}
	actions := t.scheduler.Step(schedule.Failed{Attempt: a.id, Cause: n.Failure.Cause, Permanent: n.Failure.Permanent})
	if len(actions) > 0 {
		if _, final := actions[0].(schedule.Abort); final {
			return actions
		}
	}
	t.report.Retries++
	t.observer.Retrying(t.failure)
	// The next try may need the space. What cannot go now goes with the staging.
	_ = t.Files.RemoveAll(ctx, a.work.OutputDir)
	return actions
}

func (t *tasks) shuffle(ctx context.Context) error {
	t.report.Map, t.phaseBegan = time.Since(t.phaseBegan), time.Now()
	_, err := rpc.Call[proto.Done](ctx, t.Agent, proto.CallShuffle, proto.Shuffle{JobID: t.report.ID, MapOutputs: t.mapOutputs})
	return err
}

func (t *tasks) finish() []streaming.OutputFile {
	if t.job.Reducers > 0 {
		t.report.Reduce = time.Since(t.phaseBegan)
	} else {
		t.report.Map = time.Since(t.phaseBegan)
	}
	t.observer.Progress(t.progress)
	t.tally.fill(&t.report)
	return slices.Concat(t.files...)
}
