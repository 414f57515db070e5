package proc

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"al.essio.dev/pkg/shellescape"

	"gomr/conf"
	"gomr/conf/shell"
)

// String returns the command as one would type it in a shell.
func (c *Command) String() string {
	if c.Script != nil {
		return strings.TrimSpace(c.Script.Text)
	}
	return shellescape.QuoteCommand(c.Argv)
}

// Hints returns likely ways out of a failure of this command, given the end of its stderr.
func (c *Command) Hints(failure error, stderr string, dialect conf.Dialect) []string {
	if memory, ok := errors.AsType[*MemoryError](failure); ok {
		return []string{memory.hint()}
	}
	var hints []string
	start, unstarted := errors.AsType[*StartError](failure)
	if unstarted && start.Hint != "" {
		return []string{start.Hint}
	}
	if unstarted && c.Script == nil && strings.Contains(c.Argv[0], "=") {
		return []string{"No shell reads the command. Set a variable with -cmdenv NAME=VALUE."}
	}
	if at := slices.IndexFunc(c.Argv, isShellOperator); at >= 0 && c.Script == nil {
		hints = append(hints, "No shell reads the command, so "+c.Argv[at]+" was passed as an argument. For a pipeline, write \"bash -o pipefail -c 'first | second'\", which unlike sh -c fails if any stage does.")
	}
	exit, ok := errors.AsType[*ExitError](failure)
	if !ok {
		return hints
	}
	words := c.Argv
	if c.Script != nil {
		words = nil
	}
	if exit.Part != nil {
		words = strings.Fields(exit.Part.Text)
		words = words[max(slices.Index(words, exit.Part.Program), 0):] // past any assignments
	}
	if script := c.scriptWithCRLF(words); script != "" {
		hints = append(hints, crlfHint(script))
	}
	if len(words) > 0 && c.lacksInterpreter(words[0]) {
		hints = append(hints, words[0]+" has no #! line, so sh ran it. Start it with one, such as #!/usr/bin/env python3.")
	}
	killed := exit.Status.Signaled() && exit.Status.Signal() == syscall.SIGKILL
	switch {
	case killed && dialect == conf.Native:
		hints = append(hints, "The system may have run out of memory. Declare each task's need in the step, as in `memory: 4GiB`, or run fewer at once with --slots.")
	case dialect == conf.Native:
		if hint := c.partHint(exit, words); hint != "" {
			hints = append(hints, hint)
		}
	case killed:
		hints = append(hints, "The system may have run out of memory. Run fewer tasks at once with --slots, or declare their need with -D mapreduce.map.memory.mb or mapreduce.reduce.memory.mb.")
	case exit.Status.ExitStatus() == 1 && mentionsGrep(words) && stderr == "":
		hints = append(hints, "grep exits with 1 when no line of its split matches. To allow that, write \"sh -c 'grep ... || test $? = 1'\", or set -D stream.non.zero.exit.is.failure=false.")
	}
	return hints
}

// partHint explains a status that may not be the failure that it seems.
func (c *Command) partHint(exit *ExitError, words []string) string {
	part, status := exit.Part, exit.Status.ExitStatus()
	if part == nil || len(words) == 0 {
		return ""
	}
	name := filepath.Base(words[0])
	allow := fmt.Sprintf(" To allow that, add `ok_exit: {%s: [%d]}` to the step.", name, status)
	switch {
	case couldNotStart(status) && part.Program != "":
		if fault := c.checkPart(part.Program); fault != nil {
			return strings.TrimSpace("With the PATH and the folder that the task starts in, " + fault.Reason + ". " + fault.Hint)
		}
	case status == 1 && (name == "[" || name == "test"):
		return "A test that stands alone or before && must hold. For a condition, write `if ...; then ...; fi`."
	case status == 1 && (name == "diff" || name == "cmp"):
		return name + " exits with 1 when its inputs differ." + allow
	case status == 1 && name == "expr":
		return "expr exits with 1 when its result is 0 or empty." + allow
	case status == 1 && name == "read":
		return "read exits with 1 at the end of its input." + allow
	case (status == 1 || status == 123) && mentionsGrep(words) && !slices.Contains(part.OK, 1):
		return "The grep inside it may only have found nothing." + allow
	case status == 120 && slices.Contains(part.OK, shell.SIGPIPE):
		return "Python exits with 120 when a later stage, such as head, has stopped reading. To end quietly then, call signal.signal(signal.SIGPIPE, signal.SIG_DFL) first."
	}
	return ""
}

func isShellOperator(word string) bool {
	return slices.Contains([]string{"|", "||", "&&", ">", ">>", "<", "2>&1"}, word)
}

func mentionsGrep(words []string) bool {
	return slices.ContainsFunc(strings.Fields(strings.Join(words, " ")), func(word string) bool {
		return slices.Contains([]string{"grep", "egrep", "fgrep", "rg"}, filepath.Base(strings.TrimLeft(word, `'"`)))
	})
}

// lacksInterpreter says whether a program is a script for another language than sh's that does not say so.
func (c *Command) lacksInterpreter(program string) bool {
	head := headOf(c.resolve(program))
	return slices.Contains([]string{".py", ".rb", ".pl", ".js", ".awk", ".R"}, filepath.Ext(program)) && len(head) > 0 && !bytes.HasPrefix(head, []byte("#!"))
}

// scriptWithCRLF returns the program, or the script that a shell is given, if
// its first line ends in CR LF.
func (c *Command) scriptWithCRLF(argv []string) string {
	words := argv[:min(len(argv), 1)]
	if len(argv) > 1 && slices.Contains([]string{"sh", "bash", "dash", "zsh", "."}, filepath.Base(argv[0])) {
		words = argv[1:]
	}
	for _, word := range words {
		if line, _, _ := bytes.Cut(headOf(c.resolve(word)), []byte("\n")); bytes.HasSuffix(line, []byte("\r")) {
			return word
		}
	}
	return ""
}
