package agent

import (
	"context"
	"os"
	"slices"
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
	if opened := ask[proto.Opened](l, proto.CallOpenJob, proto.OpenJob{JobID: jobID, Steps: []streaming.Step{step, {}}, ChunkDir: chunkDir}); opened.Failure != nil {
		t.Fatal(opened.Failure)
	}
	step.Files[0].Parts = []string{id.Path(), chunk.ID("LOST").Path()}
	if failure := ask[proto.Outcome](l, proto.CallPlanStep, proto.PlanStep{StepID: firstStep, Step: step}).Failure; failure == nil || !slices.Equal(failure.Unread, []chunk.Copy{{Chunk: "LOST"}}) {
		t.Errorf("got %#v", failure)
	}
	step.Splits, step.Files[0].Parts = 7, []string{id.Path()}
	for range 2 {
		if planned := ask[proto.Outcome](l, proto.CallPlanStep, proto.PlanStep{StepID: firstStep, Step: step}); planned.Failure != nil {
			t.Fatal(planned.Failure)
		}
	}
	_, err = l.run(t.Context(), streaming.Attempt{})
	check(t, err)

	l.do(proto.CallCloseStep, proto.CloseStep{StepID: firstStep})
	l.wantScratch("*/*/0", 0)
	l.wantScratch("*/*/1", 1)
	ask[proto.Closed](l, proto.CallCloseJob, proto.CloseJob{JobID: jobID})
	check(t, l.hangUp(), store.Verify(id))
}

func TestALaterStepsProgramIsCheckedAtOnce(t *testing.T) {
	l := connect(t, t.TempDir(), nil)
	last := commandJob("cat", "no-such-reducer")
	last.Files = []conf.File{{Step: "first", Name: "n"}}
	opened := ask[proto.Opened](l, proto.CallOpenJob, proto.OpenJob{JobID: jobID, Steps: []streaming.Step{{Step: commandJob("cat", "cat")}, {Step: last}}})
	if opened.Step != 1 || opened.Failure == nil || !strings.Contains(opened.Failure.Cause, "no-such-reducer") {
		t.Errorf("got %+v", opened)
	}
	l.wantScratch("*/*/*", 0)
}

func TestTheHighestShuffleIsKept(t *testing.T) {
	var got streaming.Host
	l := stub(t, func(_ context.Context, host streaming.Host, _ streaming.Observer) { got = host })
	for _, version := range []int{1, 3, 2} {
		outputs := []chunk.ID{"A", chunk.ID(rune('A' + version))}
		l.do(proto.CallShuffle, proto.Shuffle{StepID: firstStep, Version: version, Shuffled: streaming.Shuffled{MapOutputs: outputs}, Holders: []proto.AgentID{"there", "here"}})
	}
	_, err := l.run(t.Context(), streaming.Attempt{})
	if err != nil || !slices.Equal(got.Shuffled.MapOutputs, []chunk.ID{"A", "D"}) || !slices.Equal(got.Holders, []chunk.Holder{"there", ""}) {
		t.Errorf("got %v at %q, %v", got.Shuffled, got.Holders, err)
	}
}
