package input

import (
	"slices"
	"testing"

	"gomr/conf"
)

func TestEmptyRowsAreReportedWhereverTheSplitsFall(t *testing.T) {
	for content, reported := range map[string]bool{
		"a,b\nc,d\n": false, "a,b\nc,d\n\n": false, "a,b\r\n\r\n": false, "a,\"\n\n\"\n": false,
		"a,b\n\nc,d\n": true, "\na,b\n": true, "a,b\n,\n": true, "a,b\r\n,,\r\n\r\nc,d": true, "a,b\n\n\n": true,
	} {
		var want []string
		if reported {
			want = []string{emptyRowsWarning}
		}
		for size := range int64(len(content) + 1) {
			files, in := folder(content), headed(csvInput, conf.NoHeader, size)
			splits, err := files.tryPlan(in)
			must(t, err)
			got, err := files.read(in, testLimit, splits...)
			must(t, err)
			if !slices.Equal(slices.Compact(got.Warnings), want) {
				t.Errorf("%q in splits of %d: %q", content, size, got.Warnings)
			}
		}
	}
}
