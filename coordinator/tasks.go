package coordinator

import (
	"context"
	"slices"
	"sync"
	"time"

	"gomr/coordinator/kept"
	"gomr/coordinator/schedule"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
)

// recordPeriod is how often the job's record is offered its status.
const recordPeriod = 500 * time.Millisecond

// tasks is the state of a job's tasks. One goroutine owns it and waits for
// nothing but news. Each attempt and each preparation of a phase has another.
type tasks struct {
	*run
	scheduler *schedule.Scheduler
	inbox     chan news
	phases    chan phase
	workers   sync.WaitGroup
}

// phase is what the preparation of a phase tells the job's goroutine.
type phase struct {
	schedule.Prepared
	// reused has an entry for each task, if any may be Done.
	reused []*kept.Done
	err    error
}

// runTasks runs every task to success. After an error, attempts may still be
// dying: CloseJob waits for them.
func (r *run) runTasks(ctx context.Context) error {
	t := &tasks{run: r, scheduler: schedule.New(r.graph()), inbox: make(chan news), phases: make(chan phase)}
	ctx, cancel := context.WithCancel(ctx)
	defer t.workers.Wait()
	defer cancel()
	ticker := time.NewTicker(recordPeriod)
	defer ticker.Stop()

	actions := t.scheduler.Handle(schedule.AgentJoined{Agent: schedule.AgentID(r.agent.Host), Slots: r.agent.Slots, Memory: r.agent.Memory})
	for {
		ended := t.obey(ctx, actions)
		r.observer.Progress(r.progress())
		if ended {
			return nil
		}
		var err error
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case n := <-t.inbox:
			actions, err = t.hear(ctx, n)
		case p := <-t.phases:
			actions, err = t.begin(p)
		case <-ticker.C:
			actions = nil
			r.updateRecord(nil)
		}
		if err != nil {
			return err
		}
	}
}

// obey carries out actions, and reports whether all tasks are done.
func (t *tasks) obey(ctx context.Context, actions []schedule.Action) (ended bool) {
	ended = slices.Contains(actions, schedule.Action(schedule.Commit{}))
	for _, action := range actions {
		switch action := action.(type) {
		case schedule.Start:
			id := action.Attempt
			a := t.steps[id.Step].attempt(id.Phase, id.Number, id.Try)
			t.workers.Go(func() { t.follow(ctx, a, t.inbox) })
		case schedule.Prepare:
			s := t.steps[action.Step]
			if action.Phase == streaming.Reduce {
				s.report.Map = time.Since(s.phaseBegan)
			}
			s.phaseBegan = time.Now()
			t.workers.Go(func() { send(ctx, t.phases, t.prepare(ctx, s, action.Phase)) })
		case schedule.Finish:
			s := t.steps[action.Step]
			s.finish()
			if !ended {
				// What cannot go now goes with the job.
				t.workers.Go(func() { _, _ = rpc.Call[proto.Done](ctx, t.Agent, proto.CallCloseStep, proto.CloseStep{StepID: s.id}) })
			}
		}
	}
	return ended
}

func send[T any](ctx context.Context, to chan<- T, message T) {
	select {
	case to <- message:
	case <-ctx.Done():
	}
}

// prepare finds a phase's tasks, and which of them an earlier run has done.
func (r *run) prepare(ctx context.Context, s *step, which streaming.Phase) phase {
	p := phase{Prepared: schedule.Prepared{Step: s.id.Number, Phase: which}}
	if which == streaming.Map {
		p.Tasks, p.err = r.prepareMaps(ctx, s)
	} else {
		p.Tasks, p.err = r.prepareReduces(ctx, s)
	}
	if p.err == nil && r.options.Keep {
		p.reused, p.err = r.lookUp(ctx, s, which, len(p.Tasks))
	}
	return p
}

// begin takes in a phase that has been prepared.
func (t *tasks) begin(p phase) ([]schedule.Action, error) {
	s := t.steps[p.Step]
	if p.err != nil {
		return nil, s.blame(p.err)
	}
	s.winners[p.Phase] = make([]winner, len(p.Tasks))
	if shown := &s.shown.progress; s.isExpansion() {
		shown.State, shown.Expansion.Total = Expanding, s.spec.Splits
	} else {
		shown.State, shown.Phases[streaming.Map].Total, shown.Phases[streaming.Reduce].Total = Running, s.spec.Splits, s.spec.Reducers
	}
	for number, done := range p.reused {
		if done == nil {
			continue
		}
		a := s.attempt(p.Phase, number, 0)
		a.progress().Reused += a.units
		p.Tasks[number].Done = true
		if err := s.accept(a, done.Result, done.Stamp); err != nil {
			return nil, err
		}
	}
	return t.scheduler.Handle(p.Prepared), nil
}

func (s *step) finish() {
	took := time.Since(s.phaseBegan)
	switch {
	case s.isExpansion():
		if s.shown.progress.State = Waiting; s.spec.Splits > 0 {
			s.shown.report.Expand = took
		}
	case s.spec.Reducers > 0:
		s.progress.State, s.report.Reduce = Done, took
	default:
		s.progress.State, s.report.Map = Done, took
	}
}

// hear takes in an attempt's news, and returns what is to be done about it.
func (t *tasks) hear(ctx context.Context, n news) ([]schedule.Action, error) {
	a := n.from
	if n.Status != "" {
		a.progress().Status = n.Status
	}
	switch {
	case n.err != nil:
		return nil, a.step.blame(n.err)
	case n.Result != nil:
		if err := a.step.accept(a, n.Result, n.stamp); err != nil {
			return nil, err
		}
		return t.scheduler.Handle(schedule.Succeeded{Attempt: a.id()}), nil
	case n.Failure != nil:
		a.advance(0)
		return t.reject(ctx, n)
	default:
		a.advance(max(a.share, min(n.Progress, 1)))
		return nil, nil
	}
}

func (t *tasks) reject(ctx context.Context, n news) ([]schedule.Action, error) {
	a, s := n.from, n.from.step
	failure := &TaskError{
		Failure: n.Failure, Step: s.shown.spec.Name, Phase: a.work.Phase, Expanding: s.isExpansion(),
		Host: t.agent.Host, Tries: a.work.Try + 1, Log: n.log,
	}
	actions := t.scheduler.Handle(schedule.Failed{Attempt: a.id(), Cause: n.Failure.Cause, Permanent: n.Failure.Permanent})
	if len(actions) > 0 {
		if abort, final := actions[0].(schedule.Abort); final {
			failure.Reason = abort.Reason
			t.keepFailure(ctx, a, n.Failure)
			return nil, s.blame(failure)
		}
	}
	s.shown.report.Retries++
	t.observer.Retrying(failure)
	// The next try may need the space. What cannot go now goes with the staging.
	_ = t.Files.RemoveAll(ctx, a.work.OutputDir)
	return actions, nil
}

func (r *run) progress() Progress {
	progress := Progress{Steps: make([]StepProgress, len(r.named))}
	for number, s := range r.named {
		progress.Steps[number] = s.progress
	}
	return progress
}
