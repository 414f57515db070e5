package cli

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"gomr/conf"
	"gomr/coordinator"
	"gomr/streaming"
)

// statusLength is the most characters of a status that are shown.
const statusLength = 120

// gauge reads what one bar shows.
type gauge func(progress *coordinator.Progress) reading

type reading struct {
	label, detail string
	coordinator.PhaseProgress
}

// gaugesOf returns a gauge for each step, or for each phase of a job in Hadoop's terms.
func gaugesOf(job *conf.Job) []gauge {
	var gauges []gauge
	if only := &job.Steps[0]; len(job.Steps) == 1 && only.Dialect == conf.Hadoop {
		for _, phase := range []streaming.Phase{streaming.Map, streaming.Reduce} {
			if phase == streaming.Map || only.Reducers > 0 {
				gauges = append(gauges, func(progress *coordinator.Progress) reading {
					now := stepProgress(progress, 0).Phases[phase]
					return reading{fmt.Sprintf("%-6s", phase), doneAndStatus(now), now}
				})
			}
		}
		return gauges
	}

	width := 0
	for i := range job.Steps {
		width = max(width, len(stepPrefix(job.Steps[i].Name)))
	}
	for i := range job.Steps {
		gauges = append(gauges, func(progress *coordinator.Progress) reading {
			step := stepProgress(progress, i)
			phase, now := currentPhase(step)
			detail := doneAndStatus(now)
			if step.State == coordinator.Waiting {
				phase, detail = "", "waiting"
			}
			return reading{fmt.Sprintf("%-*s%-6s", width, stepPrefix(job.Steps[i].Name), phase), detail, now}
		})
	}
	return gauges
}

// describeProgress returns a plain line for each step that is under way.
func describeProgress(job *conf.Job, progress *coordinator.Progress) string {
	var p page
	for i, step := range progress.Steps {
		if step.State == coordinator.Running {
			phase, now := currentPhase(step)
			p.line(fmt.Sprintf("%s%s %d%%, %s", stepPrefix(job.Steps[i].Name), phase, percent(now), doneAndStatus(now)))
		}
	}
	return p.String()
}

// stepProgress returns that of a waiting step until there is news.
func stepProgress(progress *coordinator.Progress, step int) coordinator.StepProgress {
	if step >= len(progress.Steps) {
		return coordinator.StepProgress{}
	}
	return progress.Steps[step]
}

func currentPhase(step coordinator.StepProgress) (name string, now coordinator.PhaseProgress) {
	maps, reduces := step.Phases[streaming.Map], step.Phases[streaming.Reduce]
	if maps.Done == maps.Total && reduces.Total > 0 {
		return streaming.Reduce.String(), reduces
	}
	return streaming.Map.String(), maps
}

// percent is 100 only when every task is done: having read its input, one may work on.
func percent(phase coordinator.PhaseProgress) int {
	if phase.Total > 0 && phase.Done == phase.Total {
		return 100
	}
	return min(int(100*phase.Share), 99)
}

func doneAndStatus(phase coordinator.PhaseProgress) string {
	text := fmt.Sprintf("%s of %s done", humanize.Comma(int64(phase.Done)), humanize.Comma(int64(phase.Total)))
	if phase.Status != "" && phase.Done < phase.Total {
		text += ": " + defuseHeader(escape(fmt.Sprintf("%.*s", statusLength, phase.Status)))
	}
	return text
}
