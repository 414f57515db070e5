package test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// controls matches what a terminal acts on: C0 but for tab and LF, DEL and C1.
const controls = `[\x00-\x08\x0b-\x1f\x7f-\x{9f}]`

func TestSummary(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", numbers(40_000))
	r := s.succeeds(job("cat", "cat", "-numReduceTasks", "4")...)
	r.wantWords(`40,000 records`, `\d ?m?s\b`, `\d [kK]i?B`)
	r.wantNoWords(`(?i)skew|heav`, controls)
	r.wantCounter(framework, "Reduce input groups", 40_000)
}

func TestSummaryShowsSkew(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", strings.Repeat("popular\x1b[2J\t1\n", 360_000)+numbers(40_000))
	r := s.succeeds(job("cat", "wc -l", "-numReduceTasks", "4")...)
	r.wantWords(`(?i)skew`, `popular.*(360,000|90%)`)
	r.wantNoWords(controls)
}

func TestProgressIsPlainLinesOffATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in", "a\n")
	s.script("pause.sh", pause)
	s.write("log", "")
	wait := s.start(s.command("sh", append([]string{"-c", `exec gomr-streaming "$@" 2>log`, "sh"}, job("cat", "pause.sh paused")...)...))
	s.awaitSignal("paused")
	eventually(t, "the log shows progress", func() bool { return regexp.MustCompile(`(?m)^reduce \d+%`).MatchString(s.read("log")) })
	s.resume("paused")
	r := wait()
	r.stderr = s.read("log")
	r.wantStatus(0)
	r.wantNoWords(controls)
}

func TestEscapesInAFailureStayText(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in/name\x1b]0;title\a.log", "a\n")
	s.script("loud.sh", `printf 'before\033[2J\302\233\rafter\n' >&2; exit 1`)
	r := s.fails(exitFailed, job("loud.sh \x1b[1m", "cat")...)
	r.wantWords(`before.*after`, `name.*title.*\.log`)
	r.wantNoWords(controls)
}

func TestEscapesInASuccessStayText(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("in/data", "a\n")
	s.write("in/_hidden\x1b[2J", "a\n")
	s.script("loud.sh", `printf '%s\033[2Jafter%s\n' before '' reporter:status: '' reporter:counter:g, ,1 reporter:odd '' >&2`)
	r := s.succeeds(job("loud.sh", "cat", "-D", "mapreduce.job.name=\x1b[2J")...)
	r.wantWords(`before.*after`, `after=1`)
	r.wantNoWords(controls)
}

func TestStderrFlood(t *testing.T) {
	t.Parallel()
	for name, flood := range map[string]string{
		"lines":    `yes 'the same complaint, again and again'`,
		"one line": `yes 'the same complaint, again and again' | tr -d '\n'`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("in", "a\t1\n")
			s.script("flood.sh", `exec 3>&1 >&2
				echo first words
				`+flood+` | head -c 25000000; echo
				echo reporter:counter:job,amid the flood,1
				`+flood+` | head -c 25000000; echo
				echo last words
				cat >&3`)
			r := s.succeeds(job("flood.sh", "cat")...)
			s.wantOutput("a\t1\n")
			r.wantCounter("job", "amid the flood", 1)
			r.wantWords(`first words`)
			folder := regexp.MustCompile(`logs are in (.*)`).FindStringSubmatch(r.stderr)
			if folder == nil {
				t.Fatalf("stderr does not say where the logs are:\n%s", r.tail())
			}
			var logs string
			for _, name := range tree(t, folder[1]) {
				logs += readFile(t, filepath.Join(folder[1], name))
			}
			if !strings.Contains(logs, "first words") || !strings.Contains(logs, "last words") {
				t.Error("the logs lack the first or the last words")
			}
			if max(len(r.stderr), len(logs)) > 3<<20 {
				t.Errorf("%d bytes are shown and %d kept, want a MiB of each end", len(r.stderr), len(logs))
			}
		})
	}
}
