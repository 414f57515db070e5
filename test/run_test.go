package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-cmp/cmp"
)

// run is a `gomr run` that must succeed.
func (s *sandbox) run(args ...string) result {
	s.t.Helper()
	return s.runEnds(0, args...)
}

// runEnds is a `gomr run` that must exit with status. Unless that is 0, it may
// print no result and leave nothing beside the job.
func (s *sandbox) runEnds(status int, args ...string) result {
	s.t.Helper()
	before := tree(s.t, s.dir)
	r := s.exec("gomr", append([]string{"run"}, args...)...)
	r.wantStatus(status)
	r.wantNoWords("goroutine ", "broken pipe")
	if status != 0 {
		r.wantStdout("")
		s.wantTree(before...)
	}
	return r
}

// shell runs a command line that must succeed.
func (s *sandbox) shell(line string) result {
	s.t.Helper()
	r := s.exec("sh", "-ec", line)
	r.wantStatus(0)
	return r
}

func (r result) wantStdout(want string) {
	r.t.Helper()
	wantSameText(r.t, "stdout", want, r.stdout)
}

// wantPrinted checks that stdout matches each regular expression.
func (r result) wantPrinted(patterns ...string) {
	r.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(r.stdout) {
			r.t.Errorf("stdout does not match %q:\n%.3000s\nstderr:\n%s", pattern, r.stdout, r.tail())
		}
	}
}

func wantEqual[V any](t reporter, what string, want, got V) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// takeStarts returns how many programs have run countStarts since the last call.
func (s *sandbox) takeStarts() int {
	s.t.Helper()
	path := filepath.Join(s.signals, "starts")
	if !exists(s.t, path) {
		return 0
	}
	starts := strings.Count(readFile(s.t, path), "\n")
	must(s.t, os.Remove(path))
	return starts
}

// jobSummary is the part of --summary's file that the tests read.
type jobSummary struct {
	State, Name string
	Resumed     bool
	Steps       []struct {
		Name, State string
		Map, Reduce struct{ Tasks, Done, Reused int }
		Counters    map[string]map[string]int64
		PlacedMaps  int     `json:"placed_maps"`
		LocalShare  float64 `json:"local_share"`
	}
	Failure struct {
		Step, Stderr string
		Resumable    bool
	}
}

// summary reads summary.json.
func (s *sandbox) summary() jobSummary {
	s.t.Helper()
	var summary jobSummary
	must(s.t, json.Unmarshal([]byte(s.read("summary.json")), &summary))
	return summary
}
