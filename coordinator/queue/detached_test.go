package queue

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gomr/conf"
	"gomr/coordinator/record"
)

// parseJob writes a job's file into dir, and reads it as `gomr run` does.
func parseJob(t *testing.T, dir, text string) *conf.Job {
	t.Helper()
	write(t, filepath.Join(dir, "job.yaml"), text, 0o644)
	command, err := conf.ParseRun([]string{"job.yaml"}, dir, []string{"HOME=" + dir})
	must(t, err)
	return command.Job
}

func (s *site) submit(job *conf.Job, resume bool) string {
	s.t.Helper()
	number, err := s.user().Submit(s.t.Context(), job, resume)
	must(s.t, err)
	return number
}

// crash copies what a crash at this moment would leave.
func (s *site) crash(to string) {
	s.server.writing.Lock()
	defer s.server.writing.Unlock()
	if said, err := exec.Command("cp", "-pR", s.root+"/queue", s.root+"/files", to).CombinedOutput(); err != nil {
		s.t.Errorf("%v: %s", err, said)
	}
}

func (s *site) wantNoStaging() {
	s.t.Helper()
	if left, _ := filepath.Glob(s.path(".gomr-*")); len(left) > 0 {
		s.t.Errorf("left behind: %v", left)
	}
}

func awaitFile(t *testing.T, path string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !exists(path); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s has not appeared", path)
		}
	}
}

func TestADetachedJobTakesItsFilesAlong(t *testing.T) {
	s, dir := newSite(t).start(), t.TempDir()
	write(t, s.path("in"), "a\n", 0o644)
	write(t, dir+"/lib/deep/words", "words\n", 0o440)
	write(t, dir+"/packed/inner", "inner\n", 0o644)
	write(t, dir+"/show.sh", "#!/bin/sh\necho note >&2\ncat - lib/deep/words lib/link\nfind -L . -name inner -exec cat {} +\n"+
		"find lib -type d -empty\nfind lib -type f -mtime +999\nls -l lib/deep/words | cut -c1-10\n", 0o755)
	must(t, os.Mkdir(dir+"/lib/empty", 0o755))
	must(t, os.Symlink("../packed/inner", dir+"/lib/link"))
	must(t, os.Chtimes(dir+"/lib/deep/words", time.Time{}, time.Unix(1e9, 0)))
	must(t, exec.Command("tar", "-czf", dir+"/data.tgz", "-C", dir, "packed").Run())
	job := parseJob(t, dir, "input: gomr:///in\nmap: ./show.sh\nfiles: [lib, show.sh, data.tgz]\noutput: gomr:///out\n")

	number := s.submit(job, false)
	must(t, os.RemoveAll(dir))
	if ended := s.wait(number); ended.State != record.Succeeded || ended.Ending != "all is well" || !ended.Detached || ended.Steps[0].MapsDone != 1 {
		t.Fatalf("got %+v", ended)
	}
	if got, want := read(t, s.path("out/part-00000")), "a\nwords\ninner\ninner\nlib/empty\nlib/deep/words\n-r-xr-----\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if logs := s.logs(number); len(logs) != 1 || logs["job-map-00000-0"] != "note\n" {
		t.Errorf("got the logs %q", logs)
	}
	s.stop()
	if left, err := os.ReadDir(s.server.folder(1)); err != nil || len(left) != 1 || left[0].Name() != logsDir {
		t.Errorf("its folder holds %v, %v", left, err)
	}
}

func TestAJobThatNeedsItsSubmitterIsRefused(t *testing.T) {
	s := newSite(t).start()
	_, err := s.user().Submit(t.Context(), parseJob(t, t.TempDir(), "input: gomr:///in\nmap: cat\n"), false)
	if err == nil || !strings.Contains(err.Error(), "stdout") || s.server.Running() != 0 {
		t.Errorf("got %v", err)
	}
}

func TestAFailureNamesTheUsersFiles(t *testing.T) {
	s, dir := newSite(t).start(), t.TempDir()
	write(t, s.path("in"), "a\n", 0o644)
	write(t, dir+"/data.zip", "no archive", 0o644)
	job := parseJob(t, dir, "input: gomr:///in\nmap: cat\nfiles: [data.zip]\noutput: gomr:///out\n")
	job.Steps[0].Files[0].Unpack = true
	ended := s.wait(s.submit(job, false))
	if ended.State != record.Failed || !strings.Contains(ended.Failure, "cannot unpack "+dir+"/data.zip") || ended.Ending != "in words: "+ended.Failure {
		t.Errorf("got %+v", ended)
	}
}

// gatedJob counts its mapper's runs in dir/maps. Its reducer makes dir/began, and then does what dir/gate says.
func gatedJob(t *testing.T, s *site, dir string) *conf.Job {
	write(t, s.path("in"), "b\na\n", 0o644)
	job := parseJob(t, t.TempDir(), `input: gomr:///in
map: cat; echo >>"$DIR/maps"
reduce: touch "$DIR/began"; until [ -s "$DIR/gate" ]; do sleep 0.01; done; cat; exit $(cat "$DIR/gate")
attempts: 1
output: gomr:///out
`)
	job.Steps[0].Env = append(job.Steps[0].Env, "DIR="+dir)
	return job
}

func wantGatedSuccess(t *testing.T, s *site, dir string, ended *record.Info) {
	t.Helper()
	if ended.State != record.Succeeded || read(t, s.path("out/part-00000")) != "a\nb\n" || read(t, dir+"/maps") != "\n" {
		t.Errorf("got %+v, after the maps %q", ended, read(t, dir+"/maps"))
	}
	s.wantNoStaging()
}

func TestADetachedJobCarriesOnAfterARestart(t *testing.T) {
	s, dir := newSite(t).start(), t.TempDir()
	number := s.submit(gatedJob(t, s, dir), false)
	for range maxCrashes + 1 {
		awaitFile(t, dir+"/began")
		s.stop()
		must(t, os.Remove(dir+"/began"))
		s.start()
	}
	write(t, dir+"/gate", "0", 0o644)
	wantGatedSuccess(t, s, dir, s.wait(number))
}

func TestADetachedJobResumesAnother(t *testing.T) {
	s, dir := newSite(t).start(), t.TempDir()
	job := gatedJob(t, s, dir)
	write(t, dir+"/gate", "3", 0o644)
	if ended := s.wait(s.submit(job, true)); ended.State != record.Failed || len(ended.Warnings) != 1 || !strings.Contains(ended.Warnings[0], "nothing to resume") {
		t.Fatalf("got %+v", ended)
	}
	write(t, dir+"/gate", "0", 0o644)
	wantGatedSuccess(t, s, dir, s.wait(s.submit(job, true)))
}

func TestKillingADetachedJob(t *testing.T) {
	s, dir := newSite(t).start(), t.TempDir()
	number := s.submit(gatedJob(t, s, dir), false)
	awaitFile(t, dir+"/began")
	must(t, s.user().Kill(t.Context(), &record.Info{Number: number}))
	if ended := s.wait(number); ended.State != record.Killed || ended.KilledBy != record.Whoami() || exists(s.path("out")) {
		t.Errorf("got %+v", ended)
	}
	s.wantNoStaging()
}

func TestAJobThatKeepsCrashingTheHeadIsGivenUp(t *testing.T) {
	s, dir := newSite(t).start(), t.TempDir()
	number := s.submit(gatedJob(t, s, dir), false)
	for range maxCrashes {
		awaitFile(t, dir+"/began")
		left := t.TempDir()
		must(t, s.server.saveChanged())
		s.crash(left)
		s.stop()
		must(t, os.Remove(dir+"/began"))
		s = siteAt(t, left).start()
	}
	if ended := s.wait(number); ended.State != record.Failed || !strings.Contains(ended.Failure, "crashed 5 times") {
		t.Errorf("got %+v", ended)
	}
	s.wantNoStaging()
}

func TestCrashesAreForgivenAfterProgress(t *testing.T) {
	var e entry
	for done := range 2 * maxCrashes {
		e.Driving, e.Status = true, statusOf(done)
		if e.countCrash(); e.Crashes != 1 {
			t.Fatalf("%d crashes with %d tasks done", e.Crashes, done)
		}
	}
}

func TestACrashAtEachRenameOfACommit(t *testing.T) {
	for _, overwrite := range []string{"false", "true"} {
		s := newSite(t)
		write(t, s.path("in"), "a\n", 0o644)
		if overwrite == "true" {
			for _, old := range []string{"one/_SUCCESS", "two/_SUCCESS"} {
				write(t, s.path(old), "", 0o644)
				must(t, os.Chtimes(s.path(old), time.Time{}, time.Unix(1e9, 0)))
			}
		}
		var mu sync.Mutex
		crashes := map[string]string{}
		s.files.renamed = func(to string) {
			if to == "/one" || to == "/two" || strings.HasSuffix(to, "/tree/one/part-00000") {
				mu.Lock()
				defer mu.Unlock()
				crashes[to] = t.TempDir()
				s.crash(crashes[to])
			}
		}
		number := s.start().submit(parseJob(t, t.TempDir(), strings.ReplaceAll(`steps:
  - {name: one, input: "gomr:///in", map: sed s/a/b/, output: "gomr:///one", overwrite: WHETHER}
  - {name: two, map: sed s/b/c/, output: "gomr:///two", overwrite: WHETHER}
`, "WHETHER", overwrite)), false)
		if ended := s.wait(number); ended.State != record.Succeeded || len(crashes) != 3 {
			t.Fatalf("got %+v, and crashes at %v", ended, crashes)
		}
		for at, left := range crashes {
			again := siteAt(t, left).start()
			ended := again.wait(number)
			ranAgain := ended.Ending != ""
			if ended.State != record.Succeeded || ranAgain == (at == "/two") {
				t.Fatalf("overwrite %s, after a crash at %s: %+v", overwrite, at, ended)
			}
			if got := read(t, again.path("one/part-00000")) + read(t, again.path("two/part-00000")); got != "b\nc\n" {
				t.Errorf("overwrite %s, after a crash at %s: got %q", overwrite, at, got)
			}
			again.wantNoStaging()
		}
	}
}
