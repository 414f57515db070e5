// Package proto holds the messages between coordinator and agent, as plain data.
//
// The coordinator makes every call. Between a job's OpenJob and CloseJob, each
// of its steps has, in this order: PlanStep if need be, Run for each map, Shuffle,
// Run for each reduce, CloseStep. Steps may overlap. All but Run are idempotent.
package proto

import "gomr/streaming"

// Version changes whenever a message does.
const Version = 2

// The calls, each with its request and its reply.
const (
	CallHello     = "hello"      // Hello -> Resources
	CallOpenJob   = "open-job"   // OpenJob -> Opened
	CallPlanStep  = "plan-step"  // PlanStep -> Opened
	CallRun       = "run"        // Run -> a stream of Event
	CallShuffle   = "shuffle"    // Shuffle -> Done
	CallCloseStep = "close-step" // CloseStep -> Done
	CallCloseJob  = "close-job"  // CloseJob -> Done
)

// Hello starts a link. An agent of another version refuses it.
type Hello struct {
	Version int
}

// Resources is what an agent offers.
type Resources struct {
	Host  string
	Slots int
	// Memory is the bytes that tasks' programs may share.
	Memory int64
	// Scratch is the folder that the agent's scratch lies under, and
	// ScratchFree the bytes free there, or -1 if unknown.
	Scratch     string
	ScratchFree int64
}

// OpenJob ships every step's files and checks its programs. A file that is
// another step's output is empty until PlanStep.
type OpenJob struct {
	JobID string
	Steps []streaming.Step
	// ChunkDir, unless empty, is the folder of the job's chunks, and is not the
	// agent's to remove.
	ChunkDir string
}

// Opened says whether files were shipped and programs can start.
type Opened struct {
	Failure *streaming.Failure
	// Step is the number of the step that Failure is about, or NoStep.
	Step int
}

// NoStep stands for the whole job.
const NoStep = -1

// StepID names a step by its place among OpenJob's.
type StepID struct {
	JobID  string
	Number int
}

// PlanStep gives a step what OpenJob could not know: its numbers of splits and
// reducers, and its files' Parts.
type PlanStep struct {
	StepID
	Step streaming.Step
}

// Run starts an attempt. Abandoning the call kills it.
type Run struct {
	StepID
	Attempt streaming.Attempt
}

// Event is news of a running attempt. The last one, and only that, has a
// Result or a Failure, and the attempt's slot is free by then.
type Event struct {
	Progress float64
	Status   string
	Stderr   []byte
	Result   *streaming.Result
	Failure  *streaming.Failure
}

// Shuffle says what a step's reducers read, once for all of them.
type Shuffle struct {
	StepID
	Shuffled streaming.Shuffled
}

// CloseStep removes the shipped files and task folders of a step that has no
// attempt left to run. Its chunks stay.
type CloseStep struct {
	StepID
}

// CloseJob kills a job's attempts, waits for them, and removes its scratch.
type CloseJob struct {
	JobID string
}

// Done is the reply of a call that has nothing to say.
type Done struct{}
