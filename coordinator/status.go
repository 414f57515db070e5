package coordinator

import (
	"context"
	"errors"
	"time"

	"gomr/coordinator/record"
	"gomr/streaming"
)

func (r *run) stagingDirs() (dirs []string) {
	for _, staging := range r.stagings {
		dirs = append(dirs, staging.Dir())
	}
	return dirs
}

func (r *run) startRecord() {
	started, err := record.Start(r.Home, r.id, r.job, r.stagingDirs())
	r.warnIf("the job runs without a record or logs (GOMR_HOME names their folder)", err)
	if err == nil {
		r.record = started
	}
}

// updateRecord gives the record the job's status, with the error that ended it, if any.
func (r *run) updateRecord(failure error) {
	if r.record == nil {
		return
	}
	var status record.Status
	if r.options.Keep {
		status.Scratch = r.Scratch
	}
	if failure != nil {
		status.Failure, status.NoReplay = failure.Error(), r.whyNoReplay(failure)
	}
	for _, s := range r.steps {
		maps, reduces := s.progress.Phases[streaming.Map], s.progress.Phases[streaming.Reduce]
		status.Steps = append(status.Steps, record.StepStatus{
			Name: s.spec.Name, Maps: maps.Total, MapsDone: maps.Done, Reduces: reduces.Total, ReducesDone: reduces.Done,
			Reused: maps.Reused + reduces.Reused, Counters: s.tally.counters(),
		})
	}
	if err := r.record.Update(status); err != nil {
		r.recordWarning.Do(func() { r.warnIf("the job's progress could not be recorded", err) })
	}
}

// whyNoReplay says why gomr debug cannot replay the failure that ended the job, or returns "".
func (r *run) whyNoReplay(failure error) string {
	task, inTask := errors.AsType[*TaskError](failure)
	switch {
	case r.debuggable:
		return ""
	case !r.options.Keep:
		return "only gomr run keeps the task that failed"
	case !inTask:
		return "no single task's failure ended it"
	case !task.Replayable:
		return "its task did not fail on a record that can be singled out"
	default:
		return "the task that failed could not be kept"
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
		state, outcome = record.Interrupted, nil
	}
	r.updateRecord(outcome)
	r.warnIf("the job's end could not be recorded", r.record.Finish(state, time.Now()))
}
