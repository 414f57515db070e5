package schedule

import "gomr/streaming"

// Action is something for the caller to do.
type Action interface{ action() }

// Start runs an attempt. All that it reads has a copy on a live agent. Its end
// comes back as Succeeded, Failed or Lost, unless it is killed first.
type Start struct {
	Attempt Attempt
	Agent   AgentID
	// Failures is how many of the task's Attempts are spent, since it last had a winner.
	Failures int
	// Twin says that it runs beside an attempt that lags.
	Twin bool
}

// Kill stops an attempt, whose news no longer counts. Each of a lost agent's gets one too.
type Kill struct {
	Attempt Attempt
}

// Accept makes the attempt that has just Succeeded its task's winner. The task has no other.
type Accept struct {
	Attempt Attempt
}

// Revoke says that a task's winner no longer counts, and that the task will run again.
type Revoke struct {
	Task Task
	// Stale says that it is a reducer, and that a map has given other records the second time.
	Stale bool
}

// Copy has an agent fetch a winner's chunks from their [Scheduler.Holders]. Its
// end comes back as Copied, unless the agent is lost first.
type Copy struct {
	Copy Output
}

// SetAside says that a host gets no more tasks while any other can take them.
// It still serves its chunks.
type SetAside struct {
	Host string
	// Witness is the attempt on that host whose end decided it or, where chunks
	// could not be read, the one that read or wrote them, wherever that ran.
	Witness Attempt
}

// Prepare asks for the tasks of a phase, now that all that it reads is there.
// It comes once for each phase, and its end comes back as Prepared.
type Prepare struct {
	Step  int
	Phase streaming.Phase
}

// Finish says that a step's winners are final, and that their chunks have two
// copies if two hosts can hold them. It comes before the Prepare of any step
// that needs this one.
type Finish struct {
	Step int
}

// Commit publishes the outputs. Every step has finished, and no action follows.
type Commit struct{}

// Abort stops all attempts. No action follows.
type Abort struct {
	Reason Reason
	// Attempt is the one whose end is to blame or, for OutputLost, the winner whose chunks are gone.
	Attempt Attempt
}

func (Start) action()    {}
func (Kill) action()     {}
func (Accept) action()   {}
func (Revoke) action()   {}
func (Copy) action()     {}
func (SetAside) action() {}
func (Prepare) action()  {}
func (Finish) action()   {}
func (Commit) action()   {}
func (Abort) action()    {}

// Reason says why a job cannot go on.
type Reason uint8

// The reasons.
const (
	Permanent    Reason = iota // another attempt would meet the same end
	Exhausted                  // the task has had all its attempts
	Repeated                   // it failed twice alike, on two hosts if there are, and no task of its phase has succeeded
	NoFitHost                  // the fault was the host's, and no other is left that has none
	LostTooOften               // the task or its output has been lost so often that it may be the cause
	OutputLost                 // no copy is left of a finished step's output, which is still needed
)
