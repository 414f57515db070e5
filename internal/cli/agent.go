package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gomr/agent"
	"gomr/agent/guard"
	"gomr/conf"
	"gomr/coordinator/launch"
)

const agentUsage = `Usage: gomr agent --link

Runs tasks on this machine for a coordinator at the other end of stdin and stdout, until
stdin ends. There is no need to start it: gomr run --hosts a,b,c copies gomr to each host
and does so. The manual is docs/hosts.md in gomr's source.
`

// isAgentLink reports whether args are those with which a launcher starts either binary.
func isAgentLink(args []string) bool { return slices.Equal(args, []string{"agent", "--link"}) }

// describeAgent answers whoever types the command.
func describeAgent(args []string, stdout, stderr io.Writer) int {
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		return answer(stdout, stderr, agentUsage)
	}
	say(stderr, agentUsage)
	return exitUsage
}

// runAgent serves a coordinator on the process's own stdin and stdout. What
// ends it is one line on stderr, which the launcher gives as the host's reason.
func runAgent(stderr io.Writer) int {
	if isTerminal(os.Stdin) {
		say(stderr, agentUsage)
		return exitUsage
	}
	return guard.Run(func(ctx context.Context) int {
		if err := serveLink(ctx); err != nil {
			say(stderr, escape(strings.ReplaceAll(err.Error(), "\n", "; "))+"\n")
			return exitFailed
		}
		return exitOK
	})
}

func serveLink(ctx context.Context) error {
	link, err := takeStdio()
	if err != nil {
		return err
	}
	defer func() { _ = link.Close() }()
	if _, err := io.WriteString(link, launch.AgentMarker+"\n"); err != nil {
		return err
	}
	dir, _ := os.Getwd() // a login's folder may be gone, and only relative settings need it
	settings, err := conf.AgentSettings(cmp.Or(dir, "/"), os.Environ())
	if err != nil {
		return fmt.Errorf("the host's own settings are wrong: %w", err)
	}
	return agent.Serve(ctx, link, settings, true)
}

// stdio is what were a process's stdin and stdout. Its Close ends a Read or Write in progress.
type stdio struct{ in, out *os.File }

func (s stdio) Read(data []byte) (int, error)  { return s.in.Read(data) }
func (s stdio) Write(data []byte) (int, error) { return s.out.Write(data) }
func (s stdio) Close() error                   { return errors.Join(s.in.Close(), s.out.Close()) }

// takeStdio moves stdin and stdout where no library and no child finds them.
// From then on stdin is empty, and what is printed goes to stderr.
func takeStdio() (stdio, error) {
	empty, err := os.Open(os.DevNull)
	if err != nil {
		return stdio{}, err
	}
	defer func() { _ = empty.Close() }()
	in, err := takeDescriptor(unix.Stdin, int(empty.Fd()), "stdin")
	if err != nil {
		return stdio{}, err
	}
	out, err := takeDescriptor(unix.Stdout, unix.Stderr, "stdout")
	return stdio{in, out}, err
}

func takeDescriptor(fd, replacement int, name string) (*os.File, error) {
	taken, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = cmp.Or(unix.SetNonblock(taken, true), unix.Dup2(replacement, fd))
	}
	if err != nil {
		return nil, os.NewSyscallError("taking "+name, err)
	}
	return os.NewFile(uintptr(taken), name), nil
}
