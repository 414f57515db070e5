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
	"time"

	"golang.org/x/sync/errgroup"

	"gomr/agent/ship"
	"gomr/dfs"
	"gomr/dfs/chunk"
	"gomr/dfs/export"
	"gomr/dfs/local"
	"gomr/dfs/scratch"
	"gomr/internal/proto"
	"gomr/streaming"
)

// job is what an agent keeps of a job, from the start of OpenJob.
type job struct {
	id, dir string
	// ctx ends when the job is closed, which waits for calls.
	ctx    context.Context
	cancel context.CancelFunc
	calls  sync.WaitGroup

	// ready is closed when OpenJob has set all that follows.
	ready  chan struct{}
	opened proto.Opened
	chunks *chunk.Store
	// kept, unless nil, is the folder of chunks.
	kept  *scratch.Kept
	share *export.Share
	// submitter, unless nil, is the files of a submitter that is another host.
	submitter *export.Client
	// files is the submitter's, with this agent's own chunks.
	files dfs.FileSystem
	steps []*step
}

func (a *agent) openJob(ctx context.Context, request proto.OpenJob) (proto.Opened, error) {
	s, err := a.current()
	if err != nil {
		return proto.Opened{}, err
	}
	if s.space.err != nil {
		return proto.Opened{Step: proto.NoStep, Failure: s.space.failure(s.space.err)}, nil
	}
	for ctx.Err() == nil && a.ctx.Err() == nil {
		j, isNew := a.reserve(request.JobID)
		if isNew {
			a.open(ctx, j, request)
			return j.opened, nil
		}
		// An earlier call may have failed only because it was abandoned.
		if <-j.ready; j.opened.Failure == nil {
			return j.opened, nil
		}
	}
	return proto.Opened{}, context.Canceled
}

// reserve returns the job with an id. If it is new, the caller must open it.
func (a *agent) reserve(id string) (j *job, isNew bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if j := a.jobs[id]; j != nil {
		return j, false
	}
	a.opened++
	// A short path leaves room for a socket's name under the tasks' TMPDIR.
	j = &job{id: id, dir: filepath.Join(a.space.folder.Path, strconv.Itoa(a.opened)), ready: make(chan struct{})}
	j.ctx, j.cancel = context.WithCancel(a.ctx)
	a.jobs[id] = j
	return j, true
}

// open makes a job ready or, if that fails, leaves nothing of it.
func (a *agent) open(ctx context.Context, j *job, request proto.OpenJob) {
	defer close(j.ready)
	ctx, cancel := j.within(ctx)
	defer cancel()
	if j.opened = a.prepare(ctx, j, request); j.opened.Failure == nil {
		return
	}
	j.cancel()
	_ = j.release(false)
	_ = scratch.RemoveAll(j.dir) // else it goes with the agent's whole folder
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.jobs[j.id] == j {
		delete(a.jobs, j.id)
	}
}

// prepare makes a job's scratch, and opens its steps.
func (a *agent) prepare(ctx context.Context, j *job, request proto.OpenJob) proto.Opened {
	kept, err := a.openChunks(j, request)
	if err != nil {
		return proto.Opened{Step: proto.NoStep, Failure: a.space.failure(err)}
	}
	origin, failure := a.reachSubmitter(ctx, j, request)
	if failure != nil {
		return proto.Opened{Step: proto.NoStep, Failure: failure}
	}
	if request.Shipped != nil { // once the steps have their copies
		defer a.space.sweeps.Go(func() { a.space.depot().Expire(time.Now()) })
	}
	opened := proto.Opened{Kept: kept}
	for number := range request.Steps {
		s := &step{spec: &request.Steps[number], dir: filepath.Join(j.dir, strconv.Itoa(number))}
		if failure := a.openStep(ctx, j, s, origin); failure != nil {
			return proto.Opened{Step: number, Failure: failure}
		}
		if j.steps = append(j.steps, s); request.Keep == "" {
			continue
		}
		err := s.inFreshFolder(func(dirs streaming.Dirs) {
			opened.Programs = append(opened.Programs, streaming.StateOfPrograms(s.spec, a.environ, dirs.Work, request.Steps))
		})
		if err != nil {
			return proto.Opened{Step: number, Failure: a.space.failure(err)}
		}
	}
	j.share = a.exports.Share(j.id, j.files)
	j.share.AllowChunks()
	return opened
}

// openChunks opens a job's store, and returns what an earlier job has kept there.
func (a *agent) openChunks(j *job, request proto.OpenJob) (kept []chunk.ID, err error) {
	if err := os.Mkdir(j.dir, 0o700); err != nil {
		return nil, err
	}
	dir := cmp.Or(request.ChunkDir, filepath.Join(j.dir, "chunks"))
	if request.Keep != "" {
		if j.kept, err = scratch.OpenKept(a.space.parent, request.Keep); err != nil {
			return nil, err
		}
		dir = j.kept.ChunkDir()
	}
	if j.chunks, err = chunk.OpenStore(dir, a.shares.SlotMemory*int64(a.shares.Slots)); err != nil || j.kept == nil {
		return nil, err
	}
	return j.chunks.List()
}

// reachSubmitter sets a job's files, and returns where the shipped ones are.
func (a *agent) reachSubmitter(ctx context.Context, j *job, request proto.OpenJob) (ship.Origin, *streaming.Failure) {
	if request.Shipped == nil {
		j.files = chunk.Mount(local.FileSystem{}, j.chunks)
		return ship.Here(a.space.folder.Path), nil
	}
	j.submitter = export.NewSharedClient(a.link.Client(), j.id)
	j.files = chunk.Mount(j.submitter, j.chunks)
	if failure := j.mustSee(ctx, request.MustSee); failure != nil {
		return nil, failure
	}
	delivery, err := a.space.depot().Receive(ctx, request.Shipped, export.NewClient(a.link.Client(), j.id), j.dir)
	if err != nil {
		return nil, a.shipFailure(err)
	}
	return delivery, nil
}

// mustSee fails unless each of the submitter's paths is that very file on this host too.
func (j *job) mustSee(ctx context.Context, paths []string) *streaming.Failure {
	const probesAtOnce = 16
	probes, ctx := errgroup.WithContext(ctx)
	probes.SetLimit(probesAtOnce)
	for _, path := range paths {
		probes.Go(func() error {
			seen, err := j.submitter.Sees(ctx, path)
			if err != nil || seen {
				return err
			}
			return &streaming.Failure{
				Cause:     "`records: paths` needs a folder that the hosts share, and this host does not see the submitter's " + path,
				Permanent: true,
				HostFault: true,
				Hints:     []string{"Mount the input at the same path on every host, or have gomr send each file's contents with `records: file`."},
			}
		})
	}
	err := probes.Wait()
	if failure, ok := errors.AsType[*streaming.Failure](err); ok || err == nil {
		return failure
	}
	return streaming.Explain(err)
}

// within returns a context that also ends with the job.
func (j *job) within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(j.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// enter returns an open job, whose closing waits for a call of calls.Done.
func (a *agent) enter(id string) (*job, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if j := a.jobs[id]; j != nil {
		select {
		case <-j.ready:
			j.calls.Add(1)
			return j, nil
		default:
		}
	}
	return nil, fmt.Errorf("job %q is not open", id)
}

// enterStep is enter for one step of a job.
func (a *agent) enterStep(id proto.StepID) (*job, *step, error) {
	j, err := a.enter(id.JobID)
	if err != nil {
		return nil, nil, err
	}
	if id.Number < 0 || id.Number >= len(j.steps) {
		j.calls.Done()
		return nil, nil, fmt.Errorf("job %q has no step %d", id.JobID, id.Number)
	}
	return j, j.steps[id.Number], nil
}

// release lets go of a job's chunks and of the submitter's folders.
func (j *job) release(removeKept bool) error {
	if j.share != nil {
		j.share.Close()
	}
	if j.submitter != nil {
		j.submitter.Close()
	}
	if j.kept == nil {
		return nil
	}
	if j.chunks != nil && !removeKept {
		ids, err := j.chunks.List()
		removeKept = err == nil && len(ids) == 0
	}
	return j.kept.Close(removeKept)
}

func (a *agent) closeJob(_ context.Context, request proto.CloseJob) (closed proto.Closed, err error) {
	s, err := a.current()
	if err != nil {
		return closed, err
	}
	a.mutex.Lock()
	j := a.jobs[request.JobID]
	delete(a.jobs, request.JobID)
	a.mutex.Unlock()
	if j != nil {
		j.cancel()
		if <-j.ready; j.opened.Failure == nil {
			j.calls.Wait()
			err = errors.Join(j.release(request.Succeeded), scratch.RemoveAll(j.dir))
		}
	}
	if s.peers != nil {
		closed.Direct, closed.Relayed = s.peers.Traffic()
	}
	return closed, err
}
