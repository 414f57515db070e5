package cli

import (
	"syscall"
	"testing"
)

func TestDebugGivesTheTrueReasonForNoReplay(t *testing.T) {
	enterProject(t, "in.txt", "a\n")
	invoke(t, runRun, exitFailed, "-i", "in.txt", "--records", "file", "-m", "exit 3", "--attempts", "1")
	_, stderr := invoke(t, runDebug, exitUsage)
	wantWithin(t, stderr, "cannot be replayed: its task did not fail on a record that can be singled out", "status 3")

	invoke(t, runRun, exitFailed, "-i", "in.txt", "-m", "no-such-program")
	_, stderr = invoke(t, runDebug, exitUsage)
	wantWithin(t, stderr, "cannot be replayed: no single task's failure ended it", "no-such-program")
}

func TestDebugShowsTheCommandsOfTheFailedRun(t *testing.T) {
	enterProject(t, "in.txt", "a\n", "job.yaml", "input: in.txt\nsetup: A=1\nmap: cat; exit 3\nattempts: 1\n")
	invoke(t, runRun, exitFailed, "job.yaml")
	putFile(t, "job.yaml", "input: in.txt\nmap: cat\n")
	_, stderr := invoke(t, runDebug, exitOK)
	wantWithin(t, stderr, "with the commands of that failed run", "\n  setup   A=1\n  map     cat; exit 3\n")
}

func TestAPipeAsInputPointsToStdin(t *testing.T) {
	enterProject(t)
	if err := syscall.Mkfifo("pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	_, stderr := invoke(t, runRun, exitUsage, "-i", "pipe", "-m", "cat")
	wantWithin(t, stderr, "input pipe is a pipe", "name the input `stdin`")
}
