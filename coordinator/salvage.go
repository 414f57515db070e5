package coordinator

import (
	"context"
	"fmt"
	"maps"

	"github.com/dustin/go-humanize"

	"gomr/coordinator/kept"
	"gomr/dfs/chunk"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
)

// maxSalvage is the most bytes that are fetched from the hosts so that a failure can be replayed here.
const maxSalvage = 2 << 30

// keepFailure notes the failure that has ended the job, if one has. No attempt is being followed.
func (t *tasks) keepFailure(ctx context.Context) {
	if t.fatal == nil || !t.options.Keep || ctx.Err() != nil {
		return
	}
	a, failure := t.fatal.from, t.fatal.Failure
	task := a.task()
	var err error
	if t.share != nil && failure.Replayable {
		err = t.salvage(ctx, a, &task)
	}
	if err == nil {
		err = t.folder.Fail(task, failure)
	}
	if ctx.Err() == nil {
		t.warnIf("the failed attempt cannot be kept for gomr debug", err)
	}
	t.debuggable = err == nil && failure.Replayable
}

// salvage copies the chunks that a remote attempt read to the kept folder, and has task read those.
func (t *tasks) salvage(ctx context.Context, a *attempt, task *kept.Task) error {
	places := t.grant(a.step.eachShippedPart)
	maps.Copy(places, a.places)
	if a.work.Phase == streaming.Reduce {
		id, err := t.extract(ctx, a)
		if err != nil {
			return err
		}
		places[id], task.Shuffled.MapOutputs = []chunk.Holder{a.member.ID}, []chunk.ID{id}
	}
	files := t.filesAt(places)
	var size int64
	for id := range places {
		info, err := files.Stat(ctx, id.Path())
		if err != nil {
			return err
		}
		size += info.Size
	}
	if size > maxSalvage {
		return tooLargeToSalvage(size)
	}
	for id := range places {
		if err := t.folder.Chunks().CopyFrom(ctx, files, id); err != nil {
			return err
		}
	}
	return nil
}

// extract has a failed reducer's agent put its input in one chunk.
func (t *tasks) extract(ctx context.Context, a *attempt) (chunk.ID, error) {
	s := a.step
	if usual := s.tally.builtin[Counter{streaming.FrameworkGroup, streaming.MapOutputStoredBytes}] / int64(s.spec.Reducers); usual > maxSalvage {
		return "", tooLargeToSalvage(usual)
	}
	extracted, err := rpc.Call[proto.Extracted](ctx, a.member.Client, proto.CallExtract, proto.Extract{StepID: s.id, Partition: a.number})
	if err == nil && extracted.Failure != nil {
		err = extracted.Failure
	}
	return extracted.Chunk, err
}

func tooLargeToSalvage(size int64) error {
	return fmt.Errorf("its input is about %s, and at most %s is fetched from the hosts; more reducers or smaller splits make it less",
		humanize.IBytes(uint64(size)), humanize.IBytes(maxSalvage))
}
