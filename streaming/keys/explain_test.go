package keys

import (
	"errors"
	"strings"
	"testing"

	"gomr/conf"
)

func TestStrayCSV(t *testing.T) {
	s := byFields(conf.Fields{Separator: "\t", GroupBy: []int{1}, Suspect: [][]string{{","}}})
	keys := selectKeys(t, NewSelector(s, 0, 1), lineBatch("a,b\t1", "c"))
	if string(keys[0]) != "a,b" || string(keys[1]) != "c" {
		t.Errorf("got the keys %q", keys)
	}
	_, err := NewSelector(s, 0, 1).Select(lineBatch("a\t1", "b,2", "c,3"))
	if bad, ok := errors.AsType[*FieldError](err); !ok || bad.Record != 1 || !strings.Contains(err.Error(), "state `separator: \",\"`") {
		t.Errorf("got %v", err)
	}
}

func TestAbsentField(t *testing.T) {
	for _, c := range []struct {
		group []int
		lines []string
		want  int
	}{
		{[]int{2}, nil, 0},
		{[]int{1}, []string{""}, 0},
		{[]int{2}, []string{"a", "b"}, 2},
		{[]int{2}, []string{"a\t", "b"}, 0},
		{[]int{5, 2, 3}, []string{"a\tb", "c"}, 3},
	} {
		s := NewSelector(byFields(conf.Fields{Separator: "\t", GroupBy: c.group}), 0, 1)
		for _, line := range c.lines {
			selectKeys(t, s, lineBatch(line))
		}
		if got := s.AbsentField(); got != c.want {
			t.Errorf("%v of %q: got %d, want %d", c.group, c.lines, got, c.want)
		}
	}
}

func TestNoHeaderAdviceForStartOfBatch(t *testing.T) {
	b := lineBatch("a\t1", "b2\tNA")
	b.Pairs = b.Pairs[1:]
	s := byFields(conf.Fields{Separator: "\t", SortBy: []conf.SortField{{Field: 2, Numeric: true}}})
	if _, err := NewSelector(s, 0, 1).Select(b); err == nil || strings.Contains(err.Error(), "header") {
		t.Errorf("got %v", err)
	}
}
