//go:build full

package test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestHadoopAndGomrReadEachOther has one program write a table in each stored
// form, and the other read it back.
func TestHadoopAndGomrReadEachOther(t *testing.T) {
	t.Parallel()
	hadoop, err := filepath.Abs("../.tools/hadoop/mapred-streaming")
	must(t, err)
	if !exists(t, hadoop) {
		t.Fatalf("%s is missing: make test-all installs it", hadoop)
	}

	// The table is sorted, and large enough for several blocks and sync markers.
	var table strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&table, "key %05d\tvalue é%s\n", i, strings.Repeat("-", i%200))
	}
	sequence := func(suffix, unit string) []string {
		return append(compressOutput(suffix),
			"-D", "mapreduce.output.fileoutputformat.compress.type="+unit, "-outputformat", sequenceOutput)
	}
	// Hadoop's zstd needs a native library that its jars lack.
	forms := map[string][][]string{
		"KeyValueTextInputFormat": {compressOutput(".gz"), compressOutput(".bz2"), compressOutput(".deflate")},
		"SequenceFileInputFormat": {
			sequence("", "NONE"), sequence(".deflate", "RECORD"), sequence(".deflate", "BLOCK"),
			sequence(".gz", "BLOCK"), sequence(".bz2", "BLOCK"),
		},
	}
	for name, pair := range map[string]struct{ writer, reader string }{
		"gomr to Hadoop": {"gomr-streaming", hadoop},
		"Hadoop to gomr": {hadoop, "gomr-streaming"},
	} {
		for format, options := range forms {
			t.Run(name+"/"+format, func(t *testing.T) {
				t.Parallel()
				s := newSandbox(t)
				s.write("table", table.String())
				for i, form := range options {
					args := []string{"-input", "table", "-output", fmt.Sprint("stored", i), "-mapper", "cat", "-reducer", "cat"}
					s.exec(pair.writer, slices.Concat(form, args)...).wantStatus(0)
				}
				// Small splits make the reader look for sync markers and block starts.
				s.exec(pair.reader, "-D", "fs.local.block.size=500000", "-inputformat", format,
					"-input", "stored*", "-output", "out", "-mapper", "cat", "-reducer", "cat").wantStatus(0)

				var want strings.Builder
				for line := range strings.Lines(table.String()) {
					want.WriteString(strings.Repeat(line, len(options)))
				}
				s.wantOutput(want.String())
			})
		}
	}
}
