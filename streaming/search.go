package streaming

import "slices"

// mostCulprits bounds the search for records that fail only together.
const mostCulprits = 8

// search finds few records that are enough to make a program fail.
type search struct {
	// fails runs the program on some records. Once the search is to be given
	// up, it returns false at once.
	fails func(subset) bool
}

// bisect looks in a span that fails for one record that fails alone. It runs
// the program once for each halving, and at most once more.
func (s search) bisect(in span) (record int64, found bool) {
	seen := true // in was seen to fail, and not only inferred to
	for in.end-in.first > 1 {
		middle := in.first + (in.end-in.first)/2
		if seen = s.fails(subset{{in.first, middle}}); seen {
			in.end = middle
		} else {
			in.first = middle
		}
	}
	return in.first, in.end > in.first && (seen || s.fails(subset{in}))
}

// smallest returns a failing subset of the first count records, which fail:
// one record if bisection finds it, or else a few that are all needed, or past
// mostCulprits those and all before them.
func (s search) smallest(count int64) subset {
	if record, found := s.bisect(span{0, count}); found {
		return only(record)
	}
	var needed subset
	for count > 0 && len(needed) < mostCulprits {
		// The shortest start that fails along with them ends in one more.
		passes, fails := int64(0), count
		for fails-passes > 1 {
			if middle := passes + (fails-passes)/2; s.fails(slices.Insert(slices.Clone(needed), 0, span{0, middle})) {
				fails = middle
			} else {
				passes = middle
			}
		}
		count = fails - 1
		if needed = slices.Insert(needed, 0, span{count, fails}); s.fails(needed) {
			return needed
		}
	}
	return slices.Insert(needed, 0, span{0, count})
}
