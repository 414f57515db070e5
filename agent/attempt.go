package agent

import (
	"context"
	"fmt"
	"runtime/debug"

	"gomr/internal/proto"
	"gomr/streaming"
)

// run serves one attempt. The attempt has its own goroutine, so that a caller
// who has stopped reading events cannot keep the job from closing.
func (a *agent) run(ctx context.Context, request proto.Run, send func(proto.Event) error) (proto.Event, error) {
	j, s, err := a.enter(request.StepID)
	if err != nil {
		return proto.Event{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(j.ctx, cancel)()

	news := newNews(ctx.Done())
	var result *streaming.Result
	var failure *streaming.Failure
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer j.calls.Done()
		result, failure = a.attempt(ctx, j, s, request.Attempt, news)
	}()
	if err := news.forward(send, ended); err != nil {
		cancel()
		<-ended
		return proto.Event{}, err
	}
	last := news.take()
	last.Result, last.Failure = result, failure
	return last, nil
}

// attempt waits for a slot, which an abandoned attempt may still hold, and runs in it.
func (a *agent) attempt(ctx context.Context, j *job, s *step, attempt streaming.Attempt, observer streaming.Observer) (result *streaming.Result, failure *streaming.Failure) {
	select {
	case a.slots <- struct{}{}:
		defer func() { <-a.slots }()
	case <-ctx.Done():
		return nil, &streaming.Failure{Index: attempt.Index, Cause: "the attempt was stopped before it began"}
	}
	folder := s.takeFolder()
	defer s.returnFolder(folder)
	defer func() {
		if cause := recover(); cause != nil {
			result, failure = nil, &streaming.Failure{
				Index:     attempt.Index,
				Cause:     fmt.Sprintf("gomr met a fault of its own: %v", cause),
				Permanent: true,
				Stderr:    string(debug.Stack()),
				Hints:     []string{"Please report this, with the lines above."},
			}
		}
	}()
	spec, shuffled := s.current()
	return a.runner(ctx, spec, attempt, streaming.Host{
		Files:     j.files,
		Chunks:    j.chunks,
		Shuffled:  shuffled,
		Folder:    folder,
		Environ:   a.environ,
		Memory:    a.shares.SlotMemory,
		OpenFiles: a.shares.SlotFiles,
		Groups:    a.janitor,
	}, observer)
}
