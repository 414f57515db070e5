//go:build full

package test

import (
	"os"
	"testing"
)

// onSmallDisk runs a job for which the folder "small" is a disk of 1 MiB, and
// prints what is left there. The mount is private and ends with the job.
func (s *sandbox) onSmallDisk(args ...string) result {
	s.t.Helper()
	must(s.t, os.MkdirAll(s.path("small"), 0o755))
	const script = `mount -t tmpfs -o size=1m tmpfs small || exit 99
		gomr-streaming "$@"; status=$?
		ls -A small; exit $status`
	return s.exec("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", script, "sh"}, args...)...)
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	const full = `(?i)no space|is full|free`
	for name, c := range map[string]struct {
		args  []string
		words []string
	}{
		"output": {
			[]string{"-input", "in", "-output", "small/out", "-mapper", "cat", "-reducer", "cat"},
			[]string{full, `small/out`},
		},
		"output of a map-only job": {
			[]string{"-input", "in", "-output", "small/out", "-mapper", "cat", "-reducer", "NONE"},
			[]string{full, `small/out`},
		},
		"scratch": {
			job("cat", "cat", "--scratch", "small", "--memory", "32MiB"),
			[]string{full, `/small`, `--scratch`},
		},
		"scratch, by a shipped file": {
			job("wc", "cat", "-files", "in#copy", "--scratch", "small"),
			[]string{full, `/small`, `--scratch`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("in", numbers(1_000_000))
			r := s.onSmallDisk(c.args...)
			r.wantStatus(exitFailed)
			r.wantWords(c.words...)
			r.wantNoWords("broken pipe")
			wantSameText(t, "what is left on the disk", "", r.stdout)
			s.wantTree("in", "small")
			s.wantNoScratch()
		})
	}
}

func TestSmallTmpDoesNotLimitAJob(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.env = append(s.env, "TMPDIR="+s.path("small"))
	s.write("in", numbers(1_000_000))
	s.script("spool.sh", `cat >"$TMPDIR/spool" && cat "$TMPDIR/spool"`)
	r := s.onSmallDisk(job("spool.sh", "wc -l", "--memory", "32MiB")...)
	r.wantStatus(0)
	s.wantOutput("1000000\t\n")
}
