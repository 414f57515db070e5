package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"gomr/conf"
	"gomr/coordinator"
)

// runRun runs a job from a job file, a bundle or flags.
func runRun(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	command, status := parseJobCommand("run", args, stdout, stderr)
	if command == nil {
		return status
	}
	job := command.Job
	if command.Summary != "" {
		if err := checkSummaryPath(command.Summary); err != nil {
			say(stderr, describeSummaryError(job.Dir, command.Summary, err))
			return exitUsage
		}
	}

	journal := &journal{display: newDisplay(stderr, job, command.Warnings), started: time.Now()}
	journal.opening = func(plan coordinator.Plan) (text string) {
		if command.Verbose {
			text = describePlan(job, plan)
		}
		if command.Resume && !plan.Resumed {
			text += "gomr: there is nothing to resume: no unfinished run of this job, with these parameters, is kept; starting afresh\n"
		}
		return text
	}
	if command.Detach {
		if err := detach(ctx, command.Settings, journal.display, command.Resume, stdout); err != nil {
			say(stderr, describeEnd(job, err, command.Settings))
			return exitStatus(err, exitUsage)
		}
		return exitOK
	}
	result := &resultWriter{stdout: stdout, display: journal.display}
	report, err := runWhereSet(ctx, command.Settings, journal.display, journal, coordinator.Options{Keep: true, Resume: command.Resume}, result)
	journal.close()

	switch {
	case err != nil:
		say(stderr, describeEnd(job, err, command.Settings)+describeUnwritten(job, err)+describeWaysOut(command, args, endingOf(err)))
	case !command.Verbose && !publishes(job) && (report.Total < linePeriod || result.readerLeft.Load()):
		say(stderr, summarizeBriefly(job, report, command.Settings)) // it is a stage in a pipe
	default:
		say(stderr, summarize(job, report, command.Settings))
	}

	status = exitStatus(err, exitUsage)
	if command.Summary != "" {
		if err := writeSummary(command.Summary, journal.summary(report, err, time.Now())); err != nil {
			say(stderr, describeSummaryError(job.Dir, command.Summary, err))
			return max(status, exitFailed)
		}
	}
	return status
}

// parseJobCommand reads the arguments of run, try or check. If there is no job
// to go on with, it has said all, and returns nil and the exit status.
func parseJobCommand(name string, args []string, stdout, stderr io.Writer) (*conf.RunCommand, int) {
	dir, err := os.Getwd()
	if err != nil {
		say(stderr, describeError(err))
		return nil, exitFailed
	}
	command, err := conf.ParseRun(args, dir, os.Environ())
	if err == nil && command.Job == nil {
		return nil, answer(stdout, stderr, command.Help)
	}
	if err == nil {
		err = checkJobCommand(name, command)
	}
	if err != nil {
		say(stderr, describeFaults(err))
		return nil, exitUsage
	}
	return command, exitOK
}

func checkJobCommand(name string, command *conf.RunCommand) error {
	switch {
	case command.JSON && name != "check":
		return errors.New("--json belongs to `gomr check`; `gomr run --summary FILE` describes a run in JSON")
	case command.Resume && name != "run":
		return fmt.Errorf("--resume belongs to `gomr run`, not to `gomr %s`", name)
	case command.Summary != "" && name != "run":
		return fmt.Errorf("--summary belongs to `gomr run`, not to `gomr %s`", name)
	case command.Summary != "" && readsStdin(command.Job) && isStdinFile(command.Summary):
		return errors.New("--summary: the file is the job's stdin; write it somewhere that the job does not read")
	case command.Detach && name == "try":
		return errors.New("--detach belongs to `gomr run`, not to `gomr try`")
	case command.Detach && command.Summary != "":
		return errors.New("--summary: a detached job ends after this command does; `gomr job wait --json` describes its end")
	case command.Detach:
		return checkDetachable(command.Job, command.Settings)
	case name != "check" && readsStdin(command.Job) && isTerminal(os.Stdin):
		// Outside the terminal's session nothing would stop a job in the
		// background from taking what is typed for the shell.
		return errors.New("the job reads stdin, which is a terminal; pipe its input in, or name files with -i or `input` (to type the input, put `cat |` in front)")
	default:
		return nil
	}
}

// isStdinFile reports whether stdin is redirected from the regular file at path.
func isStdinFile(path string) bool {
	stdin, stdinErr := os.Stdin.Stat()
	file, err := os.Stat(path)
	return stdinErr == nil && err == nil && file.Mode().IsRegular() && os.SameFile(stdin, file)
}

// describeWaysOut gives the commands that carry on from a job's end.
func describeWaysOut(command *conf.RunCommand, args []string, ending coordinator.Error) string {
	var p page
	if ending.Debuggable && ending.Number != "" {
		p.line("  find the record:   gomr debug " + ending.Number + clusterFlag(command.Settings.Cluster))
	}
	if !ending.Kept {
		return p.String()
	}
	var added []string
	// A variable that was set for this one command would not be for the next.
	namesCluster := func(arg string) bool { return arg == "--cluster" || strings.HasPrefix(arg, "--cluster=") }
	if command.Settings.Cluster != "" && !slices.ContainsFunc(args, namesCluster) {
		added = append(added, "--cluster", command.Settings.Cluster)
	}
	if !command.Resume {
		added = append(added, "--resume")
	}
	if slices.Contains(args, "--") {
		args = slices.Concat(added, args)
	} else {
		args = slices.Concat(args, added)
	}
	again := "gomr run " + escapeCommand(shellescape.QuoteCommand(args))
	if readsStdin(command.Job) {
		again += "   # with the same stdin"
	}
	p.line("  keep what is done: " + again)
	return p.String()
}
