// Package coordinator takes a job from submission to retirement.
//
// It plans each step's input, carries out what package schedule decides by calls
// to an agent, and has package commit publish the winners' files. It parses no
// record of the data and starts no program.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"gomr/conf"
	"gomr/coordinator/commit"
	"gomr/coordinator/kept"
	"gomr/coordinator/record"
	"gomr/dfs"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
)

// Coordinator runs jobs on one agent.
type Coordinator struct {
	Agent *rpc.Client
	// Files holds the jobs' inputs and outputs.
	Files dfs.FileSystem
	// Home is the folder of job records, and Scratch the one under which jobs keep their work.
	Home, Scratch string
	// Stdin and Stdout serve the jobs that name them.
	Stdin  io.Reader
	Stdout io.Writer
}

// Options say what becomes of a job's work.
type Options struct {
	// Keep leaves the finished tasks and the failed attempt of a job that does not succeed.
	Keep bool
	// Resume, with Keep, reuses what the latest such run of the same job has left.
	Resume bool
}

// Run runs a job. However it ends, no attempt is running and the stagings are
// gone when it returns.
//
// Its errors are of type [*Error]. One that matches input.ErrBadPath or a
// [*commit.PathError] is about the job's paths. A [*StartError], a [*TaskError]
// or a [*BadRecordsError] is about its programs. If ctx ends before the outputs
// are published, the error matches ctx's.
func (c *Coordinator) Run(ctx context.Context, job *conf.Job, options Options, observer Observer) (*Report, error) {
	submitted := time.Now()
	r := &run{Coordinator: c, job: job, options: options, observer: observer, id: record.NewID(submitted), files: c.Files}
	err := r.plan(ctx)
	if err == nil {
		err = r.execute(ctx)
	}
	if err != nil {
		return nil, r.explain(ctx, err)
	}
	plan := r.describe()
	report := &Report{ID: plan.ID, Number: plan.Number, Logs: plan.Logs, Resumed: plan.Resumed, Agent: plan.Agent, Commit: r.commitTime}
	for _, s := range r.named {
		s.sumUp()
		report.Steps = append(report.Steps, s.report)
	}
	report.Total = time.Since(submitted)
	return report, nil
}

// Check makes the checks that come before a job's first task, and returns its
// plan. It changes nothing and reads no stdin. Its errors are as those of Run.
func (c *Coordinator) Check(ctx context.Context, job *conf.Job) (*Plan, error) {
	r := &run{Coordinator: c, job: job, id: record.NewID(time.Now()), files: c.Files}
	err := r.plan(ctx)
	if err == nil {
		err = r.open(ctx)
		if closeErr := r.close(context.WithoutCancel(ctx)); err == nil {
			err = closeErr
		}
	}
	if err != nil {
		return nil, r.explain(ctx, err)
	}
	plan := r.describe()
	return &plan, nil
}

// run is one job on its way.
type run struct {
	*Coordinator
	job      *conf.Job
	options  Options
	observer Observer

	id    string
	agent proto.Resources
	// named are the job's own steps, and steps are those with the expansions among them.
	named, steps []*step
	// stagings are the outputs', or else just lastResort.
	stagings   []*commit.Staging
	lastResort *commit.Staging
	commitTime time.Duration

	store
	// files includes the chunks of the store.
	files dfs.FileSystem

	record                    *record.Record // nil if none can be kept
	logWarning, recordWarning sync.Once
}

// execute does the planned job. Its deferred steps undo what it starts, in the order
// that makes each safe: the attempts end, their work is kept, the stagings go, the record closes.
func (r *run) execute(ctx context.Context) (err error) {
	regardless := context.WithoutCancel(ctx)

	var sweeps sync.WaitGroup
	defer sweeps.Wait()
	r.startRecord()
	defer func() { r.finishRecord(ctx, err) }()
	sweeps.Go(func() { record.Sweep(regardless, r.Files, r.Home, time.Now()) })

	defer r.removePrivate()
	defer r.removeStagings(regardless)
	if err := r.createStagings(ctx); err != nil {
		return err
	}
	defer func() { r.closeStore(err == nil) }()
	if err := r.openStore(); err != nil {
		return err
	}
	if r.options.Keep { // only now that the folder to be resumed is locked
		sweeps.Go(func() { kept.Sweep(r.Scratch, time.Now()) })
	}

	r.observer.Planned(r.describe())
	r.checkScratch()

	defer func() { r.warnIf("the job's scratch could not be removed", r.close(regardless)) }()
	if err := r.open(ctx); err != nil {
		return err
	}
	if err := r.runTasks(ctx); err != nil {
		return err
	}
	if err := r.publish(ctx); err != nil {
		return err
	}
	return r.print(ctx)
}

// open has the agent ship every step's files and check its programs.
func (r *run) open(ctx context.Context) error {
	request := proto.OpenJob{JobID: r.id, Steps: make([]streaming.Step, len(r.steps))}
	for number, s := range r.steps {
		request.Steps[number] = s.spec
	}
	if r.folder != nil {
		request.ChunkDir = r.folder.ChunkDir()
	}
	opened, err := rpc.Call[proto.Opened](ctx, r.Agent, proto.CallOpenJob, request)
	switch {
	case err != nil || opened.Failure == nil:
		return err
	case opened.Step == proto.NoStep:
		return &StartError{Failure: opened.Failure, Host: r.agent.Host}
	default:
		s := r.steps[opened.Step].shown
		return s.blame(&StartError{Failure: opened.Failure, Step: s.spec.Name, Host: r.agent.Host})
	}
}

func (r *run) close(ctx context.Context) error {
	_, err := rpc.Call[proto.Done](ctx, r.Agent, proto.CallCloseJob, proto.CloseJob{JobID: r.id})
	return err
}

// explain makes an [*Error] of what ended the job.
func (r *run) explain(ctx context.Context, cause error) error {
	e, blamed := errors.AsType[*Error](cause)
	if !blamed {
		e = &Error{Err: cause}
	}
	_, published := errors.AsType[*PrintError](cause)
	if ctx.Err() != nil && !published && !errors.Is(cause, commit.ErrNotDurable) && !errors.Is(cause, commit.ErrStranded) {
		e = &Error{Err: ctx.Err()}
	}
	e.Number, e.Kept, e.Debuggable = r.describe().Number, r.resumed() || r.hasWork.Load(), r.debuggable
	return e
}

// checkScratch only warns, since maps may well write less than they read.
func (r *run) checkScratch() {
	var size int64
	for _, s := range r.named {
		if s.spec.Reducers > 0 || s.spec.Output.Path == "" {
			size += s.report.Bytes
		}
	}
	if r.agent.ScratchFree >= 0 && size > r.agent.ScratchFree {
		r.observer.Warning(fmt.Sprintf(
			"the input is %s, but the scratch folder %s has only %s free for the maps' output; --scratch DIR names another",
			humanize.IBytes(uint64(size)), r.agent.Scratch, humanize.IBytes(uint64(r.agent.ScratchFree))))
	}
}

// warnIf reports an error that leaves the job's result as it is.
func (r *run) warnIf(consequence string, err error) {
	if err != nil {
		r.observer.Warning(consequence + ": " + err.Error())
	}
}
