package cli

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"gomr/conf"
	"gomr/coordinator"
)

// A partition is skewed when it has skewFactor times the mean of the others
// and skewRecords more than it. Smaller differences cost no time.
const (
	skewFactor  = 2
	skewRecords = 500
)

// describeSkew shows the partitions' sizes if one stands out, and the heaviest
// keys then or if one key has most of the records. It reports whether it showed any.
func describeSkew(p *page, step *conf.Step, done *coordinator.StepReport) bool {
	sizes := done.Partitions
	if len(sizes) == 0 {
		return false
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

	if isOneGroup(step) {
		return skewed
	}
	keys := done.HeavyKeys
	if dominated := len(keys) > 0 && keys[0].Records >= skewRecords && 2*keys[0].Records > total; !skewed && !dominated {
		return false
	}
	var lines []string
	for _, key := range keys {
		if 100*key.Records >= largest { // lighter keys explain nothing
			lines = append(lines, fmt.Sprintf("`%s` has %s", defuseHeader(escape(key.Key)), share(key.Records)))
		}
	}
	p.row("keys", lines...)
	return true
}

// skewAdvice names the fields of a job file that can even out a step's partitions.
func skewAdvice(step *conf.Step, done *coordinator.StepReport) []string {
	fields := step.Shuffle.Fields
	oneGroupFills := len(done.HeavyKeys) > 0 && 2*done.HeavyKeys[0].Records > slices.Max(done.Partitions)
	switch {
	case fields == nil || step.Dialect != conf.Native:
		return nil
	case step.Shuffle.Partitioner == conf.NumberField:
		return []string{fmt.Sprintf("`partition: field:%d` has the mapper pick the reducer; spread its numbers, or use `partition: hash`.", fields.PartitionField)}
	case isOneGroup(step) && step.Shuffle.Partitioner == conf.Ranges:
		return []string{"Records that tie go to one reducer; another field in `sort_by` parts them."}
	case isOneGroup(step):
		return []string{"With `group_by: none`, the records are one group; name fields in `group_by` to share them out."}
	case !oneGroupFills:
		return []string{"Several groups meet in that reducer; another number of `reducers`, or `partition: range`, parts them."}
	case step.Combine.Kind == conf.Absent:
		return []string{"One group goes to one reducer. Shrink it early with `combine`, or part it with another field in `group_by`."}
	default:
		return []string{"One group goes to one reducer. Part it with another field in `group_by`."}
	}
}
