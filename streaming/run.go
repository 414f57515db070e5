package streaming

import (
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"gomr/conf"
	"gomr/streaming/frame"
	"gomr/streaming/shuffle"
)

// task is the state of one running attempt.
type task struct {
	ctx      context.Context
	job      *Job
	attempt  Attempt
	host     Host
	observer Observer

	// index and dirs belong to the split or partition in hand.
	index int
	dirs  Dirs

	stderr stderrLog
	result Result
	parts  []*part
	// syncing makes parts durable while the next split runs.
	syncing errgroup.Group
}

const syncsAtOnce = 4

// Run runs an attempt, and returns a result or a failure once all of its
// programs have ended. It stops soon after ctx ends.
func Run(ctx context.Context, job *Job, attempt Attempt, host Host, observer Observer) (*Result, *Failure) {
	t := &task{ctx: ctx, job: job, attempt: attempt, host: host, observer: observer, index: attempt.Index}
	t.stderr.observer = observer
	t.result.Counters = Counters{}
	t.syncing.SetLimit(syncsAtOnce)

	run := t.runMap
	if attempt.Phase == Reduce {
		run = t.runReduce
	}
	err := run()
	if syncErr := t.syncing.Wait(); err == nil {
		err = syncErr
	}
	t.stderr.end()
	if err != nil {
		// Its files may be what filled the disk. The coordinator removes any that stay.
		_ = host.Files.RemoveAll(context.WithoutCancel(ctx), attempt.OutputDir)
		return nil, t.explain(err)
	}
	for _, p := range t.parts {
		t.count(OutputGroup, BytesWritten, p.size)
		if p.file.Name != "" {
			t.result.Files = append(t.result.Files, p.file)
		}
	}
	return &t.result, nil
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
	if size := t.job.Shuffle.BufferSize; size > 0 {
		limits.Memory = min(limits.Memory, size)
	}
	if fanIn := t.job.Shuffle.FanIn; fanIn > 0 {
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
