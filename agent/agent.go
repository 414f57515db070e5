// Package agent runs attempts on one host for the coordinator at the other end of a link.
//
// Everything that an agent starts or writes to scratch lasts only as long as its
// link, but for the stores that jobs ask it to keep and its depot of shipped files.
package agent

import (
	"cmp"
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
	"gomr/agent/peers"
	"gomr/conf"
	"gomr/dfs/export"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
)

// runner has the contract of [streaming.Run].
type runner func(context.Context, *streaming.Step, streaming.Attempt, streaming.Host, streaming.Observer) (*streaming.Result, *streaming.Failure)

type agent struct {
	// ctx ends with the link or its lease.
	ctx      context.Context
	link     *rpc.Link
	remote   bool
	settings conf.Settings
	environ  []string
	runner   runner
	// control answers the coordinator, and data the peers. Both serve exports.
	control, data rpc.Server
	exports       *export.Server
	// leases tells the watch of a remote link what Hello has asked for.
	leases chan time.Duration
	// greeting lets one Hello in at a time.
	greeting sync.Mutex

	mutex sync.Mutex
	// The session's fields may be read once it has been seen not to be nil.
	*session
	jobs   map[string]*job
	opened int // how many jobs were ever begun
}

// session is what Hello settles.
type session struct {
	id     proto.AgentID
	limits host.Limits
	shares host.Shares
	// slots holds a token for each running attempt.
	slots       chan struct{}
	restoreHeap func()
	space       *space
	// peers is nil if the agent has none.
	peers *peers.Peers
}

// Serve answers the calls of package proto until the link, its lease or ctx ends.
// It then closes pipe, kills its tasks, waits for them and removes its scratch.
// The settings are this host's own, which Hello's replace. remote is as for [rpc.NewLink].
func Serve(ctx context.Context, pipe io.ReadWriteCloser, settings conf.Settings, remote bool) error {
	return serve(ctx, pipe, settings, remote, streaming.Run)
}

func serve(ctx context.Context, pipe io.ReadWriteCloser, settings conf.Settings, remote bool, run runner) error {
	link, err := rpc.NewLink(pipe, rpc.Far, remote)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &agent{
		ctx: ctx, link: link, remote: remote, settings: settings, environ: taskEnviron(os.Environ()), runner: run,
		exports: export.NewServer(), leases: make(chan time.Duration, 1), jobs: map[string]*job{},
	}
	a.register()
	if !remote {
		return errors.Join(a.control.Serve(ctx, link), a.end())
	}
	a.environ = without(a.environ, loginVariables()...)

	served := make(chan error, 1)
	go func() { served <- a.control.Serve(ctx, link) }()
	err = watchLease(ctx, link, a.leases)
	cancel()
	// A call may be stuck on the pipe or on a file system. Its programs die all the same.
	select {
	case servedErr := <-served:
		err = cmp.Or(err, servedErr)
	case <-time.After(callsGrace):
	}
	return errors.Join(err, a.end())
}

// callsGrace is how long a remote agent that is ending waits for its calls.
const callsGrace = time.Second

func (a *agent) register() {
	rpc.Handle(&a.control, proto.CallHello, a.hello)
	rpc.Handle(&a.control, proto.CallBeat, a.beat)
	rpc.Handle(&a.control, proto.CallOpenJob, a.openJob)
	rpc.Handle(&a.control, proto.CallPlanStep, a.planStep)
	rpc.HandleStream(&a.control, proto.CallRun, a.run)
	rpc.Handle(&a.control, proto.CallShuffle, a.shuffle)
	rpc.Handle(&a.control, proto.CallCopy, a.copyChunks)
	rpc.Handle(&a.control, proto.CallVerify, a.verify)
	rpc.Handle(&a.control, proto.CallExtract, a.extract)
	rpc.Handle(&a.control, proto.CallCloseStep, a.closeStep)
	rpc.Handle(&a.control, proto.CallCloseJob, a.closeJob)
	a.exports.Register(&a.control)
	if a.remote {
		rpc.HandleDownload(&a.data, proto.CallFetch, a.send)
		a.exports.Register(&a.data)
	}
}

// end undoes all that the calls have done. Kept stores stay.
func (a *agent) end() error {
	a.mutex.Lock()
	s, jobs := a.session, a.jobs
	a.jobs = map[string]*job{}
	a.mutex.Unlock()
	if s == nil {
		return nil
	}
	defer s.restoreHeap()
	err := s.space.killGroups()
	if s.peers != nil {
		err = errors.Join(err, s.peers.Close())
	}
	for _, j := range jobs {
		select {
		case <-j.ready:
			err = errors.Join(err, j.release(false))
		default: // it is stuck, and its lock goes with the process
		}
	}
	return errors.Join(err, s.space.close())
}

// taskEnviron returns environ without what is not for tasks to see.
func taskEnviron(environ []string) []string {
	return without(environ, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", guard.Variable)
}

// loginVariables tell of the login that started a remote agent, or give the use of its keys.
func loginVariables() []string {
	return []string{"SSH_AUTH_SOCK", "SSH_CLIENT", "SSH_CONNECTION", "SSH_ORIGINAL_COMMAND", "SSH_TTY", "SSH_USER_AUTH"}
}

func without(environ []string, names ...string) []string {
	return slices.DeleteFunc(environ, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(names, name)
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

func (a *agent) hello(_ context.Context, hello proto.Hello) (proto.Resources, error) {
	if hello.Version != proto.Version {
		return proto.Resources{}, fmt.Errorf("the coordinator speaks version %d of the protocol and the agent version %d; use one build of gomr for both", hello.Version, proto.Version)
	}
	s, err := a.begin(hello)
	if err != nil {
		return proto.Resources{}, err
	}
	resources := proto.Resources{Slots: s.shares.Slots, Memory: s.shares.ProgramMemory, Scratch: s.space.root, ScratchFree: s.space.free()}
	if s.peers != nil {
		resources.Addresses = s.peers.Addresses()
	}
	resources.Host, err = os.Hostname()
	return resources, err
}

// begin returns the session, which the first Hello makes.
func (a *agent) begin(hello proto.Hello) (_ *session, err error) {
	a.greeting.Lock()
	defer a.greeting.Unlock()
	if s, err := a.current(); err == nil {
		return s, nil
	}
	select {
	case a.leases <- hello.Lease:
	default:
	}
	s := &session{id: hello.Agent}
	if s.limits, err = host.Probe(); err != nil {
		return nil, err
	}
	if hello.Credentials != nil {
		if s.peers, err = peers.Start(hello, a.link, &a.data, &a.control); err != nil {
			return nil, err
		}
	}
	s.shares = s.limits.Share(conf.Settings{
		Slots:  cmp.Or(hello.Settings.Slots, a.settings.Slots),
		Memory: cmp.Or(hello.Settings.Memory, a.settings.Memory),
	})
	s.slots, s.restoreHeap = make(chan struct{}, s.shares.Slots), limitHeap(s.shares)
	// Tasks spend much of their time in system calls. With a processor to spare for
	// each of their goroutines, Go's runtime stops handing processors between threads.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2*s.shares.Slots+2))
	s.space = openSpace(hello.Settings.Scratch, a.settings, a.remote)

	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.session = s
	return s, nil
}

// current returns the session, if there has been a Hello.
func (a *agent) current() (*session, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.session == nil {
		return nil, errors.New("the link must begin with a hello")
	}
	return a.session, nil
}

func (a *agent) beat(ctx context.Context, beat proto.Beat) (proto.Load, error) {
	s, err := a.current()
	if err != nil {
		return proto.Load{}, err
	}
	if s.peers != nil {
		s.peers.Gone(beat.Gone)
	}
	return s.limits.Load(ctx, s.space.root), nil
}
