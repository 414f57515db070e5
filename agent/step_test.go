package agent

import (
	"context"
	"os"
	"strings"
	"testing"

	"gomr/conf"
	"gomr/dfs/chunk"
	"gomr/internal/proto"
	"gomr/streaming"
)

func TestAStepGetsAnotherStepsOutput(t *testing.T) {
	chunkDir := t.TempDir()
	store, err := chunk.OpenStore(chunkDir, 0)
	check(t, err)
	writer, err := store.Create()
	check(t, err)
	_, err = writer.Write([]byte("42\n"))
	check(t, err)
	id, err := writer.Commit()
	check(t, err)

	l := connect(t, t.TempDir(), func(ctx context.Context, step *streaming.Step, _ streaming.Attempt, host streaming.Host, _ streaming.Observer) (*streaming.Result, *streaming.Failure) {
		dirs, err := host.Folder.Fresh()
		text, readErr := os.ReadFile(dirs.Work + "/n")
		info, statErr := host.Files.Stat(ctx, id.Path())
		if string(text) != "42\n" || info.Size != 3 || step.Splits != 7 {
			t.Errorf("got %q, a chunk of %d bytes and %d splits: %v, %v, %v", text, info.Size, step.Splits, err, readErr, statErr)
		}
		return &streaming.Result{}, nil
	})
	step := streaming.Step{Step: conf.Step{Files: []conf.File{{Step: "count", Name: "n"}}}}
	if opened := l.prepare(proto.CallOpenJob, proto.OpenJob{JobID: jobID, Steps: []streaming.Step{step, {}}, ChunkDir: chunkDir}); opened.Failure != nil {
		t.Fatal(opened.Failure)
	}
	step.Splits, step.Files[0].Parts = 7, []string{id.Path()}
	for range 2 {
		if planned := l.prepare(proto.CallPlanStep, proto.PlanStep{StepID: firstStep, Step: step}); planned.Failure != nil {
			t.Fatal(planned.Failure)
		}
	}
	_, err = l.run(t.Context(), streaming.Attempt{})
	check(t, err)

	l.do(proto.CallCloseStep, proto.CloseStep{StepID: firstStep})
	l.wantScratch("*/*/0", 0)
	l.wantScratch("*/*/1", 1)
	l.do(proto.CallCloseJob, proto.CloseJob{JobID: jobID})
	check(t, l.hangUp(), store.Verify(id))
}

func TestALaterStepsProgramIsCheckedAtOnce(t *testing.T) {
	l := connect(t, t.TempDir(), nil)
	last := commandJob("cat", "no-such-reducer")
	last.Files = []conf.File{{Step: "first", Name: "n"}}
	opened := l.prepare(proto.CallOpenJob, proto.OpenJob{JobID: jobID, Steps: []streaming.Step{{Step: commandJob("cat", "cat")}, {Step: last}}})
	if opened.Step != 1 || opened.Failure == nil || !strings.Contains(opened.Failure.Cause, "no-such-reducer") {
		t.Errorf("got %+v", opened)
	}
	l.wantScratch("*/*/*", 0)
}
