package proc

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"al.essio.dev/pkg/shellescape"
)

// String returns the command as one would type it in a shell.
func (c *Command) String() string { return shellescape.QuoteCommand(c.Argv) }

// Hints returns likely ways out of a failure of this command.
func (c *Command) Hints(failure error) []string {
	var hints []string
	if start, ok := errors.AsType[*StartError](failure); ok && start.Hint != "" {
		return []string{start.Hint}
	}
	if at := slices.IndexFunc(c.Argv, isShellOperator); at >= 0 {
		hints = append(hints, "No shell reads the command, so "+c.Argv[at]+" was passed as an argument. For a pipeline, write \"sh -c 'first | second'\".")
	}
	exit, ok := errors.AsType[*ExitError](failure)
	if !ok {
		return hints
	}
	if script := c.scriptWithCRLF(); script != "" {
		hints = append(hints, crlfHint(script))
	}
	switch {
	case exit.Status.Signaled() && exit.Status.Signal() == syscall.SIGKILL:
		hints = append(hints, "The system may have run out of memory. Run fewer tasks at once with --slots, or declare their need with -D mapreduce.map.memory.mb or mapreduce.reduce.memory.mb.")
	case exit.Status.ExitStatus() == 1 && c.mentionsGrep():
		hints = append(hints, "grep exits with 1 when no line of its split matches. To allow that, write \"sh -c 'grep ... || test $? = 1'\", or set -D stream.non.zero.exit.is.failure=false.")
	}
	return hints
}

func isShellOperator(word string) bool {
	return slices.Contains([]string{"|", "||", "&&", ">", ">>", "<", "2>&1"}, word)
}

func (c *Command) mentionsGrep() bool {
	return slices.ContainsFunc(strings.Fields(strings.Join(c.Argv, " ")), func(word string) bool {
		return slices.Contains([]string{"grep", "egrep", "fgrep", "rg"}, filepath.Base(word))
	})
}

// scriptWithCRLF returns the program, or the script that a shell is given, if
// its first line ends in CR LF.
func (c *Command) scriptWithCRLF() string {
	words := c.Argv[:1]
	if slices.Contains([]string{"sh", "bash", "dash", "zsh"}, filepath.Base(c.Argv[0])) {
		words = c.Argv[1:]
	}
	for _, word := range words {
		if line, _, _ := bytes.Cut(headOf(c.resolve(word)), []byte("\n")); bytes.HasSuffix(line, []byte("\r")) {
			return word
		}
	}
	return ""
}
