package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"gomr/conf"
	"gomr/coordinator"
	"gomr/coordinator/commit"
	"gomr/coordinator/schedule"
	"gomr/streaming"
	"gomr/streaming/input"
)

// exitStatus returns the status of a job that ended in err.
func exitStatus(err error) int {
	_, badOutput := errors.AsType[*commit.PathError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case badOutput || errors.Is(err, input.ErrBadPath):
		return exitBadPath
	default:
		return exitFailed
	}
}

// describeError words an error that needs no more than its own text. Lines
// after the first are indented, so that none can pass for a message of its own.
func describeError(err error) string {
	var p page
	prefix := "gomr: "
	for line := range strings.Lines(err.Error()) {
		p.line(prefix + escape(strings.TrimSuffix(line, "\n")))
		prefix = "      "
	}
	return p.String()
}

// describeFailure words the end of a job that did not succeed: the first cause,
// the place, and the way out.
func describeFailure(job *conf.Step, err error) string {
	var (
		p        page
		task     *coordinator.TaskError
		start    *coordinator.StartError
		path     *commit.PathError
		conflict *commit.ConflictError
	)
	switch {
	case errors.As(err, &path):
		return describeBadOutput(job, path)
	case errors.Is(err, input.ErrBadPath), errors.Is(err, commit.ErrNotDurable):
		return describeError(err)
	case errors.Is(err, context.Canceled):
		p.line("Interrupted.")
	case errors.As(err, &task):
		p.line(escape(task.Error()))
		explain(&p, task.Failure)
		p.row("tries", whyNoRetry(task)...)
		if task.Log != "" {
			p.row("log", showPath(job.Dir, task.Log))
		}
	case errors.As(err, &start):
		p.line(escape(start.Error()))
		explain(&p, start.Failure)
	case errors.As(err, &conflict):
		p.line("gomr: " + escape(conflict.Error()))
		p.row("hint", "Give each task's side files names of their own, for example with $mapreduce_task_id.")
	default:
		p.WriteString(describeError(err))
	}
	p.line("Nothing was written to " + showPath(job.Dir, job.Output.Path) + ".")
	return p.String()
}

func explain(p *page, failure *streaming.Failure) {
	if failure.Input != "" {
		p.row("input", escape(failure.Input))
	}
	var stderr []string
	for line := range strings.Lines(failure.Stderr) {
		stderr = append(stderr, defuseHeader(escapeKeepingTabs(withoutLineEnd(line))))
	}
	p.row("stderr", stderr...)
	for _, hint := range failure.Hints {
		p.row("hint", escape(hint))
	}
	if failure.Replay != "" {
		p.row("replay", escapeCommand(failure.Replay))
	}
}

func whyNoRetry(failure *coordinator.TaskError) []string {
	switch {
	case failure.Reason == schedule.Repeated:
		return []string{fmt.Sprintf("%d; the failure repeats, and no %s has succeeded", failure.Tries, failure.Phase)}
	case failure.Reason == schedule.Exhausted && failure.Tries > 1:
		return []string{fmt.Sprintf("%d, all that mapreduce.%s.maxattempts allows", failure.Tries, failure.Phase)}
	default:
		return nil
	}
}

func describeBadOutput(job *conf.Step, bad *commit.PathError) string {
	output, obstacle := showPath(job.Dir, bad.Output), showPath(job.Dir, bad.Obstacle)
	taken := errors.Is(bad, fs.ErrExist)
	cause := bad.Err
	if detailed, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = detailed.Err // its path is the staging's, or has been said
	}
	switch {
	case taken && bad.Obstacle == bad.Output:
		return fmt.Sprintf("gomr: the output %s already exists; remove it, or name another with -output\n", output)
	case taken:
		return fmt.Sprintf("gomr: the output %s cannot be made: %s is not a folder\n", output, obstacle)
	case bad.Obstacle == bad.Output:
		return fmt.Sprintf("gomr: the output %s cannot be made: %s\n", output, escape(cause.Error()))
	default:
		return fmt.Sprintf("gomr: the output %s cannot be made in %s: %s\n", output, escape(bad.Obstacle), escape(cause.Error()))
	}
}
