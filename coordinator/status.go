package coordinator

import (
	"context"
	"time"

	"gomr/coordinator/record"
	"gomr/streaming"
)

func (r *run) startRecord() {
	var stagings []string
	for _, staging := range r.stagings {
		stagings = append(stagings, staging.Dir())
	}
	started, err := record.Start(r.Home, r.id, r.job, stagings)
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
		status.Failure = failure.Error()
	}
	for _, s := range r.named {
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
