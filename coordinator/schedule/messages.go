package schedule

import "gomr/streaming"

// AgentID names an agent.
type AgentID string

// Task names a task by its place, from 0, among those of its phase.
type Task struct {
	Step   int
	Phase  streaming.Phase
	Number int
}

// Attempt names one try, from 0, at a task.
type Attempt struct {
	Task
	Try int
}

// Event is something that has happened.
type Event interface{ event() }

// AgentJoined offers an agent's slots, and the bytes that its programs may share.
type AgentJoined struct {
	Agent  AgentID
	Slots  int
	Memory int64
}

// Succeeded says that a running attempt has left its result.
type Succeeded struct {
	Attempt Attempt
}

// Failed says that a running attempt has failed.
type Failed struct {
	Attempt Attempt
	// Cause is equal for failures that are alike.
	Cause string
	// Permanent is set where another attempt would meet the same end.
	Permanent bool
}

// Prepared says that a Prepare action is done, and gives the phase's tasks.
type Prepared struct {
	Step  int
	Phase streaming.Phase
	Tasks []Work
}

// Work describes a task.
type Work struct {
	// Size is its bytes of input, if known.
	Size int64
	// Done is set if an earlier run has left its result.
	Done bool
	// Attempts is the number of its failures that ends the job.
	Attempts int
	// Memory is the bytes that it needs, or 0, and CPUs the slots that it takes; 0 is 1.
	Memory int64
	CPUs   int
}

func (AgentJoined) event() {}
func (Succeeded) event()   {}
func (Failed) event()      {}
func (Prepared) event()    {}

// Action is something for the caller to do.
type Action interface{ action() }

// Start runs an attempt. Its end comes back as Succeeded or Failed.
type Start struct {
	Attempt Attempt
	Agent   AgentID
}

// Prepare asks for the tasks of a phase, now that all that it reads is there.
// Its end comes back as Prepared.
type Prepare struct {
	Step  int
	Phase streaming.Phase
}

// Finish says that all of a step's tasks have succeeded. It comes before the
// Prepare of any step that needs this one.
type Finish struct {
	Step int
}

// Commit publishes the outputs. Every task has succeeded, and no action follows.
type Commit struct{}

// Abort stops all attempts, because of the failure that Step was just given.
// No action follows.
type Abort struct {
	Reason Reason
}

func (Start) action()   {}
func (Prepare) action() {}
func (Finish) action()  {}
func (Commit) action()  {}
func (Abort) action()   {}

// Reason says why a failed task is not tried again.
type Reason uint8

// The reasons.
const (
	Permanent Reason = iota // another attempt would meet the same end
	Exhausted               // the task has had all its attempts
	Repeated                // it failed twice alike, and no task of its phase has succeeded
)
