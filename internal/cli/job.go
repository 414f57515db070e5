package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"gomr/conf"
	"gomr/coordinator/record"
)

const jobUsage = `Usage:
  gomr job list               the recent jobs, the newest first
  gomr job status [ID]        how far a job has come, and what ended it
  gomr job logs [ID] [TASK]   what its programs wrote to stderr

ID is a number from the list, such as 42; by default it is the latest job. TASK
picks logs by a part of their names: count, reduce, map-17, count-map-17.
With --json each prints JSON, and logs lists the logs' files.

Jobs are recorded under GOMR_HOME for three days, and can be looked at while they run.
`

const noJobs = "No job has run in the last three days. Start one with: gomr run JOB\n"

// jobQuery is a command line of gomr job.
type jobQuery struct {
	verb, id, task string
	json, help     bool
	home           string
}

// runJob shows the records of jobs.
func runJob(args []string, stdout, stderr io.Writer) int {
	query, err := parseJobQuery(args)
	switch {
	case err != nil:
		say(stderr, describeError(err))
		return exitUsage
	case query.help:
		return answer(stdout, stderr, jobUsage)
	case query.verb == "":
		say(stderr, jobUsage)
		return exitUsage
	case query.verb == "list":
		return listJobs(query, stdout, stderr)
	}

	job, err := record.Find(query.home, query.id)
	switch {
	case errors.Is(err, record.ErrNotFound) && query.id == "":
		say(stderr, noJobs)
		return exitFailed
	case errors.Is(err, record.ErrNotFound):
		say(stderr, "gomr: "+escape(err.Error())+"; `gomr job list` shows those of the last three days\n")
		return exitUsage
	case err != nil:
		say(stderr, describeError(err))
		return exitFailed
	case query.verb == "logs":
		return showJobLogs(job, query, stdout, stderr)
	case query.json:
		return answer(stdout, stderr, toJSON(viewJob(job)))
	default:
		return answer(stdout, stderr, describeJobStatus(job, time.Now()))
	}
}

func parseJobQuery(args []string) (query jobQuery, err error) {
	var rest []string
	for _, arg := range args {
		switch arg {
		case "-h", "-help", "--help":
			return jobQuery{help: true}, nil
		case "--json":
			query.json = true
		default:
			rest = append(rest, arg)
		}
	}
	dir, err := os.Getwd()
	if err != nil {
		return query, err
	}
	settings, words, err := conf.ParseSettings(rest, dir, os.Environ())
	if err != nil || len(words) == 0 {
		return query, err
	}
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			return query, fmt.Errorf("gomr job has no option `%s`; `gomr help job` shows its use", escape(word))
		}
	}
	query.home, query.verb, words = settings.Home, words[0], words[1:]
	if query.verb != "list" && len(words) > 0 && record.IsName(words[0]) {
		query.id, words = words[0], words[1:]
	}
	switch {
	case query.verb == "logs":
		query.task = strings.Join(words, " ")
	case query.verb != "list" && query.verb != "status":
		err = fmt.Errorf("unknown command `job %s`; there are list, status and logs", escape(query.verb))
	case len(words) > 0 && query.verb == "status" && query.id == "":
		err = fmt.Errorf("`%s` is no job's number; `gomr job list` shows them", escape(words[0]))
	case len(words) > 0:
		err = fmt.Errorf("`%s` is one argument too many for gomr job %s", escape(words[0]), query.verb)
	}
	return query, err
}

// jobView is a job in JSON.
type jobView struct {
	Number  string              `json:"number"`
	ID      string              `json:"id"`
	Name    string              `json:"name"`
	State   record.State        `json:"state"`
	Started time.Time           `json:"started"`
	Ended   time.Time           `json:"ended,omitzero"`
	Failure string              `json:"failure,omitzero"`
	Logs    string              `json:"logs"`
	Steps   []record.StepStatus `json:"steps"`
}

func viewJob(job *record.Info) jobView {
	return jobView{
		Number: job.Number, ID: job.ID, Name: job.Name, State: job.State, Started: job.Started.UTC(), Ended: job.Ended,
		Failure: job.Failure, Logs: job.Dir, Steps: job.Steps,
	}
}

func listJobs(query jobQuery, stdout, stderr io.Writer) int {
	jobs, err := record.List(query.home)
	switch {
	case err != nil:
		say(stderr, describeError(err))
		return exitFailed
	case query.json:
		views := make([]jobView, len(jobs))
		for i := range jobs {
			views[i] = viewJob(&jobs[i])
		}
		return answer(stdout, stderr, toJSON(views))
	case len(jobs) == 0:
		say(stderr, noJobs)
		return exitOK
	default:
		return answer(stdout, stderr, describeJobList(jobs, time.Now()))
	}
}

func describeJobList(jobs []record.Info, now time.Time) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATE\tSTARTED\tTIME\tTASKS\tNAME")
	for _, job := range jobs {
		done, total := 0, 0
		for _, step := range job.Steps {
			done, total = done+step.MapsDone+step.ReducesDone, total+step.Maps+step.Reduces
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d/%d\t%s\n", job.Number, escape(string(job.State)), job.Started.Format(time.DateTime),
			cmp.Or(jobDuration(&job, now), "-"), done, total, cmp.Or(escape(job.Name), "-"))
	}
	_ = table.Flush() // a builder cannot fail
	return text.String()
}

// jobDuration is how long a job ran or has run, or "" if nobody knows.
func jobDuration(job *record.Info, now time.Time) string {
	if job.State != record.Running {
		now = job.Ended
	}
	if now.Before(job.Started) {
		return ""
	}
	return showDuration(now.Sub(job.Started))
}

func describeJobStatus(job *record.Info, now time.Time) string {
	var p page
	title := "Job " + job.Number
	if job.Name != "" {
		title += " (" + escape(job.Name) + ")"
	}
	switch took := cmp.Or(jobDuration(job, now), "a moment"); job.State {
	case record.Running:
		p.line(title + " has been running for " + took + ".")
	case record.Succeeded:
		p.line(title + " succeeded in " + took + ".")
	case record.Failed:
		p.line(title + " failed after " + took + ".")
	case record.Interrupted:
		p.line(title + " was interrupted after " + took + ".")
	default:
		p.line(title + " was killed.")
	}
	p.row("started", job.Started.Format(time.DateTime))
	var cause []string
	for line := range strings.Lines(job.Failure) {
		cause = append(cause, escape(withoutLineEnd(line)))
	}
	p.row("cause", cause...)
	if logs, _ := job.Logs(); len(logs) > 0 {
		p.row("logs", count(len(logs), "attempt")+" wrote to stderr: gomr job logs "+job.Number)
	}
	for _, step := range job.Steps {
		if step.Name != "" {
			p.heading(step.Name)
		}
		describeStepStatus(&p, step)
	}
	return p.String()
}

func describeStepStatus(p *page, step record.StepStatus) {
	share := func(done, total int) string {
		return humanize.Comma(int64(done)) + " of " + count(total, "task") + " done"
	}
	if step.Maps == 0 && step.ReducesDone == 0 {
		p.row("map", "none so far")
	} else {
		p.row("map", share(step.MapsDone, step.Maps))
	}
	if step.Reduces > 0 {
		p.row("reduce", share(step.ReducesDone, step.Reduces))
	}
	if step.Reused > 0 {
		p.row("reused", count(step.Reused, "task")+" of an earlier run")
	}
	describeOwnCounters(p, step.Counters)
}
