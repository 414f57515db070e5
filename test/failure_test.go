package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestFailureShowsTheCauseThePlaceAndAReplay(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in/fine.log", "a\n")
	s.write("in/it's $(broken).log", numbers(1_000_000))
	s.script("check.sh", `exec awk '$0 == 654321 { print "cannot parse", $0 | "cat >&2"; exit 3 }'`)
	must(t, os.Chmod(s.path("check.sh"), 0o755))
	host, err := os.Hostname()
	must(t, err)

	r := s.fails(exitFailed, job("check.sh", "cat")...)
	r.wantWords(`check\.sh.* status 3`, `cannot parse 654321`, `it's \$\(broken\)\.log`, regexp.QuoteMeta(host), `Nothing was written`)

	place := regexp.MustCompile(`at or before line ([\d,]+)`).FindStringSubmatch(r.stderr)
	replay := regexp.MustCompile(`(?m)^\s*replay:?\s+(.*)$`).FindStringSubmatch(r.stderr)
	if place == nil || replay == nil {
		t.Fatalf("stderr lacks the line or the replay:\n%s", r.tail())
	}
	if line, _ := strconv.Atoi(strings.ReplaceAll(place[1], ",", "")); line < 654_321 || line > 1_000_000 {
		t.Errorf("line 654,321 is said to be %s", place[0])
	}
	again := s.exec("sh", "-c", replay[1])
	again.wantStatus(3)
	again.wantWords(`cannot parse 654321`)
}

func TestFailureNamesTheProgramThatFailed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		body  string
		args  []string
		words string
	}{
		"mapper":   {"exit 7", job("bad.sh", "cat"), `map.*bad\.sh.* status 7`},
		"combiner": {"exit 7", job("cat", "cat", "-combiner", "bad.sh"), `bad\.sh.* status 7`},
		"reducer":  {"exit 7", job("cat", "bad.sh"), `reduce.*bad\.sh.* status 7`},
		"signal":   {"kill -9 $$", job("bad.sh", "cat"), `bad\.sh.*(SIGKILL|killed)`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			// More than any pipe holds, so that gomr is still writing when the program dies.
			s.write("in", numbers(400_000))
			s.script("bad.sh", "printf 'last words without a newline' >&2; "+c.body)
			s.fails(exitFailed, c.args...).wantWords(c.words, `last words without a newline`)
		})
	}
}

func TestOnlyTheWinningAttemptCounts(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "a\t1\nb\t2\n")
	s.script("flaky.sh", `
		cat
		echo "reporter:counter:flaky,$1,1" >&2
		side=${mapreduce_task_output_dir#file:}
		if mkdir "$SIGNALS/$1" 2>/dev/null; then
			echo junk; echo junk >"$side/lost-$1"; echo reporter:counter:flaky,lost,1 >&2
			exit 1
		fi
		echo "$mapreduce_task_attempt_id" >"$side/won-$1"`)

	r := s.succeeds(job("flaky.sh map", "flaky.sh reduce")...)
	s.wantOutput("a\t1\nb\t2\n")
	s.wantTree("flaky.sh", "in", "out", "out/_SUCCESS", "out/part-00000", "out/won-map", "out/won-reduce")
	if got := fmt.Sprint(r.counters()["flaky"]); got != "map[map:1 reduce:1]" {
		t.Errorf("the programs' counters are %s", got)
	}
	r.wantCounter(framework, "Map input records", 2)
	r.wantCounter(framework, "Reduce output records", 2)
	if id := s.read("out/won-map"); !strings.HasSuffix(id, "_m_000000_1\n") {
		t.Errorf("the second attempt's id is %q", id)
	}
}

// countStarts is a line for a script, whose runs sandbox.starts then counts.
const countStarts = `echo >>"$SIGNALS/starts"` + "\n"

func (s *sandbox) starts() int { return len(readFile(s.t, filepath.Join(s.signals, "starts"))) }

func TestRetriesAreBounded(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "a\n")
	s.script("bad.sh", countStarts+"exit 1")
	s.fails(exitFailed, job("bad.sh", "cat", "-D", "mapreduce.map.maxattempts=2")...)
	if got := s.starts(); got != 2 {
		t.Errorf("%d attempts, want 2", got)
	}
}

func TestRepeatedFailureStopsTheJobAtOnce(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", numbers(20_000))
	s.script("bad.sh", countStarts+"exit 1")
	s.fails(exitFailed, job("cat", "bad.sh", "--slots", "2", "-numReduceTasks", "2000")...).wantWords(`bad\.sh.* status 1`)
	if got := s.starts(); got > 20 {
		t.Errorf("%d reducers started", got)
	}
}

func TestRunFailRunAgain(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "a\t1\n")
	s.script("reduce.sh", "cat; exit 1")
	s.fails(exitFailed, job("cat", "reduce.sh")...)
	s.script("reduce.sh", "cat")
	s.succeeds(job("cat", "reduce.sh")...)
	s.wantOutput("a\t1\n")
}

func TestTimeoutKillsAnIdleProgram(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	tasks := s.watchTasks()
	s.write("in", "a\n")
	s.script("idle.sh", holdLifeline+"sleep 200 | cat")
	s.fails(exitFailed, job("idle.sh", "cat", "-D", "mapreduce.task.timeout=500", "-D", "mapreduce.map.maxattempts=1")...).
		wantWords(`idle\.sh`, `mapreduce\.task\.timeout`)
	tasks.waitUntilGone()
}

func TestTimeoutSparesAProgramThatShowsLife(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in/cpu", "cpu\n")
	s.write("in/status", "status\n")
	// Each lasts twice the timeout. The CPU is burnt by a child, which prints nothing.
	s.script("busy.sh", `
		read -r sign
		case $sign in
		cpu) awk 'BEGIN { while (1); }' & sleep 4; kill $! ;;
		status) for i in 1 2 3 4 5 6 7 8; do sleep 0.5; echo reporter:status:alive >&2; done ;;
		esac
		echo "$sign"`)
	s.succeeds(job("busy.sh", "cat", "--slots", "2", "-D", "mapreduce.task.timeout=2000", "-D", "mapreduce.map.maxattempts=1")...)
	s.wantOutput("cpu\t\nstatus\t\n")
}
