package agent

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"gomr/agent/ship"
	"gomr/conf"
	"gomr/dfs/scratch"
	"gomr/internal/proto"
	"gomr/streaming"
)

// step is what an agent keeps of one step of an open job.
type step struct {
	// dir holds its shipped files and its task folders.
	dir   string
	cache *ship.Cache
	// plan takes in the first PlanStep, and leaves its outcome in planFailure.
	plan        sync.Once
	planFailure *streaming.Failure

	mutex    sync.Mutex
	spec     *streaming.Step
	shuffled streaming.Shuffled
	idle     []*ship.Folder
	folders  int // how many there are, which is at most one for each slot
}

// openStep ships a step's files and checks its programs.
func (a *agent) openStep(ctx context.Context, j *job, s *step) *streaming.Failure {
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return a.scratchFailure(err)
	}
	var err error
	if s.cache, err = ship.NewCache(ctx, filepath.Join(s.dir, "files"), a.scratch.Path, s.spec.Files, j.files); err != nil {
		return a.shipFailure(err)
	}
	if runsAnOutput(s.spec) {
		return nil
	}
	return a.checkPrograms(s)
}

func (a *agent) shipFailure(err error) *streaming.Failure {
	if isFull(err) {
		return a.scratchFailure(err)
	}
	return &streaming.Failure{Cause: err.Error(), Permanent: true}
}

func (a *agent) checkPrograms(s *step) *streaming.Failure {
	folder := s.takeFolder()
	defer s.returnFolder(folder)
	dirs, err := folder.Fresh()
	if err != nil {
		return a.scratchFailure(err)
	}
	spec, _ := s.current()
	return streaming.Check(spec, dirs, a.environ)
}

func isOutput(file conf.File) bool { return file.Step != "" }

// runsAnOutput reports whether one of a step's programs is written by another
// step, and so cannot be checked before that has run.
func runsAnOutput(spec *streaming.Step) bool {
	stages := []conf.Stage{spec.Combine, spec.Reduce}
	for _, source := range spec.Sources {
		stages = append(stages, source.Map)
	}
	return slices.ContainsFunc(stages, func(stage conf.Stage) bool {
		return stage.Script != nil && slices.ContainsFunc(stage.Script.Parts, func(part conf.ScriptPart) bool {
			return slices.ContainsFunc(spec.Files, func(file conf.File) bool { return isOutput(file) && file.Name == path.Clean(part.Program) })
		})
	})
}

func (a *agent) planStep(ctx context.Context, request proto.PlanStep) (proto.Opened, error) {
	j, s, err := a.enter(request.StepID)
	if err != nil {
		return proto.Opened{}, err
	}
	defer j.calls.Done()
	s.plan.Do(func() { s.planFailure = a.completeStep(ctx, j, s, &request.Step) })
	return proto.Opened{Step: request.Number, Failure: s.planFailure}, nil
}

func (a *agent) completeStep(ctx context.Context, j *job, s *step, spec *streaming.Step) *streaming.Failure {
	s.mutex.Lock()
	s.spec = spec
	s.mutex.Unlock()
	if !slices.ContainsFunc(spec.Files, isOutput) {
		return nil
	}
	if err := s.cache.Refill(ctx, spec.Files, j.files); err != nil {
		return a.shipFailure(err)
	}
	s.mutex.Lock()
	s.idle, s.folders = nil, 0 // a new folder mends what an old one left in its place
	s.mutex.Unlock()
	return a.checkPrograms(s)
}

func (a *agent) shuffle(_ context.Context, request proto.Shuffle) (proto.Done, error) {
	j, s, err := a.enter(request.StepID)
	if err != nil {
		return proto.Done{}, err
	}
	defer j.calls.Done()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.shuffled = request.Shuffled
	return proto.Done{}, nil
}

func (a *agent) closeStep(_ context.Context, request proto.CloseStep) (proto.Done, error) {
	j, s, err := a.enter(request.StepID)
	if err != nil {
		return proto.Done{}, err
	}
	defer j.calls.Done()
	s.mutex.Lock()
	s.shuffled, s.idle = streaming.Shuffled{}, nil
	s.mutex.Unlock()
	return proto.Done{}, scratch.RemoveAll(s.dir)
}

func (s *step) current() (*streaming.Step, streaming.Shuffled) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.spec, s.shuffled
}

// takeFolder returns a task folder that nobody is using, a used one if it can.
func (s *step) takeFolder() *ship.Folder {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if last := len(s.idle) - 1; last >= 0 {
		folder := s.idle[last]
		s.idle = s.idle[:last]
		return folder
	}
	s.folders++
	return s.cache.NewFolder(filepath.Join(s.dir, strconv.Itoa(s.folders)+"-"))
}

func (s *step) returnFolder(folder *ship.Folder) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.idle = append(s.idle, folder)
}
