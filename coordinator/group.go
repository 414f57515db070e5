package coordinator

import (
	"gomr/conf"
	"gomr/streaming/input"
)

const (
	// A group of splits holds at most groupBytes and groupSplits, and at most
	// one in minGroups of all splits, so that there is still work for many slots.
	groupBytes  = 1 << 20
	groupSplits = 64
	minGroups   = 64
)

// mapTask is a run of consecutive splits of one source.
type mapTask struct {
	source int
	first  int // the number of its first split
	splits []input.Split
	bytes  int64
	// near lists the cluster's hosts that store most of those bytes.
	near []string

	// from, unless nil, is the expansion whose piece of that number is its one split.
	from  *expansion
	piece int
}

// groupSmallSplits makes map tasks of splits, so that small ones share the cost
// of scheduling and sorting. One that is to be expanded stays alone. The result
// depends on the input alone.
func groupSmallSplits(splits []input.Split, format conf.InputFormat) []mapTask {
	most := min(groupSplits, len(splits)/minGroups)
	if format == conf.NLineInput {
		most = 1 // its lines usually stand for heavy work
	}
	var tasks []mapTask
	for first := 0; first < len(splits); {
		end, bytes := first+1, splits[first].Length()
		for end < len(splits) && end-first < most && bytes+splits[end].Length() <= groupBytes &&
			splits[first].ExpandBy == 0 && splits[end].ExpandBy == 0 {
			bytes += splits[end].Length()
			end++
		}
		tasks = append(tasks, mapTask{splits: splits[first:end], bytes: bytes})
		first = end
	}
	return tasks
}

// weightOf returns the part that splits of so many bytes have in their step's progress.
func weightOf(splits int, bytes int64) float64 {
	// Starting a mapper counts for so many bytes. Else empty files would count for nothing.
	const splitOverhead = 64 << 10
	return float64(bytes + int64(splits)*splitOverhead)
}
