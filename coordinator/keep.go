package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"gomr/conf"
	"gomr/coordinator/kept"
	"gomr/dfs/chunk"
	"gomr/dfs/scratch"
	"gomr/streaming"
	"gomr/streaming/input"
)

// store is where a job has its chunks, if the coordinator reads them or they may outlast it.
type store struct {
	// folder is nil if the chunks are the agent's own business.
	folder *kept.Folder
	// private, unless nil, is a scratch folder that never outlasts the job.
	private *scratch.Folder

	// hasWork says that a finished task is in folder, and debuggable that a program's failure is.
	hasWork     atomic.Bool
	debuggable  bool
	keepWarning sync.Once

	stdinOnce sync.Once
	stdin     input.File
	stdinErr  error
}

// openStore gives the job a store, if it needs one.
func (r *run) openStore() (err error) {
	readsChunks := func(s *step) bool {
		return s.spec.Output.Path == "" || slices.ContainsFunc(s.sources, func(src *source) bool { return src.Stdin })
	}
	parent, job := r.Scratch, r.job
	if !r.options.Keep {
		if !slices.ContainsFunc(r.steps, readsChunks) {
			return nil
		}
		// Inside a private folder no run resumes it, and after a kill it goes as any scratch does.
		if parent, err = r.privateDir(); err != nil {
			return err
		}
		job = &conf.Job{} // which has no files to take fingerprints of
	}
	if r.folder, err = kept.Open(parent, r.id, job, r.options.Keep && r.options.Resume, append(r.stagingDirs(), r.Home)...); err != nil {
		return r.scratchError(err)
	}
	chunks, err := chunk.OpenStore(r.folder.ChunkDir(), math.MaxInt64)
	if err != nil {
		return r.scratchError(err)
	}
	r.files = chunk.Mount(r.Files, chunks)
	return nil
}

func (r *run) privateDir() (_ string, err error) {
	if r.private == nil {
		if r.private, err = scratch.Create(r.Scratch); err != nil {
			return "", r.scratchError(err)
		}
	}
	return r.private.Path, nil
}

func (r *run) scratchError(err error) error {
	return &StartError{Host: r.agent.Host, Failure: &streaming.Failure{
		Cause:     fmt.Sprintf("the scratch folder %s cannot be written: %v", r.Scratch, err),
		Permanent: true,
		Hints:     []string{"Choose another with --scratch DIR."},
	}}
}

func (s *store) resumed() bool { return s.folder != nil && s.folder.Resumed() }

// closeStore keeps the folder of a job that failed, if it holds anything of use.
func (r *run) closeStore(succeeded bool) {
	if r.folder != nil {
		r.warnIf("the job's kept work could not be put in order", r.folder.Close(succeeded))
	}
}

func (r *run) removePrivate() {
	if r.private != nil {
		r.warnIf("the job's scratch could not be removed", r.private.Remove())
	}
}

// spoolStdin reads stdin once, however many sources name it.
func (r *run) spoolStdin(ctx context.Context) (input.File, error) {
	r.stdinOnce.Do(func() { r.stdin, r.stdinErr = r.folder.SpoolStdin(ctx, r.Stdin) })
	return r.stdin, r.stdinErr
}

// task describes an attempt's task to the kept folder.
func (a *attempt) task() kept.Task {
	s := a.step
	task := kept.Task{Step: &s.spec, Attempt: a.work, Shuffled: s.shuffled}
	for _, split := range a.work.Splits {
		for _, piece := range split.Pieces {
			if stamp, isPart := s.stamps[piece.Path]; isPart {
				task.Producers = append(task.Producers, stamp)
			}
		}
	}
	task.Producers = append(slices.Compact(task.Producers), s.fileStamps...)
	return task
}

// lookUp returns what an earlier run has left of each task of a phase.
func (r *run) lookUp(ctx context.Context, s *step, phase streaming.Phase, tasks int) ([]*kept.Done, error) {
	found, reasons, units := make([]*kept.Done, tasks), make([]string, tasks), make([]int, tasks)
	var next atomic.Int64
	var lookers errgroup.Group
	for range min(tasks, 2*r.agent.Slots) {
		lookers.Go(func() error {
			for number := int(next.Add(1) - 1); number < tasks && ctx.Err() == nil; number = int(next.Add(1) - 1) {
				a := s.attempt(phase, number, 0)
				found[number], reasons[number] = r.folder.Reuse(ctx, a.task())
				units[number] = a.units
			}
			return ctx.Err()
		})
	}
	if err := lookers.Wait(); err != nil || !r.resumed() || s.isExpansion() || tasks == 0 {
		return found, err
	}

	reuse, redone := &s.report.Reuse[phase], map[string]int{}
	for number, done := range found {
		if done != nil {
			reuse.Reused += units[number]
		} else {
			redone[reasons[number]] += units[number]
		}
	}
	for reason, count := range redone {
		reuse.Redone = append(reuse.Redone, Redone{Reason: reason, Count: count})
	}
	slices.SortFunc(reuse.Redone, func(a, b Redone) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason)) })
	r.observer.LookedUp(s.spec.Name, phase, *reuse)
	return found, nil
}

// keep notes a winner for a later run, and returns its result and its stamp.
func (r *run) keep(a *attempt, result *streaming.Result) (*streaming.Result, string) {
	if !r.options.Keep {
		return result, ""
	}
	done, err := r.folder.Keep(a.task(), result)
	if err != nil {
		r.keepWarning.Do(func() { r.warnIf("some finished tasks cannot be kept for --resume", err) })
	} else {
		r.hasWork.Store(true)
	}
	return done.Result, done.Stamp
}

// keepFailure notes the failure that ends the job.
func (r *run) keepFailure(ctx context.Context, a *attempt, failure *streaming.Failure) {
	if !r.options.Keep || ctx.Err() != nil {
		return
	}
	err := r.folder.Fail(a.task(), failure)
	r.warnIf("the failed attempt cannot be kept for gomr debug", err)
	r.debuggable = err == nil && failure.Replayable
}
