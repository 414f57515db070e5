package coordinator

import (
	"gomr/streaming/input"
)

// AutoReducers gives one reducer for each reducerBytes of input, up to maxAutoReducers.
const (
	reducerBytes    = 64 << 20
	maxAutoReducers = 1024
)

// division is a step's input as map tasks. Splits are numbered in the input's
// order, so a task is released only when all before it are known.
type division struct {
	expansions []*expansion
	// unreleased are tasks that have no number yet. One whose split has ExpandBy
	// stands for all of its expansion's pieces that are not in maps.
	unreleased []mapTask
	maps       []mapTask
	// splits and releasedWeight measure maps.
	splits         int
	releasedWeight float64
}

// expansion is a large compressed file that is cut as it is decompressed.
type expansion struct {
	number, source int
	file           input.Split
	near           []string
	// pieces are all that any attempt has yielded, and complete says that there are no more.
	pieces   []input.Piece
	complete bool
	// released is how many of them are tasks.
	released int
}

// divide makes tasks of the sources' splits, and settles the number of reducers.
func (s *step) divide() {
	var volume int64
	tasks := 0
	for number, src := range s.sources {
		for _, task := range groupSmallSplits(src.splits, src.Format) {
			task.source = number
			if file := task.splits[0]; file.ExpandBy > 0 {
				task.from = &expansion{number: len(s.expansions), source: number, file: file}
				s.expansions = append(s.expansions, task.from)
				expected, _ := file.Expected()
				tasks += expected - 1
			}
			s.unreleased = append(s.unreleased, task)
			tasks++
		}
		for _, split := range src.splits {
			splits, bytes := split.Expected()
			s.spec.Splits, volume = s.spec.Splits+splits, volume+bytes
		}
	}
	if s.spec.AutoReducers {
		s.spec.Reducers = int(min(max((volume+reducerBytes/2)/reducerBytes, 1), maxAutoReducers))
	}
	plan := &s.report.StepPlan
	plan.Divided, plan.Expanded, plan.Splits, plan.MapTasks, plan.Reducers = true, len(s.expansions), s.spec.Splits, tasks, s.spec.Reducers
}

// release numbers the tasks whose turn has come.
func (d *division) release() {
	add := func(task mapTask) {
		task.first = d.splits
		d.maps, d.splits = append(d.maps, task), d.splits+len(task.splits)
	}
	for ; len(d.unreleased) > 0; d.unreleased = d.unreleased[1:] {
		e := d.unreleased[0].from
		if e == nil {
			add(d.unreleased[0])
			continue
		}
		for ; e.released < len(e.pieces); e.released++ {
			add(mapTask{source: e.source, splits: e.splitOf(e.released), bytes: e.pieces[e.released].Length, from: e, piece: e.released})
		}
		if !e.complete {
			return
		}
	}
}

// splitOf returns a piece as the one split of a task, with its latest Copy.
func (e *expansion) splitOf(piece int) []input.Split {
	return []input.Split{{Pieces: []input.Piece{e.pieces[piece]}}}
}

// yield takes in an attempt's pieces, which follow so many of its own.
func (e *expansion) yield(before int, pieces []input.Piece) {
	if known := len(e.pieces) - before; known < len(pieces) {
		e.pieces = append(e.pieces, pieces[known:]...)
	}
}

// ahead returns the number and the weight of the splits that are expected to be released yet.
func (d *division) ahead() (splits int, weight float64) {
	for _, task := range d.unreleased {
		count, bytes := len(task.splits), task.bytes
		if e := task.from; e != nil {
			count, _ = e.file.Expected()
			count = max(count, len(e.pieces)+1) - e.released
			bytes = int64(count) * e.file.ExpandBy
		}
		splits, weight = splits+count, weight+weightOf(count, bytes)
	}
	return splits, weight
}
