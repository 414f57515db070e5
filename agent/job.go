package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"gomr/dfs"
	"gomr/dfs/chunk"
	"gomr/dfs/local"
	"gomr/dfs/scratch"
	"gomr/internal/proto"
	"gomr/streaming"
)

// job is what an agent keeps of an open job.
type job struct {
	dir    string
	chunks *chunk.Store
	// files includes the chunks.
	files dfs.FileSystem
	steps []*step

	// ctx ends when the job is closed, which waits for calls.
	ctx    context.Context
	cancel context.CancelFunc
	calls  sync.WaitGroup
}

func (a *agent) openJob(ctx context.Context, request proto.OpenJob) (proto.Opened, error) {
	if a.scratchErr != nil {
		return proto.Opened{Step: proto.NoStep, Failure: a.scratchFailure(a.scratchErr)}, nil
	}
	a.mutex.Lock()
	_, open := a.jobs[request.JobID]
	a.opened++
	// A short path leaves room for a socket's name under the tasks' TMPDIR.
	j := &job{dir: filepath.Join(a.scratch.Path, strconv.Itoa(a.opened))}
	a.mutex.Unlock()
	if open {
		return proto.Opened{}, nil
	}

	opened := a.prepare(ctx, j, request)
	if opened.Failure != nil || !a.publish(request.JobID, j) {
		_ = scratch.RemoveAll(j.dir) // else it goes with the agent's whole folder
	}
	return opened, nil
}

// prepare makes a job's scratch, and opens its steps.
func (a *agent) prepare(ctx context.Context, j *job, request proto.OpenJob) proto.Opened {
	err := os.Mkdir(j.dir, 0o700)
	if err == nil {
		dir := cmp.Or(request.ChunkDir, filepath.Join(j.dir, "chunks"))
		j.chunks, err = chunk.OpenStore(dir, a.shares.SlotMemory*int64(a.shares.Slots))
	}
	if err != nil {
		return proto.Opened{Step: proto.NoStep, Failure: a.scratchFailure(err)}
	}
	j.files = chunk.Mount(local.FileSystem{}, j.chunks)
	for number := range request.Steps {
		s := &step{spec: &request.Steps[number], dir: filepath.Join(j.dir, strconv.Itoa(number))}
		if failure := a.openStep(ctx, j, s); failure != nil {
			return proto.Opened{Step: number, Failure: failure}
		}
		j.steps = append(j.steps, s)
	}
	return proto.Opened{}
}

// publish makes a job known, unless a repeat of its call was quicker.
func (a *agent) publish(id string, j *job) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.jobs[id] != nil {
		return false
	}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	a.jobs[id] = j
	return true
}

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

func (a *agent) scratchFailure(err error) *streaming.Failure {
	problem, hint := "cannot be written", "Choose another with --scratch DIR."
	if isFull(err) {
		problem, hint = "is full", "Free some space, or choose a larger one with --scratch DIR."
	}
	return &streaming.Failure{
		Cause:     fmt.Sprintf("the scratch folder %s %s: %v", a.settings.Scratch, problem, err),
		Permanent: true,
		Hints:     []string{hint},
	}
}

// enter returns a step of an open job, whose closing waits for a call of calls.Done.
func (a *agent) enter(id proto.StepID) (*job, *step, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	j := a.jobs[id.JobID]
	if j == nil {
		return nil, nil, fmt.Errorf("job %q is not open", id.JobID)
	}
	if id.Number < 0 || id.Number >= len(j.steps) {
		return nil, nil, fmt.Errorf("job %q has no step %d", id.JobID, id.Number)
	}
	j.calls.Add(1)
	return j, j.steps[id.Number], nil
}

func (a *agent) closeJob(_ context.Context, request proto.CloseJob) (proto.Done, error) {
	a.mutex.Lock()
	j := a.jobs[request.JobID]
	delete(a.jobs, request.JobID)
	a.mutex.Unlock()
	if j == nil {
		return proto.Done{}, nil
	}
	j.cancel()
	j.calls.Wait()
	return proto.Done{}, scratch.RemoveAll(j.dir)
}
