package streaming

import (
	"slices"
	"testing"
)

// needing returns a search for a program that fails when it is given all of some records.
func needing(runs *int, records ...int64) search {
	return search{fails: func(s subset) bool {
		*runs++
		return !slices.ContainsFunc(records, func(record int64) bool {
			return !slices.ContainsFunc(s, func(sp span) bool { return sp.first <= record && record < sp.end })
		})
	}}
}

func TestOneRecordInAMillionTakes21Runs(t *testing.T) {
	for _, bad := range []int64{0, 1, 499_999, 500_000, 777_777, 999_999} {
		runs := 0
		if got := needing(&runs, bad).smallest(1_000_000); !slices.Equal(got, only(bad)) || runs > 21 {
			t.Errorf("found %v for %d in %d runs", got, bad, runs)
		}
	}
}

func TestRecordsThatFailTogether(t *testing.T) {
	for _, bad := range [][]int64{{0, 999}, {499, 500}, {3, 4, 700}} {
		if got := needing(new(int), bad...).smallest(1000); !slices.Equal(got, only(bad...)) {
			t.Errorf("found %v for %v", got, bad)
		}
	}
	many := needing(new(int), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
	if got := many.smallest(1000); !many.fails(got) || got[len(got)-1].end != 11 {
		t.Errorf("found %v", got)
	}
}

func TestNthSkipsWhatIsLeftOut(t *testing.T) {
	var got []int64
	for n := range int64(4) {
		got = append(got, allBut([]int64{0, 2, 3}).nth(n))
	}
	if want := []int64{1, 4, 5, 6}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
