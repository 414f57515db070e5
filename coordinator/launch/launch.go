// Package launch starts an agent on another host, and gives a pipe to it.
package launch

import (
	"context"
	"errors"
	"io"

	"gomr/conf"
)

// AgentMarker, and a newline after it, is what `BINARY agent --link` prints before it speaks on stdin and stdout.
const AgentMarker = "gomr-agent-ready"

// ErrRefused is matched by the errors of launches that are not worth a second try.
var ErrRefused = errors.New("refused")

// Launcher starts agents. It holds nothing open but for the sake of its pipes.
type Launcher interface {
	// Launch returns a pipe to a started agent, past its marker. It may be called for all hosts at once, and
	// bounds its own waits; ctx ends only the launch. An error is one line, without the host's name.
	//
	// The pipe's Close ends a Read or Write in progress, and does not block. Its Read gives io.EOF
	// if the agent ended well, and otherwise says why it ended.
	Launch(ctx context.Context, host string) (io.ReadWriteCloser, error)
}

// Asker puts questions to the user, one at a time. A launcher's deadlines stand still meanwhile.
type Asker interface {
	// Confirm asks a question, which ends in a question mark, to be answered with yes or no.
	Confirm(ctx context.Context, question string) (bool, error)
	// Secret reads a line without echo. The prompt ends in a colon and a space.
	Secret(ctx context.Context, prompt string) (string, error)
}

// New returns the launcher that how describes. The asker is nil where there is no terminal.
func New(how conf.Launcher, environ []string, asker Asker) (Launcher, error) {
	return nil, errors.ErrUnsupported
}
