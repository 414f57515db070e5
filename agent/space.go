package agent

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"gomr/agent/guard"
	"gomr/agent/host"
	"gomr/agent/ship"
	"gomr/conf"
	"gomr/dfs/scratch"
	"gomr/streaming"
)

// space is an agent's scratch.
type space struct {
	// root is the folder that the user knows. parent holds folder, and whatever
	// outlasts it. For a remote agent it is the host's own folder under root.
	root, parent string

	// Either err is set, and every job is refused, or the other two are.
	err     error
	folder  *scratch.Folder
	janitor *guard.Janitor

	sweeps sync.WaitGroup
}

// openSpace makes the agent's folder, and starts to remove what others have left behind.
func openSpace(asked string, own conf.Settings, remote bool) *space {
	s := &space{root: cmp.Or(asked, own.Scratch)}
	if s.parent = s.root; remote {
		s.root, s.err = host.Scratch(asked, own)
		s.parent = host.OwnFolder(s.root)
	}
	if s.err == nil {
		s.err = s.create()
	}
	if s.err != nil {
		return s
	}
	s.sweeps.Go(func() {
		if s.folder.Sweep(); remote {
			scratch.SweepKept(s.parent, time.Now())
		}
	})
	return s
}

func (s *space) create() (err error) {
	if s.folder, err = scratch.Create(s.parent); err != nil {
		return err
	}
	if s.janitor, err = guard.StartJanitor(s.folder.Path); err != nil {
		return errors.Join(err, s.folder.Remove())
	}
	return nil
}

func (s *space) depot() ship.Depot { return ship.DepotIn(s.parent) }

func (s *space) free() int64 { return scratch.Free(s.root) }

// killGroups kills any program that is still running.
func (s *space) killGroups() error {
	if s.err != nil {
		return nil
	}
	return s.janitor.Close()
}

// sweepTime is how long an agent that is done waits for the removal of what
// others have left. A later run goes on from there.
const sweepTime = time.Second

func (s *space) close() error {
	if s.err != nil {
		return nil
	}
	err := s.folder.Remove()
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.sweeps.Wait()
	}()
	select {
	case <-done:
	case <-time.After(sweepTime):
	}
	return err
}

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

func (s *space) failure(err error) *streaming.Failure {
	problem, hint := "cannot be written", "Choose another with --scratch DIR."
	if isFull(err) {
		problem, hint = "is full", "Free some space, or choose a larger one with --scratch DIR."
	}
	return &streaming.Failure{
		Cause:     fmt.Sprintf("the scratch folder %s %s: %v", s.root, problem, err),
		Permanent: true,
		HostFault: true,
		Hints:     []string{hint},
	}
}
