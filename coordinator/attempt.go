package coordinator

import (
	"context"
	"errors"
	"fmt"
	"os"

	"gomr/coordinator/schedule"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
)

// attempt is a running attempt, as the coordinator sees it.
type attempt struct {
	step *step
	// number is its task's place among those of its phase.
	number int
	work   streaming.Attempt
	// name is unique in the job, and names the attempt's folder and log.
	name string
	// units is its number of splits or partitions, weight its part of the
	// phase's work, and share how much of that is done.
	units         int
	weight, share float64
}

// news is what an attempt's goroutine tells the job's. The last from an attempt
// has a Result, a Failure or an err.
type news struct {
	proto.Event
	from  *attempt
	log   string
	stamp string
	err   error // the agent's or the link's, not the program's
}

// title names the attempt's task as its user knows it.
func (a *attempt) title() string {
	prefix := stepPrefix(a.step.shown.spec.Name)
	switch {
	case a.step.isExpansion():
		return prefix + "the decompression of the input"
	case a.units > 1:
		return fmt.Sprintf("%s%s %d-%d", prefix, a.work.Phase, a.work.Index, a.work.Index+a.units-1)
	default:
		return fmt.Sprintf("%s%s %d", prefix, a.work.Phase, a.work.Index)
	}
}

func (a *attempt) id() schedule.Attempt {
	return schedule.Attempt{Task: schedule.Task{Step: a.step.id.Number, Phase: a.work.Phase, Number: a.number}, Try: a.work.Try}
}

// progress returns that of the phase in which the attempt is shown.
func (a *attempt) progress() *PhaseProgress {
	if a.step.isExpansion() {
		return &a.step.shown.progress.Expansion
	}
	return &a.step.progress.Phases[a.work.Phase]
}

func (a *attempt) advance(share float64) {
	phase := a.progress()
	phase.Share = min(max(phase.Share+(share-a.share)*a.weight, 0), 1)
	a.share = share
}

// follow runs an attempt on the agent and passes on its news, until it or ctx ends.
func (r *run) follow(ctx context.Context, a *attempt, inbox chan<- news) {
	last := news{from: a}
	log := attemptLog{run: r, name: a.name}
	err := rpc.Stream(ctx, r.Agent, proto.CallRun, proto.Run{StepID: a.step.id, Attempt: a.work}, func(event proto.Event) {
		if len(event.Stderr) > 0 {
			log.write(event.Stderr)
			r.observer.Stderr(a.title(), event.Stderr)
			event.Stderr = nil
		}
		if event.Result != nil || event.Failure != nil {
			last.Event = event
		} else if event.Progress > 0 || event.Status != "" {
			send(ctx, inbox, news{Event: event, from: a})
		}
	})
	last.log = log.close()
	if err == nil && last.Result == nil && last.Failure == nil {
		err = errors.New("the agent gave no result")
	}
	if err != nil {
		last.err = fmt.Errorf("%s was lost on %s: %w", a.title(), r.agent.Host, err)
	} else if last.Result != nil {
		last.Result, last.stamp = r.keep(a, last.Result)
	}
	send(ctx, inbox, last)
}

// attemptLog is an attempt's stderr in the job's record. Its file is made by
// the first write, and it ends at the first error.
type attemptLog struct {
	run  *run
	name string
	file *os.File
	err  error
}

func (l *attemptLog) write(lines []byte) {
	if l.run.record == nil || l.err != nil {
		return
	}
	if l.file == nil {
		if l.file, l.err = l.run.record.CreateLog(l.name); l.err != nil {
			return
		}
	}
	_, l.err = l.file.Write(lines)
}

// close returns the log's path, or "" if there is none.
func (l *attemptLog) close() (path string) {
	if l.file != nil {
		path, l.err = l.file.Name(), errors.Join(l.err, l.file.Close())
	}
	if l.err != nil {
		l.run.logWarning.Do(func() { l.run.warnIf("the tasks' logs are incomplete", l.err) })
	}
	return path
}
