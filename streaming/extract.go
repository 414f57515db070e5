package streaming

import (
	"context"

	"gomr/dfs/chunk"
	"gomr/streaming/shuffle"
)

// Extract puts all of one reducer's input in a new chunk of the host's. With
// that as its only map output, and the same cuts, the reducer reads the same bytes.
func Extract(ctx context.Context, step *Step, partition int, host Host) (chunk.ID, *Failure) {
	t := newTask(ctx, step, Attempt{Phase: Reduce, Index: partition}, host, unobserved{})
	id, err := shuffle.Extract(ctx, host.Chunks, t.partitionQuery(), t.shuffleLimits())
	return id, t.explain(err)
}
