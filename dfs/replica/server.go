package replica

import (
	"context"
	"io"
	"slices"

	"gomr/dfs/chunk"
	"gomr/internal/rpc"
)

// Register adds the store's calls to a server. reach leads to the stores that it pulls from.
func (s *Store) Register(on *rpc.Server, reach func(agent chunk.Holder) *rpc.Client) {
	rpc.Handle(on, callInfo, func(context.Context, any) (Info, error) { return s.Info(), nil })
	handle(on, callAdopt, func(_ context.Context, who Identity) error { return s.adopt(who) })
	rpc.HandleStream(on, callInventory, func(_ context.Context, _ any, send func([]Entry) error) ([]Entry, error) {
		for batch := range slices.Chunk(s.inventory(), batchSize) {
			if err := send(batch); err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
	rpc.HandleStream(on, callNews, func(ctx context.Context, _ any, send func(News) error) (News, error) {
		return News{}, s.news(ctx, send)
	})

	rpc.HandleTogether(on, callPut, func(ctx context.Context, p putting) (any, error) {
		return nil, encodeError(s.Put(ctx, p.ID, p.Data))
	})
	rpc.HandleUpload(on, callCreate, func(ctx context.Context, id chunk.ID, r io.Reader) (any, error) {
		return nil, encodeError(s.receive(ctx, key{id: id}, 0, r))
	})
	rpc.HandleDownload(on, callRead, func(_ context.Context, r reading, w io.Writer) error {
		return encodeError(s.send(key{id: r.ID}, r.Offset, r.Length, w))
	})
	handle(on, callPull, func(ctx context.Context, p pulling) error { return s.Pull(ctx, p.ID, p.From, reach) })
	handle(on, callDelete, func(_ context.Context, ids []chunk.ID) error { return s.delete(ids, false) })
	handle(on, callVerify, func(_ context.Context, id chunk.ID) error { return s.verify(id) })

	rpc.HandleUpload(on, callPutSnapshot, func(ctx context.Context, snapshot Snapshot, r io.Reader) (any, error) {
		return nil, encodeError(s.receive(ctx, key{chunk.ID(snapshot.Name), true}, snapshot.Sequence, r))
	})
	rpc.Handle(on, callListSnapshots, func(context.Context, any) ([]Snapshot, error) { return s.listSnapshots(), nil })
	rpc.HandleDownload(on, callReadSnapshot, func(_ context.Context, name chunk.ID, w io.Writer) error {
		return encodeError(s.send(key{name, true}, 0, toEnd, w))
	})
	handle(on, callDeleteSnapshot, func(_ context.Context, name chunk.ID) error { return s.delete([]chunk.ID{name}, true) })
}

// handle registers a call that has no reply.
func handle[Request any](on *rpc.Server, name string, do func(context.Context, Request) error) {
	rpc.Handle(on, name, func(ctx context.Context, request Request) (any, error) { return nil, encodeError(do(ctx, request)) })
}

func (s *Store) receive(ctx context.Context, k key, sequence uint64, content io.Reader) error {
	w, err := s.create(ctx, k, sequence)
	if err != nil {
		return err
	}
	defer w.Discard()
	if err := w.take(content); err != nil {
		return err
	}
	return w.Commit()
}

func (s *Store) send(k key, offset, length int64, to io.Writer) error {
	r, err := s.read(k, offset, length)
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	_, err = io.Copy(to, r)
	return err
}
