package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"gomr/agent/scratch"
	"gomr/agent/ship"
	"gomr/dfs/chunk"
	"gomr/internal/proto"
	"gomr/streaming"
)

// job is what an agent keeps of an open job.
type job struct {
	spec   *streaming.Step
	dir    string
	chunks *chunk.Store
	files  *ship.Cache

	// ctx ends when the job is closed.
	ctx      context.Context
	cancel   context.CancelFunc
	attempts sync.WaitGroup

	mutex      sync.Mutex
	mapOutputs []chunk.ID
	idle       []*ship.Folder
	folders    int // how many there are, which is at most one for each slot
}

func (a *agent) openJob(ctx context.Context, spec streaming.Step) (proto.Opened, error) {
	if a.scratchErr != nil {
		return proto.Opened{Failure: a.scratchFailure(a.scratchErr)}, nil
	}
	a.mutex.Lock()
	_, open := a.jobs[spec.ID]
	a.opened++
	// A short path leaves room for a socket's name under the tasks' TMPDIR.
	j := &job{spec: &spec, dir: filepath.Join(a.scratch.Path, strconv.Itoa(a.opened))}
	a.mutex.Unlock()
	if open {
		return proto.Opened{}, nil
	}

	failure := a.prepare(ctx, j)
	if failure != nil || !a.publish(j) {
		_ = scratch.RemoveAll(j.dir) // else it goes with the agent's whole folder
	}
	return proto.Opened{Failure: failure}, nil
}

// prepare makes a job's scratch, ships its files and checks its programs.
func (a *agent) prepare(ctx context.Context, j *job) *streaming.Failure {
	err := os.Mkdir(j.dir, 0o700)
	if err == nil {
		j.chunks, err = chunk.OpenStore(filepath.Join(j.dir, "chunks"), a.shares.SlotMemory*int64(a.shares.Slots))
	}
	if err != nil {
		return a.scratchFailure(err)
	}
	j.files, err = ship.NewCache(ctx, filepath.Join(j.dir, "files"), a.scratch.Path, j.spec.Files)
	if isFull(err) {
		return a.scratchFailure(err)
	} else if err != nil {
		return &streaming.Failure{Cause: err.Error(), Permanent: true}
	}
	folder := j.takeFolder()
	defer j.returnFolder(folder)
	dirs, err := folder.Fresh()
	if err != nil {
		return a.scratchFailure(err)
	}
	return streaming.Check(j.spec, dirs, a.environ)
}

// publish makes a job known, unless a repeat of its call was quicker.
func (a *agent) publish(j *job) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.jobs[j.spec.ID] != nil {
		return false
	}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	a.jobs[j.spec.ID] = j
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

// enter returns an open job, whose closing waits for a call of attempts.Done.
func (a *agent) enter(id string) (*job, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	j := a.jobs[id]
	if j == nil {
		return nil, fmt.Errorf("job %q is not open", id)
	}
	j.attempts.Add(1)
	return j, nil
}

func (a *agent) shuffle(_ context.Context, request proto.Shuffle) (proto.Done, error) {
	j, err := a.enter(request.JobID)
	if err != nil {
		return proto.Done{}, err
	}
	defer j.attempts.Done()
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.mapOutputs = request.MapOutputs
	return proto.Done{}, nil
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
	j.attempts.Wait()
	return proto.Done{}, scratch.RemoveAll(j.dir)
}

func (j *job) winningMaps() []chunk.ID {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.mapOutputs
}

// takeFolder returns a task folder that nobody is using, a used one if it can.
func (j *job) takeFolder() *ship.Folder {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if last := len(j.idle) - 1; last >= 0 {
		folder := j.idle[last]
		j.idle = j.idle[:last]
		return folder
	}
	j.folders++
	return j.files.NewFolder(filepath.Join(j.dir, strconv.Itoa(j.folders)+"-"))
}

func (j *job) returnFolder(folder *ship.Folder) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.idle = append(j.idle, folder)
}
