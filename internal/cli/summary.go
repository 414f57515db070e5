package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"gomr/conf"
	"gomr/coordinator"
	"gomr/streaming"
)

const (
	// A partition is skewed when it has skewFactor times the mean of the others
	// and skewRecords more than it. Smaller differences cost no time.
	skewFactor  = 2
	skewRecords = 500
	// listed is how many hidden names are shown.
	listed = 3
)

// summarize words a job's success.
func summarize(job *conf.Step, report *coordinator.Report) string {
	framework := report.Counters[streaming.FrameworkGroup]
	var p page
	p.line(fmt.Sprintf("Done in %s on %s.", showDuration(report.Total), count(report.Agent.Slots, "slot")))
	p.row("input", count(report.Input.Files, "file")+", "+showBytes(report.Input.Bytes))

	mapped := fmt.Sprintf("%s in %s; %s in, %s out", count(len(report.Input.Splits), "task"), showDuration(report.Map),
		count(framework[streaming.MapInputRecords], "record"), humanize.Comma(framework[streaming.MapOutputRecords]))
	if framework[streaming.CombineInputRecords] > 0 {
		mapped += ", " + humanize.Comma(framework[streaming.ReduceInputRecords]) + " once combined"
	}
	p.row("map", mapped)
	if job.Reducers > 0 {
		p.row("reduce", fmt.Sprintf("%s in %s; %s in (%s, %s), %s out", count(job.Reducers, "task"), showDuration(report.Reduce),
			count(framework[streaming.ReduceInputRecords], "record"), count(framework[streaming.ReduceInputGroups], "key"),
			showBytes(framework[streaming.ReduceShuffleBytes]), humanize.Comma(framework[streaming.ReduceOutputRecords])))
	}
	p.row("output", fmt.Sprintf("%s, %s; published in %s", count(report.OutputFiles, "file"),
		showBytes(report.Counters[streaming.OutputGroup][streaming.BytesWritten]), showDuration(report.Commit)))

	describeSkew(&p, report)
	if report.Retries > 0 {
		p.row("retried", count(report.Retries, "failed attempt"))
	}
	if hidden := report.Input.Hidden; len(hidden) > 0 {
		var names []string
		for _, path := range hidden[:min(len(hidden), listed)] {
			names = append(names, showPath(job.Dir, path))
		}
		p.row("skipped", count(len(hidden), "hidden name")+" (_ or . first): "+someOf(names, len(hidden)))
	}
	if dropped := framework[streaming.LongLinesDropped]; dropped > 0 {
		p.row("dropped", fmt.Sprintf("%s of %s or more (mapreduce.input.linerecordreader.line.maxlength)",
			count(dropped, "line"), count(job.Input.MaxLineLength, "byte")))
	}
	for _, warning := range report.Warnings {
		p.row("warning", defuseHeader(escape(warning)))
	}
	if report.MoreWarnings {
		p.row("warning", "and others")
	}
	return p.String()
}

// describeSkew shows the partitions' sizes if one stands out, and the heaviest
// keys then or if one key has most of the records.
func describeSkew(p *page, report *coordinator.Report) {
	sizes := report.Partitions
	if len(sizes) == 0 {
		return
	}
	var total int64
	for _, size := range sizes {
		total += size
	}
	share := func(records int64) string {
		return fmt.Sprintf("%s (%d%%)", count(records, "record"), 100*records/max(total, 1))
	}

	largest := slices.Max(sizes)
	others := (total - largest) / int64(max(len(sizes)-1, 1))
	skewed := len(sizes) > 1 && largest >= skewFactor*others && largest-others >= skewRecords
	if skewed {
		sorted := slices.Sorted(slices.Values(sizes))
		p.row("skew", fmt.Sprintf("reduce %d got %s; the median is %s and the least %s", slices.Index(sizes, largest),
			share(largest), humanize.Comma(sorted[(len(sorted)-1)/2]), humanize.Comma(sorted[0])))
	}

	keys := report.HeavyKeys
	if dominated := len(keys) > 0 && keys[0].Records >= skewRecords && 2*keys[0].Records > total; !skewed && !dominated {
		return
	}
	var lines []string
	for _, key := range keys {
		if 100*key.Records >= largest { // lighter keys explain nothing
			lines = append(lines, fmt.Sprintf("`%s` has %s", defuseHeader(escape(key.Key)), share(key.Records)))
		}
	}
	p.row("keys", lines...)
}

// someOf joins the first few of a total number of names.
func someOf(names []string, total int) string {
	text := strings.Join(names, ", ")
	if total > len(names) {
		text += fmt.Sprintf(" and %s more", humanize.Comma(int64(total-len(names))))
	}
	return text
}
