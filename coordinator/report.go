package coordinator

import (
	"fmt"
	"time"

	"gomr/coordinator/schedule"
	"gomr/internal/proto"
	"gomr/streaming"
	"gomr/streaming/input"
)

// Observer follows a running job. Its methods may be called from any goroutine,
// and their texts may hold any bytes of the user's.
type Observer interface {
	// Planned comes once, before any task starts.
	Planned(plan Plan)
	// Progress comes often, and must return quickly.
	Progress(progress Progress)
	// Stderr gives whole lines of a task's programs. It must not keep them.
	Stderr(task string, lines []byte)
	// Retrying tells of a failure after which the task is tried again.
	Retrying(failure *TaskError)
	// Warning tells of something that should not wait for the job's end.
	Warning(text string)
}

// Plan is what a job is about to do.
type Plan struct {
	ID    string
	Input *input.Listing
	// MapTasks is how many groups the input's splits run in.
	MapTasks int
	Agent    proto.Resources
	Staging  string
	// Logs is the folder of the attempts' logs, or empty if none are kept.
	Logs string
}

// Progress is how far a job has come.
type Progress struct {
	// Phases is indexed by [streaming.Phase].
	Phases [2]PhaseProgress
}

// PhaseProgress is how far one phase has come.
type PhaseProgress struct {
	// Done and Total count splits or partitions.
	Done, Total int
	// Share is the part of the phase's work that is done, from 0 to 1.
	Share float64
	// Status is the latest that any of its programs has reported.
	Status string
}

// Report describes a job that has succeeded.
type Report struct {
	Plan
	// Counters are the totals of the winning attempts.
	Counters streaming.Counters
	// Partitions holds each reducer's number of input records.
	Partitions []int64
	// HeavyKeys are the most frequent keys of all reducers, the heaviest first.
	HeavyKeys []streaming.KeyCount
	// OutputFiles counts the files that tasks gave to the output.
	OutputFiles int
	// Retries counts the attempts that failed.
	Retries int
	// Warnings are the winning attempts', each once and up to a bound, past which
	// MoreWarnings is set.
	Warnings     []string
	MoreWarnings bool
	// Total is the time from submission to retirement, which includes the others.
	Map, Reduce, Commit, Total time.Duration
}

// StartError says that a job's files could not be shipped or its programs cannot start.
type StartError struct {
	*streaming.Failure
	Host string
}

func (e *StartError) Error() string {
	return fmt.Sprintf("the job failed on %s before any task ran: %s", e.Host, e.Cause)
}

// TaskError says that an attempt failed.
type TaskError struct {
	*streaming.Failure
	Phase streaming.Phase
	Host  string
	// Tries is how often the task has failed.
	Tries int
	// Reason says, where the failure ends the job, why there is no further try.
	Reason schedule.Reason
	// Log is the file that holds the attempt's stderr, or empty if there is none.
	Log string
}

func (e *TaskError) Error() string {
	return fmt.Sprintf("%s %d failed on %s: %s", e.Phase, e.Index, e.Host, e.Cause)
}
