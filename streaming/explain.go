package streaming

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"al.essio.dev/pkg/shellescape"

	"gomr/dfs/chunk"
	"gomr/streaming/frame"
	"gomr/streaming/proc"
)

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// explain turns what ended an attempt into its failure.
func (t *task) explain(err error) *Failure {
	failure, ok := errors.AsType[*Failure](err)
	if !ok {
		failure = &Failure{Cause: err.Error(), Permanent: !isTransient(err)}
	}
	failure.Index = t.index
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		if path, ok := errors.AsType[*fs.PathError](err); ok && strings.HasPrefix(path.Path, t.attempt.OutputDir) {
			failure.Hints = []string{"The disk that is to hold " + t.showPath(t.job.Output.Path) + " is full. Free some space, or choose another -output."}
		} else {
			failure.Hints = []string{"The scratch disk is full. Free some space, or choose a larger one with --scratch."}
		}
	case errors.Is(err, chunk.ErrCorrupt):
		failure.Hints = []string{"Shuffle data was damaged on the scratch disk. Run the job again, perhaps with another --scratch."}
	}
	return failure
}

// isTransient says whether an error that is no program's fault may go away by itself.
func isTransient(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno.Temporary() || slices.Contains([]syscall.Errno{syscall.EIO, syscall.ENOMEM, syscall.ESTALE, syscall.ETXTBSY}, errno)
}

func isProgramFault(err error) bool {
	return is[*proc.StartError](err) || is[*proc.ExitError](err) || is[*proc.TimeoutError](err) || is[*proc.UnreadError](err) || isBadOutput(err)
}

func isBadOutput(err error) bool {
	return is[*frame.BadStreamError](err) || is[*frame.RecordLimitError](err)
}

func (j *Job) programFailure(role string, command *proc.Command, err error, stderr string) *Failure {
	name := "the " + role + " `" + command.String() + "` "
	failure := &Failure{Cause: name + err.Error(), Stderr: stderr, Hints: command.Hints(err)}
	suspects := missingNames(stderr)
	if start, ok := errors.AsType[*proc.StartError](err); ok {
		failure.Permanent, suspects = true, []string{start.Missing}
	}
	if file := j.unshipped(suspects, command.Dir); file != "" {
		failure.Hints = append(failure.Hints, file+" is here but was not shipped, and tasks run in folders of their own. Add "+shippingOption(file)+" before the other options.")
	}
	switch {
	case isBadOutput(err):
		failure.Cause, failure.Permanent = name+"wrote bad output: "+err.Error(), true
	case is[*proc.TimeoutError](err):
		failure.Hints = append(failure.Hints, "To wait longer, set -D mapreduce.task.timeout=MILLISECONDS; 0 waits for ever.")
	case is[*proc.UnreadError](err):
		failure.Hints = append(failure.Hints, "A stage of a pipeline may have crashed. If it stops early on purpose, as head does, set -D gomr.unread.ok=true.")
	}
	return failure
}

// missingNames returns the words that may name a file in lines that say one is missing.
func missingNames(stderr string) []string {
	complaints := []string{"no such file", "not found", "no module named", "cannot open", "can't open", "cannot find", "can't locate", "cannot load"}
	var names []string
	for line := range strings.Lines(stderr) {
		lower := strings.ToLower(line)
		if !slices.ContainsFunc(complaints, func(c string) bool { return strings.Contains(lower, c) }) {
			continue
		}
		for _, word := range strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n'\"`:,()[]‘’", r) }) {
			names = append(names, word, word+".py", word+".js", word+".rb")
		}
	}
	return names
}

// unshipped returns the first name that the starting folder holds and the task's does not.
func (j *Job) unshipped(names []string, work string) string {
	for _, name := range names {
		if name = filepath.Clean(strings.TrimPrefix(name, work+"/")); !filepath.IsLocal(name) {
			continue
		}
		_, here := os.Stat(filepath.Join(j.Dir, name))
		if _, there := os.Stat(filepath.Join(work, name)); here == nil && there != nil {
			return name
		}
	}
	return ""
}

// shippingOption returns the option that shows a file to tasks under its relative name.
func shippingOption(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return "-files " + shellescape.Quote(top)
}

// showPath shortens a path beneath the starting folder.
func (t *task) showPath(path string) string { return strings.TrimPrefix(path, t.job.Dir+"/") }

// replayCommand returns a command as it would run in the starting folder, where
// shipped files have their own paths.
func (t *task) replayCommand(argv []string) string {
	argv = slices.Clone(argv)
	for i, word := range argv {
		for _, file := range t.job.Files {
			if file.Unpack || filepath.Clean(word) != file.Name {
				continue
			}
			if argv[i] = t.showPath(file.Path); i == 0 && !strings.Contains(argv[i], "/") {
				argv[i] = "./" + argv[i]
			}
		}
	}
	return shellescape.QuoteCommand(argv)
}
