package guard

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestJanitorKillsOnlyTheGroupsStillListed(t *testing.T) {
	dir := t.TempDir()
	janitor, err := StartJanitor(dir)
	if err != nil {
		t.Fatal(err)
	}
	var sleepers []*exec.Cmd
	add := func() func() {
		sleeper := exec.CommandContext(t.Context(), "sleep", "60")
		sleeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := sleeper.Start(); err != nil {
			t.Fatal(err)
		}
		sleepers = append(sleepers, sleeper)
		return janitor.Add(sleeper.Process.Pid)
	}
	removeFirst, removeSecond := add(), add()
	add()
	removeFirst()
	removeSecond()
	add() // takes the second's line
	if janitor.size != 3*lineSize {
		t.Errorf("the list has %d bytes for three groups at once", janitor.size)
	}
	entries, err := os.ReadDir(dir)
	if err := errors.Join(err, janitor.Close()); err != nil || len(entries) > 0 {
		t.Fatalf("error %v, files %v", err, entries)
	}
	for i, want := range []string{"signal: terminated", "signal: terminated", "signal: killed", "signal: killed"} {
		_ = sleepers[i].Process.Signal(syscall.SIGTERM)
		if err := sleepers[i].Wait(); err == nil || err.Error() != want {
			t.Errorf("group %d: got %v, want %s", i, err, want)
		}
	}
}
