package streaming

import "gomr/dfs/chunk"

// Failure says why an attempt failed, as plain data that survives the wire.
// Its texts may hold any bytes of the user's: escape them for a terminal.
type Failure struct {
	// Index is the split or partition that was being worked on.
	Index int
	// Replayable is set if a program failed or a record was refused, so that [Narrow] may find the records at fault.
	Replayable bool
	// Cause is the first thing that went wrong: "`m.py` exited with status 1".
	Cause string
	// Permanent is set where another attempt would meet the same end.
	Permanent bool
	// HostFault is set where the host is to blame, as for a full scratch disk, so that another might do better.
	HostFault bool
	// Unread lists the copies of chunks for want of which it failed.
	Unread []chunk.Copy
	// Input is the place in the input, if known: "a.log, at or before line 12".
	Input string
	// Stderr is the last few lines that the program wrote there.
	Stderr string
	// Hints are ways out, a sentence each.
	Hints []string
	// Missing lists relative names that the program seems to have looked for in
	// vain, for [Step.HintShipping].
	Missing []string
	// Replay, if known, is a shell command that gives the program the same input.
	Replay string

	// If it is Replayable, role says whose program failed, and kind is equal
	// for failures that seem to have one cause.
	role Role
	kind string
}

func (f *Failure) Error() string { return f.Cause }
