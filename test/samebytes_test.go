package test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// table returns n lines of a key from a few hundred, a number and a word.
func table(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "key%d\t%d\tword%x\n", i*i%331, i*7919%100_003, i)
	}
	return text.String()
}

// portableJobs are commands that must print and write the same bytes wherever
// their jobs run. Each starts beside the files of writePortableInputs, and its job.yaml.
var portableJobs = map[string]struct{ line, job string }{
	"gomr-streaming": {line: `gomr-streaming -D fs.local.block.size=65536 -files lib,kit.tar#kit -input in -output out \
		-mapper tag.sh -combiner cat -reducer cat -numReduceTasks 4`},
	"gomr-streaming with no reducer": {line: `gomr-streaming -input in -output out -mapper 'cut -f2' -reducer NONE`},
	"a join": {job: `
input:
  - {path: names.csv, records: csv, header: skip, map: "tr , '\t'"}
  - {path: in, split: 64KiB}
reduce: awk '$1 != key { key = $1; name = $2; next } { print name, $2 }'
reducers: 5
output: out`},
	"a step as a file": {job: `
steps:
  - {name: total, input: in, map: wc -l, reduce: "awk '{ n += $1 } END { print n }'"}
  - {name: counts, input: in, map: cut -f1, reduce: uniq -c, reducers: 4, output: counts}
  - input: step:counts
    files: {n: "step:total"}
    map: awk -v n=$(cat n) '{ print $2, $1 / n }'
    output: out`},
	"range partitions": {job: "input: in\nsplit: 64KiB\nsort_by: [2 numeric desc]\nreducers: 5\noutput: out"},
	"msgpack": {job: `
steps:
  - {input: in, split: 64KiB, io: msgpack, map: cat, reduce: cat, reducers: 3, output: out}
  - {reduce: cut -f2, reducers: 2}`},
	"split_by":             {line: `gomr run -i in --split-by '1 drop' --compress gzip -o out -m "sed 's/^key\(.\)/\1	/'"`},
	"stdin and stdout":     {line: `cat in/* | gomr run --split 64KiB -m 'cut -f1' -r 'uniq -c' --reducers 3`},
	"one run into another": {line: `gomr run -i in -m 'cut -f1' -r 'uniq -c' | gomr run --separator spaces --sort-by '1 numeric'`},
	"no input at all":      {line: `gomr run -r 'wc -l' </dev/null`},
	"a large .gz":          {line: `gomr run -i large.gz --split 256KiB -m 'wc -l; echo' -o out && test -e out/part-00002`},
	"whole files":          {line: `gomr run -i in --records file --split file -m cksum`},
	"bad records":          {line: `gomr run -i in/a -m "awk '/word1f4\$/ { exit 1 } 1'" --skip-bad-records 1 -o out`},
	"an old output":        {line: `gomr run -i in/a -o out && gomr run -i in/b -r cat --reducers 2 -o out --overwrite`},
	"a bundle":             {line: `gomr pack bundle && gomr run bundle.zip word=goodbye`},
}

func (s *sandbox) writePortableInputs() {
	s.t.Helper()
	s.write("in/a", table(9000))
	s.write("in/b", "\ufeff"+strings.ReplaceAll(table(3000), "\n", "\r\n"))
	s.write("in/it's $odd \xc3\xa9.zst", compress(s.t, ".zst", table(500)))
	s.write("in/empty", "")
	s.write("names.csv", "key,name\r\nkey1,ann\r\nkey4,bo\r\n")
	s.write("large.gz", compress(s.t, ".gz", table(100_000)))
	s.write("lib/tag", "folder")
	s.write("kit.tar", archive(s.t, "kit.tar", entry{name: "tag", content: "archive"}))
	s.script("tag.sh", `sed "s/$/ $(cat lib/tag kit/tag)/"`)
	s.write("bundle/job.yaml", "params: {word: hello}\ninput: in\nmap: greet\noutput: out\n")
	s.script("bundle/bin/greet", `. "${PYTHONPATH%%:*}/say.sh"; say "$word"`)
	must(s.t, os.Chmod(s.path("bundle/bin/greet"), 0o755))
	s.write("bundle/lib/say.sh", `say() { sed "s/^/$1 /"; }`+"\n")
}

// runPortableJobs runs all of them here and on one cluster, several at a time. Each
// sandbox that it makes for the hosts goes to prepare first.
func runPortableJobs(t *testing.T, c *cluster, prepare func(*sandbox)) {
	t.Cleanup(c.wantNothingLeft)
	for name, portable := range portableJobs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run := func(s *sandbox) result {
				s.writePortableInputs()
				if portable.job == "" {
					return s.shell(portable.line)
				}
				s.write("job.yaml", portable.job+"\n")
				return s.run("job.yaml")
			}
			here, there := newSandbox(t), newSandbox(t)
			c.use(there)
			prepare(there)
			want, got := run(here), run(there)
			got.wantStdout(want.stdout)
			got.wantNoWords(`warning.*node\d`)
			there.wantSameFiles(here)
			there.wantNoScratch()
		})
	}
}

func TestHostsWriteTheSameBytes(t *testing.T) {
	t.Parallel()
	runPortableJobs(t, newCluster(t), func(s *sandbox) { s.env = append(s.env, onLoopback) })
}
