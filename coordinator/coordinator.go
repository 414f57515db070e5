// Package coordinator takes a job from submission to retirement.
//
// It plans the input, carries out what package schedule decides by calls to an
// agent, and has package commit publish the winners' files. It reads no record
// of the data and starts no program.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"gomr/conf"
	"gomr/coordinator/commit"
	"gomr/coordinator/record"
	"gomr/dfs"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
	"gomr/streaming/input"
)

// Coordinator runs jobs on one agent.
type Coordinator struct {
	Agent *rpc.Client
	// Files holds the jobs' inputs and outputs.
	Files dfs.FileSystem
	// Home is the folder of job records.
	Home string
}

// Run runs a job. However it ends, no attempt is running and the staging is
// gone when it returns.
//
// An error that matches [input.ErrBadPath] or is a [*commit.PathError] is about
// the job's paths. A [*StartError] or a [*TaskError] is about its programs. If
// ctx ends before the output is published, the error is ctx's.
func (c *Coordinator) Run(ctx context.Context, job *conf.Step, observer Observer) (*Report, error) {
	submitted := time.Now()
	r := &run{Coordinator: c, job: job, observer: observer}
	r.report.ID = record.NewID(submitted)

	err := r.plan(ctx)
	if err == nil {
		err = r.execute(ctx)
	}
	switch {
	case err == nil:
		r.report.Total = time.Since(submitted)
		return &r.report, nil
	case ctx.Err() != nil && !errors.Is(err, commit.ErrNotDurable):
		return nil, ctx.Err()
	default:
		return nil, err
	}
}

// run is one job on its way.
type run struct {
	*Coordinator
	job      *conf.Step
	observer Observer

	maps    []mapTask
	staging *commit.Staging
	record  *record.Record // nil if none can be kept
	report  Report

	logWarning sync.Once
}

// plan makes every check that needs nothing to be created.
func (r *run) plan(ctx context.Context) (err error) {
	if r.staging, err = commit.Plan(ctx, r.Files, r.job.Output, r.report.ID); err != nil {
		return err
	}
	if r.report.Input, err = input.Plan(ctx, r.Files, r.job); err != nil {
		return err
	}
	r.maps = groupSmallSplits(r.report.Input.Splits, r.job.Input.Format)
	r.report.MapTasks, r.report.Staging = len(r.maps), r.staging.Dir()
	r.report.Agent, err = rpc.Call[proto.Resources](ctx, r.Agent, proto.CallHello, proto.Hello{Version: proto.Version})
	return err
}

// execute does the planned job. Its deferred steps undo what it starts, in the
// order that makes each safe: the attempts end, the staging goes, the record closes.
func (r *run) execute(ctx context.Context) (err error) {
	regardless := context.WithoutCancel(ctx)

	var sweep sync.WaitGroup
	defer sweep.Wait()
	r.startRecord()
	defer func() { r.finishRecord(ctx, err) }()
	sweep.Go(func() { record.Sweep(regardless, r.Files, r.Home, time.Now()) })

	if err := r.staging.Create(ctx); err != nil {
		return err
	}
	defer func() { r.warnIf("the staging folder could not be removed", r.staging.Remove(regardless)) }()

	r.observer.Planned(r.report.Plan)
	r.checkScratch()

	defer func() {
		_, err := rpc.Call[proto.Done](regardless, r.Agent, proto.CallCloseJob, proto.CloseJob{JobID: r.report.ID})
		r.warnIf("the job's scratch could not be removed", err)
	}()
	if err := r.open(ctx); err != nil {
		return err
	}
	winners, err := r.runTasks(ctx)
	if err != nil {
		return err
	}
	return r.publish(ctx, winners)
}

func (r *run) open(ctx context.Context) error {
	job := streaming.Step{Job: *r.job, ID: r.report.ID, Splits: len(r.report.Input.Splits)}
	opened, err := rpc.Call[proto.Opened](ctx, r.Agent, proto.CallOpenJob, job)
	if err == nil && opened.Failure != nil {
		return &StartError{Failure: opened.Failure, Host: r.report.Agent.Host}
	}
	return err
}

func (r *run) publish(ctx context.Context, winners []streaming.OutputFile) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	began := time.Now()
	// Once begun it is seen through: it is short, and the work is all done.
	if err := r.staging.Publish(context.WithoutCancel(ctx), winners); err != nil {
		return fmt.Errorf("publishing the output: %w", err)
	}
	r.report.OutputFiles, r.report.Commit = len(winners), time.Since(began)
	return nil
}

// checkScratch only warns, since maps may well write less than they read.
func (r *run) checkScratch() {
	agent, size := r.report.Agent, r.report.Input.Bytes
	if r.job.Reducers > 0 && agent.ScratchFree >= 0 && size > agent.ScratchFree {
		r.observer.Warning(fmt.Sprintf(
			"the input is %s, but the scratch folder %s has only %s free for the maps' output; --scratch DIR names another",
			humanize.IBytes(uint64(size)), agent.Scratch, humanize.IBytes(uint64(agent.ScratchFree))))
	}
}

func (r *run) startRecord() {
	started, err := record.Start(r.Home, r.report.ID, r.job.Output.Path, r.staging.Dir())
	r.warnIf("the job runs without a record or logs (GOMR_HOME names their folder)", err)
	if err == nil {
		r.record, r.report.Logs = started, started.Dir()
	}
}

func (r *run) finishRecord(ctx context.Context, outcome error) {
	if r.record == nil {
		return
	}
	state := record.Failed
	if outcome == nil {
		state = record.Succeeded
	} else if ctx.Err() != nil {
		state = record.Interrupted
	}
	r.warnIf("the job's end could not be recorded", r.record.Finish(state, time.Now()))
}

// warnIf reports an error that leaves the job's result as it is.
func (r *run) warnIf(consequence string, err error) {
	if err != nil {
		r.observer.Warning(consequence + ": " + err.Error())
	}
}
