// Package agent runs attempts on one host for the coordinator at the other end of a link.
//
// Everything that an agent starts or writes to scratch lasts only as long as its link.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"gomr/agent/guard"
	"gomr/agent/host"
	"gomr/conf"
	"gomr/dfs/scratch"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
)

// runner has the contract of [streaming.Run].
type runner func(context.Context, *streaming.Step, streaming.Attempt, streaming.Host, streaming.Observer) (*streaming.Result, *streaming.Failure)

type agent struct {
	settings conf.Settings
	shares   host.Shares
	environ  []string
	runner   runner
	// slots holds a token for each running attempt.
	slots chan struct{}

	// Either scratchErr is set, and every job is refused, or the other two are.
	scratchErr error
	scratch    *scratch.Folder
	janitor    *guard.Janitor

	mutex  sync.Mutex
	jobs   map[string]*job
	opened int // how many jobs were ever begun
}

// Serve answers the calls of package proto until the link or ctx ends. It then
// closes the link, kills its tasks, waits for them and removes its scratch.
func Serve(ctx context.Context, link io.ReadWriteCloser, settings conf.Settings) error {
	return serve(ctx, link, settings, streaming.Run)
}

func serve(ctx context.Context, link io.ReadWriteCloser, settings conf.Settings, run runner) (err error) {
	limits, err := host.Probe()
	if err != nil {
		return errors.Join(err, link.Close())
	}
	a := &agent{settings: settings, shares: limits.Share(settings), environ: taskEnviron(os.Environ()), runner: run, jobs: map[string]*job{}}
	a.slots = make(chan struct{}, a.shares.Slots)
	defer limitHeap(a.shares)()
	// Tasks spend much of their time in system calls. With a processor to spare for
	// each of their goroutines, Go's runtime stops handing processors between threads.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2*a.shares.Slots+2))

	if a.scratchErr = a.openScratch(); a.scratchErr == nil {
		awaitSweep := a.startSweep()
		defer func() {
			err = errors.Join(err, a.janitor.Close(), a.scratch.Remove())
			awaitSweep()
		}()
	}

	var server rpc.Server
	rpc.Handle(&server, proto.CallHello, a.hello)
	rpc.Handle(&server, proto.CallOpenJob, a.openJob)
	rpc.Handle(&server, proto.CallPlanStep, a.planStep)
	rpc.HandleStream(&server, proto.CallRun, a.run)
	rpc.Handle(&server, proto.CallShuffle, a.shuffle)
	rpc.Handle(&server, proto.CallCloseStep, a.closeStep)
	rpc.Handle(&server, proto.CallCloseJob, a.closeJob)
	return server.Serve(ctx, link)
}

// taskEnviron returns environ without what is not for tasks to see.
func taskEnviron(environ []string) []string {
	withheld := []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", guard.Variable}
	return slices.DeleteFunc(environ, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(withheld, name)
	})
}

// limitHeap has the collector keep Go's heap to the half of the budget that the
// sort buffers, which lie outside it, leave. It returns the function that undoes this.
func limitHeap(shares host.Shares) (restore func()) {
	const overhead = 64 << 20 // the runtime, and the plans of jobs
	previous := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(previous, shares.SlotMemory*int64(shares.Slots)/2+overhead))
	return func() { debug.SetMemoryLimit(previous) }
}

func (a *agent) openScratch() (err error) {
	if a.scratch, err = scratch.Create(a.settings.Scratch); err != nil {
		return err
	}
	if a.janitor, err = guard.StartJanitor(a.scratch.Path); err != nil {
		return errors.Join(err, a.scratch.Remove())
	}
	return nil
}

// sweepTime is how long an agent that is done waits for the removal of dead
// runs' scratch. A later run goes on from there.
const sweepTime = time.Second

func (a *agent) startSweep() (await func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.scratch.Sweep()
	}()
	return func() {
		select {
		case <-done:
		case <-time.After(sweepTime):
		}
	}
}

func (a *agent) hello(_ context.Context, hello proto.Hello) (proto.Resources, error) {
	if hello.Version != proto.Version {
		return proto.Resources{}, fmt.Errorf("the coordinator speaks version %d of the protocol and the agent version %d; use one build of gomr for both", hello.Version, proto.Version)
	}
	name, err := os.Hostname()
	return proto.Resources{
		Host:        name,
		Slots:       a.shares.Slots,
		Memory:      a.shares.ProgramMemory,
		Scratch:     a.settings.Scratch,
		ScratchFree: scratch.Free(a.settings.Scratch),
	}, err
}
