//go:build full

package test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func findHadoop(t *testing.T) string {
	t.Helper()
	hadoop, err := filepath.Abs("../.tools/hadoop/mapred-streaming")
	must(t, err)
	if !exists(t, hadoop) {
		t.Fatalf("%s is missing: make test-all installs it", hadoop)
	}
	return hadoop
}

// On repetitive text Hadoop's bzip2 writer "randomises" a block, a part of the
// format that bzip2 itself still reads but no longer writes.
func TestGomrReadsHadoopsBzip2OfRepetitiveText(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	text := strings.Repeat("the same\tline\n", 5000)
	s.write("text", text)
	s.exec(findHadoop(t), append(compressOutput(".bz2"), "-input", "text", "-output", "in", "-mapper", "cat", "-reducer", "cat")...).wantStatus(0)
	s.succeeds(job("cat", "cat")...)
	s.wantOutput(text)
}

// TestHadoopAndGomrReadEachOther has one program write a table in each stored
// form, and the other read it back.
func TestHadoopAndGomrReadEachOther(t *testing.T) {
	t.Parallel()
	hadoop := findHadoop(t)

	// The table is sorted, and large enough for several blocks and sync markers.
	var table strings.Builder
	noise := rand.NewChaCha8([32]byte{})
	for i := range 15_000 {
		value := make([]byte, i%100)
		_, err := noise.Read(value)
		must(t, err)
		fmt.Fprintf(&table, "key %05d\té%x\n", i, value)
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
