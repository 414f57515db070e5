package coordinator

import (
	"fmt"
	"testing"

	"gomr/streaming"
)

func TestTheCountersThatAreKeptAreCompleteInAnyOrder(t *testing.T) {
	want := map[string]int64{}
	for number := range streaming.MaxCounters {
		want[fmt.Sprintf("%05d", number)] = 2
	}
	const fromAttempt = "a program reported more than 10000 counters; the others are ignored"
	for warning, order := range map[string][]int{
		fromAttempt: {0, 1, 2, 0, 1, 2},
		"the job's programs reported more than 10000 counters; the others are ignored": {2, 1, 0, 2, 0, 1},
	} {
		total := newTally()
		for _, task := range order {
			result := &streaming.Result{Counters: streaming.Counters{streaming.FrameworkGroup: {streaming.MapInputRecords: 1}}}
			for number := range streaming.MaxCounters {
				result.Counters.Add("A", fmt.Sprintf("%05d", 3*number+task), 1)
			}
			if warning == fromAttempt {
				result.Warnings = []string{warning}
			}
			total.add(result.Counters)
			total.warn(result.Warnings)
		}
		var report StepReport
		total.fill(&report)
		wantEqual(t, "users' counters", report.Counters["A"], want)
		wantEqual(t, "a built-in counter", report.Counters[streaming.FrameworkGroup][streaming.MapInputRecords], 6)
		wantEqual(t, "warnings", report.Warnings, []string{warning})
	}
}

func TestKeysAndWarningsAreBounded(t *testing.T) {
	total := newTally()
	for number := range 100 {
		name := fmt.Sprint(number)
		total.weigh([]streaming.KeyCount{{Key: name, Records: int64(number % 50)}})
		total.warn([]string{name})
	}
	var report StepReport
	total.fill(&report)
	wantEqual(t, "keys", fmt.Sprint(report.HeavyKeys), "[{49 49} {99 49} {48 48} {98 48} {47 47}]")
	if len(report.Warnings) != maxWarnings || !report.MoreWarnings {
		t.Errorf("%d warnings are kept; more: %v", len(report.Warnings), report.MoreWarnings)
	}
}
