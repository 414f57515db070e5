package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestScratchHoldsTheTasksFolders(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "a\n")
	s.script("where.sh", `touch "$TMPDIR/probe" && echo "$TMPDIR" && pwd -P`)
	s.succeeds(job("where.sh", "NONE", "--scratch", "big")...)
	folders := slices.Collect(strings.Lines(s.read("out/part-00000")))
	if len(folders) != 2 || !strings.HasPrefix(folders[0], s.path("big")+"/") || !strings.HasPrefix(folders[1], s.path("big")+"/") {
		t.Errorf("TMPDIR and the working folder are %q, want both under %s", folders, s.path("big"))
	}
	s.wantTree("big", "in", "out", "out/_SUCCESS", "out/part-00000", "where.sh")
}

func TestTasksAreAdmittedOneAtATime(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]string{
		"by slots":  {"--slots", "1"},
		"by memory": {"--slots", "4", "-D", "mapreduce.reduce.memory.mb=100000000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("in", numbers(100))
			s.script("alone.sh", `mkdir "$SIGNALS/lock" && cat && sleep 0.1 && rmdir "$SIGNALS/lock"`)
			s.succeeds(job("cat", "alone.sh", append(options, "-D", "mapreduce.reduce.maxattempts=1", "-numReduceTasks", "4")...)...).
				wantCounter(framework, "Reduce output records", 100)
		})
	}
}

func TestSlotsRunSideBySide(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", numbers(100))
	s.script("pause.sh", `set -- "$mapreduce_task_partition"; `+pause)
	wait := s.start(s.gomr(job("cat", "pause.sh", "--slots", "5", "-numReduceTasks", "5")...))
	for _, step := range []func(string){s.awaitSignal, s.resume} {
		for partition := range 5 {
			step(fmt.Sprint(partition))
		}
	}
	wait().wantStatus(0)
}

func TestManySmallFilesWithinAFewDescriptors(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for i := range 2000 {
		s.write(fmt.Sprintf("in/%04d", i), "one\ntwo\n")
	}
	r := s.exec("sh", append([]string{"-c", `ulimit -n 128 && exec gomr-streaming "$@"`, "sh"}, job("wc -l", "uniq -c", "--slots", "2")...)...)
	r.wantStatus(0)
	// Each file has a mapper of its own, which counts 2 lines.
	if got := strings.Fields(s.read("out/part-00000")); !slices.Equal(got, []string{"2000", "2"}) {
		t.Errorf("the output is %q", got)
	}
}

func TestLargeFileIsSplitUnasked(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const lines = 700_000
	s.write("in", "header\n"+strings.Repeat(strings.Repeat("x", 99)+"\n", lines))
	// Only the split that starts at byte 0 has the header to drop.
	s.script("count.sh", `[ "$mapreduce_map_input_start" != 0 ] || read -r header; printf 'LongValueSum:rows\t%d\n' "$(wc -l)"`)
	s.succeeds(job("count.sh", "aggregate")...).wantWords(`Map output records=([2-9]|\d\d)`)
	s.wantOutput(fmt.Sprintf("rows\t%d\n", lines))
}

func TestRecordsOfSeveralLinesInAGzipFile(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const reads = 50_000
	s.write("in/reads.fq.gz", compress(t, ".gz", strings.Repeat("@read\r\nACGT\n+\nIIII\n", reads)))
	s.succeeds(job("cat", "NONE", "-D", "textinputformat.record.delimiter=\n@")...).
		wantCounter(framework, "Map input records", reads)
}

func TestWholeFilesByName(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("shapes/a b.shp", "\x00\r\x01")
	s.write("shapes/c.shp", "")
	must(t, os.Symlink("shapes", s.path("in")))
	s.script("size.sh", `echo "${mapreduce_map_input_file##*/}:$mapreduce_map_input_length"`)
	s.succeeds(job("size.sh", "cat")...)
	s.wantOutput("a b.shp:3\t\nc.shp:0\t\n")
}
