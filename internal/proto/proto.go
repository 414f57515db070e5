// Package proto holds the messages between coordinator and agent, as plain data.
//
// The coordinator makes every call, in this order for one job: OpenJob, Run
// for each map, Shuffle, Run for each reduce, CloseJob. All but Run are idempotent.
package proto

import (
	"gomr/dfs/chunk"
	"gomr/streaming"
)

// Version changes whenever a message does.
const Version = 1

// The calls, each with its request and its reply.
const (
	CallHello    = "hello"     // Hello -> Resources
	CallOpenJob  = "open-job"  // streaming.Job -> Opened
	CallRun      = "run"       // Run -> a stream of Event
	CallShuffle  = "shuffle"   // Shuffle -> Done
	CallCloseJob = "close-job" // CloseJob -> Done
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

// Opened says whether the job's files were shipped and its programs can start.
type Opened struct {
	Failure *streaming.Failure
}

// Run starts an attempt. Abandoning the call kills it.
type Run struct {
	JobID   string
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

// Shuffle names the winning maps' chunks in order of split, once for all reducers.
type Shuffle struct {
	JobID      string
	MapOutputs []chunk.ID
}

// CloseJob kills a job's attempts, waits for them, and removes its scratch.
type CloseJob struct {
	JobID string
}

// Done is the reply of a call that has nothing to say.
type Done struct{}
