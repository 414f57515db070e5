package test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// severalSteps has its files under the parameter at.
const severalSteps = `
params: {at: .}
steps:
  - {name: total, input: "${at}/in", split: 40KiB, map: wc -l, reduce: "awk '{ n += $1 } END { print n }'"}
  - {name: counts, input: "${at}/in", map: cut -f1, reduce: uniq -c, reducers: 4, output: "${at}/out/counts"}
  - input: step:counts
    files: {n: "step:total"}
    map: awk -v n=$(cat n) '{ print $2, $1 / n }'
    output: ${at}/out/shares
`

func TestClusterWritesTheSameBytes(t *testing.T) {
	t.Parallel()
	l, here := startLab(t, settings{"replication": 2}), newSandbox(t)
	for _, s := range []*sandbox{l.sandbox, here} {
		s.writePortableInputs()
		s.write("job.yaml", severalSteps)
	}
	l.do("fs", "put", "in", "large.gz", "gomr:///demo/")
	for name, line := range map[string]string{
		"several steps":           `gomr run job.yaml at=$AT`,
		"several steps, detached": `gomr run job.yaml at=$AT $DETACH >&2; gomr job wait`,
		"splits across chunks":    `gomr run -i $AT/in --split 50000 -m cksum -o $AT/out`,
		"a large .gz":             `gomr run -i $AT/large.gz --split 256KiB -m 'wc -l; echo' -o $AT/out`,
		"gomr-streaming": `gomr-streaming -D fs.local.block.size=40000 -files lib,kit.tar#kit -input $AT/in -output $AT/out \
			-mapper tag.sh -combiner cat -reducer cat -numReduceTasks 4`,
		"split_by":      `gomr run -i "$AT/in/[ab]" --split-by '1 drop' --compress gzip -o $AT/out -m "sed 's/^key\(.\)/\1	/'"`,
		"an old output": `gomr run -i $AT/in/a -o $AT/out; gomr run -i $AT/in/b -r cat --reducers 2 -o $AT/out --overwrite`,
		"plain paths":   `cat in/b | gomr run -i in/a -i stdin -i $AT/in/b -m 'cut -f1' -r 'uniq -c'; gomr run -i in/a -o $AT/out`,
	} {
		want := here.shell("AT=. DETACH=; rm -rf out; " + line)
		got := l.shell("AT=gomr:///demo DETACH=--detach; gomr fs rm -rf --skip-trash $AT/out; " + line)
		wantSameText(t, name+": stdout", want.stdout, got.stdout)
		got.wantNoWords(`warning.*node\d`)
		wantSameContents(t, name+": out", contents(t, here.path("out")), l.get("gomr:///demo/out"))
	}
	l.do("fs", "ls", "-1", "gomr:///demo", "gomr:///.kept").wantStdout("gomr:///demo/in\ngomr:///demo/large.gz\ngomr:///demo/out\n")
}

func TestMapsRunWhereTheirInputLies(t *testing.T) {
	t.Parallel()
	const maps = 9
	l := startLab(t, settings{"replication": 1, "slots": maps})
	// A chunk is a whole number of lines, and each line has its chunk's number.
	var text strings.Builder
	for i := range maps {
		text.WriteString(strings.Repeat(fmt.Sprintf("%07d\n", i), chunkSize/8))
	}
	l.put("gomr:///in", map[string]string{"file": text.String()})
	var want string
	holders := map[string]bool{}
	for i, chunk := range l.locate("gomr:///in/file") {
		want += fmt.Sprintf("%07d %s\n", i, chunk.Hosts[0])
		holders[chunk.Hosts[0]] = true
	}
	wantEqual(t, "the hosts that have chunks", 3, len(holders))

	r := l.run("-i", "gomr:///in", "--split", "64KiB", "-m", `awk 'NR == 9 { print $1, ENVIRON["NODE"] }'`, "-o", "out", "--summary", "summary.json")
	l.wantOutput(want)
	r.wantWords(`local +100%`)
	wantEqual(t, "placed_maps", maps, l.summary().Steps[0].PlacedMaps)
	wantEqual(t, "local_share", 1, l.summary().Steps[0].LocalShare)
}

// putLines puts the lines 1 to n in gomr:///in, a file for each, and returns them.
func (l *lab) putLines(n int) string {
	l.t.Helper()
	lines := l.writeLines(n)
	l.do("fs", "put", "in", "gomr:///in")
	return lines
}

func TestJobsShareTheSlots(t *testing.T) {
	t.Parallel()
	l := startLab(t, nil)
	l.putLines(40)
	tasks := l.watchTasks()
	l.script("pause.sh", holdLifeline+pause)
	start := func(name string, detached bool) (listedJob, func() result) {
		l.write(name+".yaml", fmt.Sprintf("name: %s\ninput: gomr:///in\nmap: ./pause.sh %[1]s-$$\nspeculate: false\noutput: gomr:///%[1]s\n", name))
		wait := l.submit(detached, name+".yaml")
		return l.awaitJob(name, "has its maps", func(job listedJob) bool { return job.Steps[0].Maps > 0 }), wait
	}
	paused := func(job string) []string {
		names, err := filepath.Glob(filepath.Join(l.signals, job+"-*"))
		must(t, err)
		return names
	}
	// finishOne returns how many tasks each job is running once the slot has been taken again.
	finishOne := func(job string) [2]int {
		l.resume(filepath.Base(paused(job)[0]))
		eventually(t, "every slot is in use", func() bool { return len(paused("*")) >= 6 })
		return [2]int{len(paused("first")), len(paused("second"))}
	}

	first, firstEnds := start("first", false)
	eventually(t, "a job that is alone has every slot", func() bool { return len(paused("first")) == 6 })
	second, secondEnds := start("second", true)
	for finished := 1; finishOne("first") != [2]int{3, 3}; finished++ {
		if finished == 20 {
			t.Fatalf("20 of the first job's tasks have ended, and these are running: %q", paused("*"))
		}
	}
	for _, job := range []string{"first", "second", "second", "first"} {
		wantEqual(t, "the jobs' tasks after one of the "+job+"'s has ended", [2]int{3, 3}, finishOne(job))
	}

	l.ends(1, "cluster", "down").wantWords(`2 jobs`, `--force`)
	l.do("job", "kill", first.Number)
	r := firstEnds()
	r.wantStatus(130)
	r.wantWords(`Killed by`)
	eventually(t, "the job that is left has every slot", func() bool { return len(paused("second")) == 6 })
	l.do("job", "kill", second.Number)
	secondEnds().wantStatus(130)
	tasks.waitUntilGone()
	l.do("fs", "ls", "-1", "gomr:///").wantStdout("gomr:///.kept\ngomr:///in\n")
}

func TestDetachedJobs(t *testing.T) {
	t.Parallel()
	l := startLab(t, nil)
	l.put("gomr:///in", map[string]string{"a": "1\n2x\n"})
	l.write("local", "1\n")
	for what, options := range map[string][]string{
		"input local": {"-i", "local", "-o", "gomr:///out"},
		"output out":  {"-i", "gomr:///in", "-o", "out"},
		"stdin":       {"-o", "gomr:///out"},
		"stdout":      {"-i", "gomr:///in"},
	} {
		l.runEnds(2, append(options, "--detach")...).wantWords(`--detach.*`+what, `gomr fs put`)
	}
	l.runEnds(2, "-i", "gomr:///in", "-o", "gomr:///out", "--detach", "--cluster", "none").wantWords(`--detach`, `--cluster`)
	wantEqual(t, "the jobs after the refusals", 0, len(l.jobs()))

	// It runs the files of the moment when it was submitted.
	l.script("pause.sh", pause)
	l.script("last.sh", "echo said in passing >&2; echo reporter:counter:own,reducers,1 >&2; cat")
	l.run("-i", "gomr:///in", "-m", "./pause.sh paused", "-r", "./last.sh", "-o", "gomr:///out", "--detach").wantStdout("0001\n")
	l.script("last.sh", "exit 1")
	l.awaitSignal("paused")
	l.do("job", "list").wantPrinted(`0001 +running`)
	l.do("job", "status", "0001").wantPrinted(`running`)
	wait := l.start(l.command("gomr", "job", "wait", "0001"))
	l.resume("paused")
	r := wait()
	r.wantStatus(0)
	r.wantWords(`gomr:///out`)
	l.wantFiles("gomr:///out", map[string]string{"_SUCCESS": "", "part-00000": "1\n2x\n"})
	l.do("job", "kill", "0001").wantWords(`nothing left to kill`)

	l.script("picky.sh", picky)
	r = l.submit(true, "-i", "gomr:///in", "-m", "./picky.sh", "-o", "gomr:///failed")()
	r.wantStatus(1)
	r.wantWords(`map 0 failed on node\d`, `gomr:///in/a, at or before line 2`, `cannot read 2x`)
	wantEqual(t, "the failed job's output", nil, l.get("gomr:///failed"))

	l.down()
	l.up()
	l.do("job", "list").wantPrinted(`0002 +failed.*\n0001 +succeeded`)
	l.do("job", "status", "1").wantPrinted(`succeeded`, `reducers\W+1`)
	l.do("job", "logs", "1").wantPrinted(`said in passing`)
	l.do("job", "logs").wantPrinted(`cannot read 2x`)
	l.ends(1, "job", "wait", "2")
	if r := l.exec("gomr", "job", "status", "3"); r.status == 0 {
		t.Errorf("a job that is not there has the status:\n%s", r.stdout)
	}
}

func TestJobsCarryOnAfterTheHeadIsKilled(t *testing.T) {
	t.Parallel()
	const maps = 5
	l := startLab(t, settings{"slots": 4})
	want := l.putLines(maps)
	tasks := l.watchTasks()
	l.signal("held")
	l.script("map.sh", holdLifeline+`name=${GOMR_INPUT_FILE##*/}; echo $name >>"$SIGNALS/$1.reached"
		while [ $name = 002 ] && [ -e "$SIGNALS/held" ]; do sleep 0.05; done; cat`)
	waits := map[string]func() result{}
	for _, way := range []string{"attached", "detached"} {
		for shape, reducer := range map[string]string{"shuffle": "reduce: cat", "maps": ""} {
			name := way + "-" + shape
			l.write(name+".yaml", fmt.Sprintf("name: %s\ninput: gomr:///in\nmap: ./map.sh %[1]s\n%s\nspeculate: false\noutput: gomr:///%[1]s\n", name, reducer))
			waits[name] = l.submit(way == "detached", name+".yaml")
		}
	}
	numbers := map[string]string{}
	for name := range waits {
		numbers[name] = l.awaitJob(name, "has one map to go", func(job listedJob) bool {
			return job.Steps[0].MapsDone == maps-1 && len(l.reached(name)) == maps
		}).Number
	}

	l.killHead()
	tasks.waitUntilGone()
	l.resume("held")
	l.up()
	for name, wait := range waits {
		r := wait()
		r.wantStatus(0)
		l.do("fs", "cat", "gomr:///"+name+"/part-*").wantStdout(want)
		wantEqual(t, "the maps that ran for "+name, []string{"000", "001", "002", "002", "003", "004"}, slices.Sorted(slices.Values(l.reached(name))))
		l.do("job", "status", numbers[name]).wantPrinted(name, `succeeded`)
	}
	wantEqual(t, "the jobs that are listed", len(waits), len(l.jobs()))
}

func TestTaskIsRedoneWhenAHostOfItsOutputDies(t *testing.T) {
	t.Parallel()
	l := startLab(t, settings{"replication": 2, "chunk_size": "64MiB"})
	want := numbers(600_000)
	l.put("gomr:///in", map[string]string{"file": want})
	l.signal("held")
	l.script("map.sh", `cat; echo "$NODE" >>"$SIGNALS/maps.reached"; while [ -e "$SIGNALS/held" ]; do sleep 0.05; done`)
	wait := l.submit(false, "-i", "gomr:///in", "--split", "file", "-m", "./map.sh", "-o", "gomr:///out")
	var other string
	eventually(t, "another host than the map's has a part of its chunk", func() bool {
		mappers := l.reached(atMaps)
		for _, h := range l.hosts {
			if unfinished, _ := filepath.Glob(h.store("replicas/*/*.tmp")); len(unfinished) > 0 && len(mappers) > 0 && h.name != mappers[0] {
				other = h.name
			}
		}
		return other != ""
	})
	l.unplug(other)
	l.resume("held")
	wait().wantStatus(0)
	l.wantFiles("gomr:///out", map[string]string{"_SUCCESS": "", "part-00000": want})
}
