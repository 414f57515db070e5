package streaming

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"gomr/conf/urlpath"
)

// setAside looks for the records that failed a map attempt, and adds them to
// bad, which is by split. It reports whether the attempt is worth running again.
func (t *task) setAside(failure *Failure, bad map[int][]int64) bool {
	budget := t.step.SkipBadRecords
	if budget == 0 || t.attempt.Phase != Map || !failure.Replayable || len(bad[failure.Index]) > 0 {
		return false
	}
	for _, records := range bad {
		budget -= len(records)
	}
	r := newReplay(t.ctx, t.step, t.attempt, failure.Index, t.host)
	count, err := r.count()
	var found []int64
	for rest := (span{0, count}); err == nil && rest.first < rest.end && r.failsAnyhow(subset{rest}); {
		record, alone := search{r.fails}.bisect(rest)
		switch {
		case r.err != nil:
			return false
		case !alone || len(found) == 0 && r.fails(subset{}):
			failure.Hints = append(failure.Hints, "No record was set aside, since no single one is to blame.")
			return false
		case len(found) == budget:
			failure.Hints = append(failure.Hints, fmt.Sprintf("More records fail than the %d that skip_bad_records allows.", t.step.SkipBadRecords))
			return false
		}
		found, rest.first = append(found, record), record+1
	}
	bad[failure.Index] = found
	return len(found) > 0
}

// keepBadRecords writes each split's bad records, as its mapper would have read them, to a side file.
// Each must first fail once more, now that the mapper has got through the others: else
// something other than the record was at fault, such as a service that was down.
func (t *task) keepBadRecords(bad map[int][]int64) error {
	for _, index := range slices.Sorted(maps.Keys(bad)) {
		name := fmt.Sprintf("_skipped/%s-%05d", cmp.Or(t.step.Name, "map"), index)
		file := OutputFile{Path: urlpath.Join(t.attempt.OutputDir, name), Name: name}
		r := newReplay(t.ctx, t.step, t.attempt, index, t.host)
		for _, record := range bad[index] {
			if !r.failsAnyhow(only(record)) {
				t.index = index
				return cmp.Or(r.err, error(&Failure{Cause: "the mapper failed on a record, and later did not; no record was set aside"}))
			}
		}
		if err := t.writeFile(file.Path, func(to io.Writer) error {
			_, err := r.write(only(bad[index]...), to)
			return err
		}); err != nil {
			return err
		}
		t.result.Files = append(t.result.Files, file)
		t.count(FrameworkGroup, BadRecordsSkipped, int64(len(bad[index])))
		for _, record := range bad[index][:min(len(bad[index]), maxWarnings-len(t.result.Warnings))] {
			place, _ := t.placeOf(r.attempt.Splits[0], record+t.headers(), "")
			t.warn("set aside " + place)
		}
	}
	return nil
}
