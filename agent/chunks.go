package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"gomr/dfs"
	"gomr/dfs/chunk"
	"gomr/dfs/export"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
	"gomr/streaming/shuffle"
)

// filesWith returns a job's files with the chunks in places, and a function that
// lists the copies found to be bad.
func (l *link) filesWith(j *job, places chunk.Places) (files dfs.FileSystem, bad func() []chunk.Copy) {
	if l.peers == nil || len(places) == 0 {
		return j.files, func() []chunk.Copy { return nil }
	}
	spread := chunk.MountPlaces(j.files, places, l.id, func(holder chunk.Holder) dfs.FileSystem {
		if holder == l.id {
			return j.files
		}
		return export.NewClient(l.peers.Client(holder), proto.ShareName(holder, j.id))
	})
	return spread, spread.Bad
}

// fetcher reads a job's map outputs from peers.
func (l *link) fetcher(j *job) shuffle.Fetcher {
	return func(ctx context.Context, from chunk.Holder, request shuffle.Request) (io.ReadCloser, error) {
		if l.peers == nil {
			return nil, errors.New("this agent has no peers")
		}
		return rpc.Download(ctx, l.peers.Client(from), proto.CallFetch, proto.Fetch{Holder: from, JobID: j.id, Request: request})
	}
}

// send answers a peer's fetcher. A peer that has stopped reading must not keep
// the job from closing, so that does not wait for it.
func (a *agent) send(ctx context.Context, fetch proto.Fetch, w io.Writer) error {
	a.registry.Lock()
	l := a.links[fetch.Holder]
	a.registry.Unlock()
	if l == nil {
		return fmt.Errorf("job %q is not open", fetch.JobID)
	}
	j, err := l.enter(fetch.JobID)
	if err != nil {
		return err
	}
	j.calls.Done()
	ctx, cancel := j.within(ctx)
	defer cancel()
	return shuffle.Send(ctx, j.chunks, fetch.Request, w)
}

const chunksAtOnce = 4

func (l *link) copyChunks(ctx context.Context, request proto.Copy) (proto.Outcome, error) {
	j, err := l.enter(request.JobID)
	if err != nil {
		return proto.Outcome{}, err
	}
	defer j.calls.Done()
	ctx, cancel := j.within(ctx)
	defer cancel()
	files, _ := l.filesWith(j, request.Places)
	copying, ctx := errgroup.WithContext(ctx)
	copying.SetLimit(chunksAtOnce)
	for id := range request.Places {
		copying.Go(func() error { return j.chunks.CopyFrom(ctx, files, id) })
	}
	if err := copying.Wait(); err != nil {
		return proto.Outcome{Failure: streaming.Explain(err)}, nil
	}
	return proto.Outcome{}, nil
}

func (l *link) verify(ctx context.Context, request proto.Chunks) (proto.Verified, error) {
	j, err := l.enter(request.JobID)
	if err != nil {
		return proto.Verified{}, err
	}
	defer j.calls.Done()
	ctx, cancel := j.within(ctx)
	defer cancel()
	damaged := slices.ContainsFunc(request.IDs, func(id chunk.ID) bool { return ctx.Err() != nil || j.chunks.Verify(id) != nil })
	return proto.Verified{Intact: !damaged}, ctx.Err()
}

func (l *link) extract(ctx context.Context, request proto.Extract) (proto.Extracted, error) {
	j, s, err := l.enterStep(request.StepID)
	if err != nil {
		return proto.Extracted{}, err
	}
	defer j.calls.Done()
	ctx, cancel := j.within(ctx)
	defer cancel()
	spec, host := l.hostFor(j, s, j.files)
	id, failure := streaming.Extract(ctx, spec, request.Partition, host)
	return proto.Extracted{Chunk: id, Failure: failure}, nil
}
