package namespace

import (
	"context"
	"errors"

	"gomr/dfs/namespace/table"
	"gomr/internal/rpc"
)

// Register adds the namespace's calls to a server.
func (s *Server) Register(on *rpc.Server) {
	handle(s, on, callStat, viewing(s, tree.stat))
	handle(s, on, callList, viewing(s, tree.list))
	handle(s, on, callLocate, s.locate)
	handle(s, on, callPlaces, s.places)
	handle(s, on, callAway, s.away)
	handle(s, on, callSuspect, s.suspect)
	handle(s, on, callUsage, s.usage)
	handle(s, on, callSpace, s.space)
	handle(s, on, callChoose, s.choose)
	handle(s, on, callRenew, s.renew)
	handle(s, on, callAwait, s.await)
	handle(s, on, callRelease, s.release)

	handle(s, on, callMkdir, mutating(s, tree.mkdir))
	handle(s, on, callRename, mutating(s, tree.rename))
	handle(s, on, callReplace, mutating(s, tree.replace))
	handle(s, on, callExchange, mutating(s, tree.exchange))
	handle(s, on, callRemove, mutating(s, tree.remove))
	handle(s, on, callTrash, mutating(s, tree.trash))
	handle(s, on, callCommit, mutating(s, tree.commit))
	handle(s, on, callCreate, s.create)
	handle(s, on, callAddChunk, s.addChunk)
	handle(s, on, callReplication, s.setReplication)
	handle(s, on, callLock, func(ctx context.Context, m mutation[lockRequest]) (locked, error) {
		return once(ctx, s, m, func(t tree, request lockRequest) (locked, error) { return t.lock(m.Ticket, request) })
	})

	rpc.HandleStream(on, callCheck, func(ctx context.Context, request checkRequest, send func(checkEvent) error) (checkEvent, error) {
		return answer(ctx, s, func(ctx context.Context) (checkEvent, error) { return s.check(ctx, request, send) })
	})
}

type handler[Request, Reply any] func(context.Context, Request) (Reply, error)

func handle[Request, Reply any](s *Server, on *rpc.Server, name string, work handler[Request, Reply]) {
	register := rpc.Handle[Request, Reply]
	if travelsTogether(name) {
		register = rpc.HandleTogether[Request, Reply]
	}
	register(on, name, func(ctx context.Context, request Request) (Reply, error) {
		return answer(ctx, s, func(ctx context.Context) (Reply, error) { return work(ctx, request) })
	})
}

// answer runs a call for no longer than the server's life. One that is cut short
// is told to come again, since an earlier attempt of it may have taken effect.
func answer[Reply any](ctx context.Context, s *Server, work func(context.Context) (Reply, error)) (reply Reply, err error) {
	if s.life.Err() != nil {
		return reply, errClosing()
	}
	if err := s.outdated(); err != nil {
		return reply, encodeError(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	switch reply, err = work(ctx); {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil || s.life.Err() != nil || errors.Is(err, table.ErrClosed):
		return reply, errClosing()
	}
	return reply, encodeError(err)
}

func viewing[Request, Reply any](s *Server, query func(tree, Request) (Reply, error)) handler[Request, Reply] {
	return func(_ context.Context, request Request) (reply Reply, err error) {
		err = s.view(func(t tree) (err error) {
			reply, err = query(t, request)
			return err
		})
		return reply, err
	}
}

func mutating[Request, Reply any](s *Server, apply func(tree, Request) (Reply, error)) handler[mutation[Request], Reply] {
	return func(ctx context.Context, m mutation[Request]) (Reply, error) { return once(ctx, s, m, apply) }
}

func (s *Server) view(view func(tree) error) error {
	return s.db.View(func(tx *table.Tx) error { return view(tree{tx, s, s.now()}) })
}

func (s *Server) update(update func(tree) error) error {
	return s.db.Update(func(tx *table.Tx) error {
		if err := s.outdated(); err != nil {
			return err
		}
		return update(tree{tx, s, s.now()})
	})
}
