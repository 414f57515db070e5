package coordinator

import (
	"slices"
	"testing"

	"gomr/conf"
	"gomr/streaming/input"
)

func TestGroupSmallSplits(t *testing.T) {
	repeat := func(n int, values ...int) []int { return slices.Repeat(values, n) }
	for name, test := range map[string]struct {
		format      conf.InputFormat
		sizes, want []int
	}{
		"none":              {},
		"too few to group":  {sizes: repeat(127, 1), want: repeat(127, 1)},
		"just enough":       {sizes: repeat(129, 1), want: append(repeat(64, 2), 1)},
		"bounded by count":  {sizes: repeat(6400, 0), want: repeat(100, 64)},
		"bounded by bytes":  {sizes: repeat(6400, groupBytes/4), want: repeat(1600, 4)},
		"large ones alone":  {sizes: repeat(100, 1, 1, groupBytes+1), want: repeat(100, 2, 1)},
		"never NLine input": {format: conf.NLineInput, sizes: repeat(6400, 1), want: repeat(6400, 1)},
	} {
		splits := make([]input.Split, len(test.sizes))
		for number, size := range test.sizes {
			splits[number].Pieces = []input.Piece{{Length: int64(size)}}
		}
		var got []int
		next := 0
		for _, task := range groupSmallSplits(splits, test.format) {
			if &task.splits[0] != &splits[next] {
				t.Errorf("%s: a task does not start at split %d", name, next)
			}
			got, next = append(got, len(task.splits)), next+len(task.splits)
		}
		wantEqual(t, name, got, test.want)
	}
}
