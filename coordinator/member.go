package coordinator

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"gomr/coordinator/fleet"
	"gomr/dfs/chunk"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
)

// lossTime is how long after a call has failed the fleet may take to give its agent up.
const lossTime = 2 * time.Second

// member is an agent that has been invited to the job. Any goroutine may use it.
type member struct {
	*fleet.Agent
	// kept and programs are from its answer, and do not change.
	kept     map[chunk.ID]bool
	programs []streaming.ProgramsState
	// briefings is indexed by step.
	briefings []briefing
}

// briefing is what an agent has been told of a step. It is told only what its own attempts need.
type briefing struct {
	mutex          sync.Mutex // held during a call
	planned        atomic.Bool
	shuffleVersion int
}

func newMember(agent *fleet.Agent, steps int) *member {
	return &member{Agent: agent, kept: map[chunk.ID]bool{}, briefings: make([]briefing, steps)}
}

func (m *member) learn(opened proto.Opened) {
	m.programs = opened.Programs
	for _, id := range opened.Kept {
		m.kept[id] = true
	}
}

func (m *member) isLost() bool {
	select {
	case <-m.Done():
		return true
	default:
		return false
	}
}

// failureOf returns the host's fault that a call's error stands for, or nil if
// the agent is lost or ctx has ended, as those have consequences of their own.
func (m *member) failureOf(ctx context.Context, err error) *streaming.Failure {
	if _, refused := errors.AsType[*rpc.RemoteError](err); !refused {
		select {
		case <-m.Done():
			return nil
		case <-ctx.Done():
			return nil
		case <-time.After(lossTime):
		}
	}
	return &streaming.Failure{Cause: "the agent failed: " + err.Error(), HostFault: true}
}

// brief tells the agent whichever of the two it has not heard. Either may be nil.
func (m *member) brief(ctx context.Context, step int, plan *proto.PlanStep, shuffle *proto.Shuffle) (*streaming.Failure, error) {
	b := &m.briefings[step]
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if plan != nil && !b.planned.Load() {
		outcome, err := rpc.Call[proto.Outcome](ctx, m.Client, proto.CallPlanStep, plan)
		if err != nil || outcome.Failure != nil {
			return outcome.Failure, err
		}
		b.planned.Store(true)
	}
	if shuffle != nil && shuffle.Version > b.shuffleVersion {
		if _, err := rpc.Call[proto.Done](ctx, m.Client, proto.CallShuffle, shuffle); err != nil {
			return nil, err
		}
		b.shuffleVersion = shuffle.Version
	}
	return nil, nil
}
