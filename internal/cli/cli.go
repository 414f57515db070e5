// Package cli holds gomr's commands and all that they print.
//
// Help and the version go to stdout, and everything else to stderr. Whatever
// comes from a user's programs, files or arguments is escaped on its way there.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"gomr/agent/guard"
)

// The exit statuses. Those of the streaming command are Hadoop's, which has no
// exitUsage: a wrong option is exitFailed there.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitBadPath     = 5
	exitInterrupted = 130
)

const usage = `gomr runs map and reduce pipelines of ordinary programs.

Usage:
  gomr streaming OPTION...   run a job from Hadoop Streaming's command line; also gomr-streaming
  gomr help [streaming]      show this text, or the options of a job
  gomr version               show the version

Example:
  gomr streaming -input logs -output counts -mapper 'cut -f1' -reducer 'uniq -c'
`

// Main runs the command that args name, and returns the process's exit status.
func Main(args []string) int { return dispatch(args, os.Stdout, os.Stderr) }

func dispatch(args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		say(stderr, usage)
		return exitUsage
	}
	command, rest := args[0], args[1:]
	switch command {
	case "streaming":
		return guard.Run(func(ctx context.Context) int { return runStreaming(ctx, rest, stdout, stderr) })
	case "help", "-h", "-help", "--help":
		switch {
		case len(rest) == 0 || rest[0] == "help" || rest[0] == "version":
			say(stdout, usage)
			return exitOK
		case rest[0] == "streaming":
			return runStreaming(context.Background(), []string{"-help"}, stdout, stderr)
		}
		command = rest[0]
	case "version", "-version", "--version":
		say(stdout, fmt.Sprintf("gomr %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH))
		return exitOK
	}
	hint := "`gomr help` lists the commands"
	if strings.HasPrefix(command, "-") {
		hint = "a job's options follow the command: gomr streaming " + escape(command) + " ..."
	}
	say(stderr, fmt.Sprintf("gomr: unknown command `%s`; %s\n", escape(command), hint))
	return exitUsage
}

// version returns what the Go toolchain made of the repository's tag and commit.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

// say writes a message. If nobody is there to read it, the job goes on regardless.
func say(w io.Writer, text string) { _, _ = io.WriteString(w, text) }
