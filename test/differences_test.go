package test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// These tests pin what gomr does where Hadoop loses or corrupts data, or only fails.

const byFields = "mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"

func TestDataThatHadoopWouldSpoil(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		input, script string
		args          []string
		want          string
	}{
		"a lone CR ends an input line, and is data in a program's output": {
			input: "b_1\ra_2\r\n", script: `tr _ '\r'`,
			args: job("task.sh", "cat"),
			want: "a\r2\t\nb\r1\t\n",
		},
		"a -cmdenv value is kept whole": {
			input: "a\n", script: `echo "$GREETING"`,
			args: job("task.sh", "NONE", "-cmdenv", "GREETING=two  words=1"),
			want: "two  words=1\t\n",
		},
		"a combiner's output is sorted and partitioned again": {
			input: "a\t1\nb\t2\nc\t3\nd\t4\n", script: `tr abcd dcba`,
			args: job("cat", "cat", "-combiner", "task.sh", "-numReduceTasks", "2"),
			want: "a\t4\nc\t2\n" + "b\t3\nd\t1\n",
		},
		"a combiner's output is split by the map key count": {
			input: "a\t2\tx\na\t1\ty\n", script: `sort -r`,
			args: job("cat", "cat", "-D", "stream.num.map.output.key.fields=2", "-combiner", "task.sh"),
			want: "a\t1\ty\na\t2\tx\n",
		},
		"keys that tie are ordered by the whole key": {
			input: "b.1\tx\na.1\ty\nb.1\tz\na.1\tw\n",
			args: job("cat", "cat", "-D", byFields, "-D", "mapreduce.map.output.key.field.separator=.",
				"-D", "mapreduce.partition.keycomparator.options=-k2,2"),
			want: "a.1\ty\na.1\tw\nb.1\tx\nb.1\tz\n",
		},
		"a key separator of several bytes finds its fields": {
			input: "a::10::x\t1\nb::9::y\t2\n",
			args: job("cat", "cat", "-D", byFields, "-D", "mapreduce.map.output.key.field.separator=::",
				"-D", "mapreduce.partition.keycomparator.options=-k2,2n"),
			want: "b::9::y\t2\na::10::x\t1\n",
		},
		"invalid UTF-8 is kept by an aggregate": {
			input: "StringValueMax:\xff\t\xfe\n",
			args:  job("cat", "aggregate"),
			want:  "\xff\t\xfe\n",
		},
		"invalid UTF-8 is kept in an XML record": {
			input: "<r>\xff</r>",
			args:  job("cat", "NONE", "-inputreader", "StreamXmlRecordReader,begin=<r>,end=</r>"),
			want:  "<r>\xff</r>\t\n",
		},
		"a control character separates fields": {
			input: "b\x011\na\x012\n",
			args:  job("cat", "cat", "-D", "stream.map.output.field.separator=\x01"),
			want:  "a\t2\nb\t1\n",
		},
		"the shell's idiom puts a quote in a quoted word": {
			input: "a\n",
			args:  job(`echo 'it'\''s'`, "NONE"),
			want:  "it's\t\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("in/at 12:30.txt", c.input)
			s.script("task.sh", c.script)
			s.succeeds(c.args...)
			s.wantOutput(c.want)
		})
	}
}

func TestReducerOfAnEmptyPartitionLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "a\t1\n")
	s.script("total.sh", `cat; echo total; echo reporter:counter:job,reducers,1 >&2`)
	s.succeeds(job("cat", "total.sh", "-numReduceTasks", "3")...).wantCounter("job", "reducers", 1)
	s.wantOutput("a\t1\ntotal\t\n")
}

func TestUnreadInput(t *testing.T) {
	t.Parallel()
	const crashed = `sh -c 'false | cat'`
	for name, args := range map[string][]string{"mapper": job(crashed, "cat"), "reducer": job("cat", crashed)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("in", strings.Repeat("k\t"+strings.Repeat("v", 1021)+"\n", 1024+1))
			s.fails(exitFailed, args...).wantWords(`false \| cat`, `unread`, `-D gomr\.unread\.ok=true`)
			s.succeeds(append([]string{"-D", "gomr.unread.ok=true"}, args...)...)

			must(t, os.RemoveAll(s.path("out")))
			must(t, os.Truncate(s.path("in"), 1<<20))
			s.succeeds(args...)
		})
	}
}

func TestSkippedNamesAreCounted(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, name := range []string{"data", "_SUCCESS", ".data.crc"} {
		s.write("in/"+name, "a\t1\n")
	}
	s.succeeds(job("cat", "cat")...).wantNoWords(`(?i)skipped`)

	must(t, os.RemoveAll(s.path("out")))
	s.write("in/_2026.log", "b\t2\n")
	s.write("in/.draft", "c\t3\n")
	s.succeeds(job("cat", "cat")...).wantWords(`(?i)skipped.* 2 |\b2 .*skipped`)
	s.wantOutput("a\t1\n")
}

func TestLongLinesThatAreDroppedAreCounted(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "a\t1\n"+strings.Repeat("x", 100)+"\nb\t2\n")
	s.succeeds(job("cat", "cat", "-D", "mapreduce.input.linerecordreader.line.maxlength=10")...).
		wantCounter(framework, "Long lines dropped", 1)
	s.wantOutput("a\t1\nb\t2\n")
}

func TestUnclosedXMLRecordFails(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in/pages.xml", "<r>1</r>\n<r>2")
	s.fails(exitFailed, job("cat", "cat", "-inputreader", "StreamXmlRecordReader,begin=<r>,end=</r>")...).wantWords(`pages\.xml`, `</r>`)
}

func TestOverflowingSumFails(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "LongValueSum:views\t9223372036854775807\nLongValueSum:views\t1\n")
	s.fails(exitFailed, job("cat", "aggregate")...).wantWords(`views`, `overflow|64`)
}

func TestTasksGetPrivateCopies(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in/1", "a\n")
	s.write("in/2", "b\n")
	s.write("table", "mine\n")
	s.write("shipped/table", "shipped\n")
	s.script("spoil.sh", `ls -A | tr '\n' ' '; cat table; echo spoilt >table; touch litter`)
	s.succeeds(job("spoil.sh", "cat", "--slots", "1", "-file", "shipped/table")...)
	s.wantOutput(strings.Repeat("spoil.sh table shipped\t\n", 2))
	wantSameText(t, "the user's files", "mine\nshipped\n", s.read("table")+s.read("shipped/table"))
}

func TestWhatIsShippedUnasked(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, name := range []string{"in", "../outside", "small", "lib/nested", "folder/inner", "large", "unnamed"} {
		s.write(name, "a\n")
	}
	must(t, os.Truncate(s.path("large"), 64<<20+1))
	s.script("list.sh", `find . ! -type d`)
	s.succeeds(job("list.sh in ../outside small lib/nested folder large", "cat")...)
	s.wantOutput("./lib/nested\t\n./list.sh\t\n./small\t\n")
}

func TestFailedJobLeavesNoPartsOfItsGoodTasks(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", numbers(100))
	s.script("one-bad.sh", `cat; [ "$mapreduce_task_partition" != 2 ]`)
	s.fails(exitFailed, job("cat", "one-bad.sh", "--slots", "1", "-numReduceTasks", "4")...)
}

func TestManyCounters(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ emitted, kept int }{{121, 121}, {10_001, 10_000}} {
		t.Run(fmt.Sprint(c.emitted), func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("in", numbers(c.emitted))
			s.script("count.sh", `awk '{ print "reporter:counter:many,c" $0 ",1" }' >&2`)
			r := s.succeeds(job("count.sh", "cat")...)
			if got := len(r.counters()["many"]); got != c.kept {
				t.Errorf("%d counters, want %d", got, c.kept)
			}
			if c.kept < c.emitted {
				r.wantWords(`(?i)warning.*counters`)
			}
		})
	}
}
