package proto

import (
	"fmt"
	"strings"

	"gomr/dfs/replica"
)

// A driver's calls.
const (
	CallMembers = "members" // to the head: Done -> a stream of []Member, at once and after each change
	CallSession = "session" // to a standing agent, as a peer: Session -> a pipe for a link
)

// Standing is the cluster whose store an agent is to open. With no Identity it
// opens whatever store is there, so that the cluster can be recovered from it.
type Standing struct {
	Identity replica.Identity
	Name     string
}

// Member is a host of a standing cluster.
type Member struct {
	Host string
	// Agent is empty if it has none. Then one is Awaited, or else Reason says why not.
	Agent   AgentID
	Awaited bool
	Reason  string
}

// Session opens a link to a standing agent. Of its Hello, only Version, Agent and Lease count.
type Session struct {
	// Driver is the same for all of a driver's sessions, and for no others. A new
	// one starts when the last has been ended, and has let go of its kept stores.
	Driver string
}

// sessionMark is in no host's name, and so in no agent's id.
const sessionMark = "~"

// SessionID returns the id of a driver's nth session, which is with agent.
func SessionID(agent AgentID, driver string, n int64) AgentID {
	return AgentID(fmt.Sprintf("%s%s%s.%d", agent, sessionMark, driver, n))
}

// AgentBehind returns the agent that a session is with. Any other id is returned as it is.
func AgentBehind(id AgentID) AgentID {
	agent, _, _ := strings.Cut(string(id), sessionMark)
	return AgentID(agent)
}

// ShareName is the name under which peers find the chunks that holder has of a job.
func ShareName(holder AgentID, jobID string) string { return string(holder) + " " + jobID }
