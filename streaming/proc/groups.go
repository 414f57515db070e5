package proc

// Groups keeps track of running process groups, so that someone can still kill
// them when gomr itself is killed. It must be safe for concurrent use.
type Groups interface {
	// Add notes a group, and returns the function that forgets it.
	Add(pgid int) (remove func())
}
