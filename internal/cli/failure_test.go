package cli

import (
	"errors"
	"syscall"
	"testing"

	"gomr/coordinator/commit"
	"gomr/dfs/mount"
)

func TestAClusterThatIsAwayIsNoBadPath(t *testing.T) {
	for cause, want := range map[error]int{errors.New("the coordinator is away"): exitFailed, syscall.ENAMETOOLONG: exitUsage} {
		err := &commit.PathError{Output: "gomr:///out", Obstacle: "gomr:///out", Err: &mount.Error{Op: "stat", Path: "gomr:///out", Err: cause}}
		if got := exitStatus(err, exitUsage); got != want {
			t.Errorf("%v: the status is %d, want %d", err, got, want)
		}
	}
}
