package schedule

import (
	"gomr/dfs/chunk"
	"gomr/streaming"
)

// AgentID names an agent. One that has been lost never joins again.
type AgentID = chunk.Holder

// Task names a task by its place, from 0, among those of its phase.
type Task struct {
	Step   int
	Phase  streaming.Phase
	Number int
}

// Attempt names one try at a task. Tries count from 0, whatever ended the earlier ones.
type Attempt struct {
	Task
	Try int
}

// Output is one agent's copy of the chunks that an attempt has left.
type Output struct {
	Attempt Attempt
	Agent   AgentID
}

// Event is something that has happened.
type Event interface{ event() }

// AgentJoined offers an agent's slots, and the bytes that its programs may share.
type AgentJoined struct {
	Agent AgentID
	// Host is equal for the agents that follow one another on a host.
	Host   string
	Slots  int
	Memory int64
}

// AgentLost ends an agent's attempts, and takes its chunks with it.
type AgentLost struct {
	Agent AgentID
}

// Prepared gives tasks of the phase that a Prepare action has asked for. One
// that has More is the only event that must not come twice.
type Prepared struct {
	Step  int
	Phase streaming.Phase
	// Tasks follow those of any earlier Prepared of the phase.
	Tasks []Work
	// Expansions, in the first Prepared of a map phase, are the step's tasks of
	// phase Expand. They go before its maps, and run beside them.
	Expansions []Work
	// More says that another Prepared will bring further maps, as the expansions
	// yield them. The last may come before or after the last expansion's Succeeded.
	More bool
}

// Work describes a task.
type Work struct {
	// Size is its bytes of input, if known.
	Size int64
	// Reads lists the tasks whose chunks a map reads: an earlier step's, or one
	// of its own step's expansions. An expansion's can be read while its first
	// attempt runs; if that ends badly, only once another has succeeded.
	Reads []Task
	// Near lists the hosts on which most of its input is stored, if that is in the cluster's file system.
	Near []string
	// Attempts is the number of its failures that ends the job.
	Attempts int
	// Memory is the bytes that it needs, or 0, and CPUs the slots that it takes; 0 is 1.
	Memory int64
	CPUs   int
	// Speculate allows a second attempt beside one that lags.
	Speculate bool

	// Done is set if an earlier run has left its result. That counts as try 0,
	// with Digest, and with its chunks, if the task has any, on Holders.
	Done    bool
	Digest  uint64
	Holders []AgentID
}

// Progressed gives the share of its input that a running attempt has read.
type Progressed struct {
	Attempt Attempt
	Share   float64
}

// Succeeded says that an attempt has left its result.
type Succeeded struct {
	Attempt Attempt
	// Digest is equal for attempts of a map that give reducers the same records.
	Digest uint64
}

// Failed says that an attempt has failed by the fault of its program or its input.
type Failed struct {
	Attempt Attempt
	// Cause is equal for failures that are alike.
	Cause string
	// Permanent is set where another attempt would meet the same end.
	Permanent bool
}

// Lost says that an attempt has ended by the cluster's fault: its host's, that
// of the copies which it could not read, or with neither its link's.
type Lost struct {
	Attempt Attempt
	// HostFault says that its host cannot do the job's work, as with a full disk.
	HostFault bool
	// Unread lists copies that are missing, damaged or out of reach. It may be
	// empty, or name ones that have been replaced since.
	Unread []Output
}

// Damaged lists copies that were found bad by someone who could do without them.
type Damaged struct {
	Copies []Output
}

// Copied says how a Copy action has ended.
type Copied struct {
	Copy Output
	OK   bool
	// Unread is as in [Lost]. If it is empty, a copy that is not OK was its maker's fault.
	Unread []Output
}

// Tick lets time pass. It should come a few times a second: only then do
// twins start, a task that has lost several agents start again, and an agent that
// has Lost an attempt to its link get another.
type Tick struct{}

func (AgentJoined) event() {}
func (AgentLost) event()   {}
func (Prepared) event()    {}
func (Progressed) event()  {}
func (Succeeded) event()   {}
func (Failed) event()      {}
func (Lost) event()        {}
func (Damaged) event()     {}
func (Copied) event()      {}
func (Tick) event()        {}
