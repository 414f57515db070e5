package streaming

import (
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"gomr/conf"
	"gomr/dfs/chunk"
	"gomr/streaming/frame"
	"gomr/streaming/shuffle"
)

// task is the state of one running attempt.
type task struct {
	ctx      context.Context
	step     *Step
	source   *conf.Source
	attempt  Attempt
	host     Host
	observer Observer

	// index, try and dirs belong to the split or partition in hand.
	index, try int
	dirs       Dirs

	// subsets holds, by index, the records to use where that is not all.
	subsets map[int]subset
	// trial is set if only success or failure is of interest.
	trial bool

	stderr stderrLog
	result Result
	parts  []*part
	// syncing makes parts durable while the next split runs.
	syncing errgroup.Group
}

const syncsAtOnce = 4

// Run runs an attempt, and returns a result or a failure once all of its
// programs have ended. It stops soon after ctx ends.
func Run(ctx context.Context, step *Step, attempt Attempt, host Host, observer Observer) (*Result, *Failure) {
	bad := map[int][]int64{}
	for {
		t := newTask(ctx, step, attempt, host, observer)
		for index, records := range bad {
			t.subsets[index] = allBut(records)
		}
		failure := t.run()
		if failure == nil {
			failure = t.explain(t.keepBadRecords(bad))
		}
		if failure == nil {
			return &t.result, nil
		}
		// Its files may be what filled the disk.
		if t.removeOutput(); !t.setAside(failure, bad) {
			return nil, failure
		}
	}
}

func newTask(ctx context.Context, step *Step, attempt Attempt, host Host, observer Observer) *task {
	t := &task{ctx: ctx, step: step, attempt: attempt, host: host, observer: observer, index: attempt.Index, try: attempt.Try}
	t.source, t.subsets = &step.Sources[attempt.Source], map[int]subset{}
	t.stderr.observer = observer
	t.result.Counters = Counters{}
	t.syncing.SetLimit(syncsAtOnce)
	return t
}

func (t *task) run() *Failure {
	run := t.runMap
	switch t.attempt.Phase {
	case Reduce:
		run = t.runReduce
	case Expand:
		run = t.runExpand
	}
	err := run()
	if syncErr := t.syncing.Wait(); err == nil {
		err = syncErr
	}
	t.stderr.end()
	for _, p := range t.parts {
		for _, file := range p.files {
			t.count(OutputGroup, BytesWritten, file.Size)
		}
		t.result.Parts = append(t.result.Parts, p.files...)
	}
	return t.explain(err)
}

// removeOutput removes what the task wrote. Whatever stays goes with the job's staging and scratch.
func (t *task) removeOutput() {
	_ = t.host.Files.RemoveAll(context.WithoutCancel(t.ctx), t.attempt.OutputDir)
	if t.result.Chunk != "" {
		_ = t.host.Chunks.Remove(t.result.Chunk)
	}
	for _, file := range t.result.Parts {
		if id, ok := chunk.IDOf(file.Path); ok {
			_ = t.host.Chunks.Remove(id)
		}
	}
}

func (t *task) count(group, name string, n int64) { t.result.Counters.Add(group, name, n) }

const maxWarnings = 20

func (t *task) warn(warning string) {
	if len(t.result.Warnings) < maxWarnings && !slices.Contains(t.result.Warnings, warning) {
		t.result.Warnings = append(t.result.Warnings, warning)
	}
}

// shuffleLimits are for one sort or merge. A task has two at most, and leaves
// the other half of its memory to codecs, pipes' buffers and long records.
func (t *task) shuffleLimits() shuffle.Limits {
	const otherFiles = 32
	limits := shuffle.Limits{Memory: t.host.Memory / 4, FanIn: t.host.OpenFiles - otherFiles}
	if size := t.step.Shuffle.BufferSize; size > 0 {
		limits.Memory = min(limits.Memory, size)
	}
	if fanIn := t.step.Shuffle.FanIn; fanIn > 0 {
		limits.FanIn = min(limits.FanIn, fanIn)
	}
	return limits
}

// freshFolder readies the task's folders if any of the stages runs a program.
func (t *task) freshFolder(stages ...*conf.Stage) (err error) {
	if slices.ContainsFunc(stages, func(s *conf.Stage) bool { return s.Kind == conf.Command }) {
		t.dirs, err = t.host.Folder.Fresh()
	}
	return err
}

// sink takes records.
type sink interface {
	WriteBatch(*frame.Batch) error
}

type discard struct{}

func (discard) WriteBatch(*frame.Batch) error { return nil }

// pour moves all records from source to a sink, and returns their number.
func (t *task) pour(source frame.Source, to sink) (int64, error) {
	var records int64
	for t.ctx.Err() == nil {
		batch, err := source.Next()
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return records, err
		}
		if err := to.WriteBatch(batch); err != nil {
			return records, err
		}
		records += int64(len(batch.Pairs))
	}
	return records, t.ctx.Err()
}
