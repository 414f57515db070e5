package shuffle

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"

	"gomr/dfs/chunk"
)

// fetchesAtOnce is as many buffers as the smallest arena holds.
const fetchesAtOnce = minArena / writeBufferSize

// gather returns the runs of a query in order, all in store. Those that it
// fetches land in new chunks, which it returns even with an error. It uses memory only meanwhile.
func gather(ctx context.Context, store *chunk.Store, query Query, memory []byte) (runs []run, landed []chunk.ID, err error) {
	if query.Holders != nil && len(query.Holders) != len(query.Chunks) {
		return nil, nil, fmt.Errorf("%d map outputs have %d holders", len(query.Chunks), len(query.Holders))
	}
	shares := make([][]run, len(query.Chunks))
	var unread []*chunk.UnreadError
	var fetches []*fetch
	byHolder := map[chunk.Holder]*fetch{}
	for i, id := range query.Chunks {
		if query.Holders == nil || query.Holders[i] == "" {
			if shares[i], err = ownRuns(store, id, query); err != nil {
				unread = append(unread, chunk.Unread(id, err))
			}
			continue
		}
		holder := query.Holders[i]
		if byHolder[holder] == nil {
			byHolder[holder] = &fetch{query: query, holder: holder, shares: shares}
			fetches = append(fetches, byHolder[holder])
		}
		byHolder[holder].wanted = append(byHolder[holder].wanted, i)
	}
	if err = chunk.JoinUnread(unread); err == nil && len(fetches) > 0 {
		landed, err = fetchAll(ctx, store, fetches, memory)
	}
	return slices.Concat(shares...), landed, err
}

func ownRuns(store *chunk.Store, id chunk.ID, query Query) ([]run, error) {
	c, err := store.Open(id)
	if err != nil {
		return nil, err
	}
	defer func() { _ = c.Close() }()
	return readIndex(c, id, query.Partition, query.Range)
}

// fetchAll stops at the first failure, as the merge cannot do without any holder.
func fetchAll(ctx context.Context, store *chunk.Store, fetches []*fetch, memory []byte) (landed []chunk.ID, err error) {
	// Reducers start together, and would else all queue at one holder.
	rand.Shuffle(len(fetches), func(i, j int) { fetches[i], fetches[j] = fetches[j], fetches[i] })
	waiting := make(chan *fetch, len(fetches))
	for _, f := range fetches {
		waiting <- f
	}
	close(waiting)
	group, ctx := errgroup.WithContext(ctx)
	for i := range min(len(fetches), fetchesAtOnce) {
		group.Go(func() error {
			for f := range waiting {
				if err := f.land(ctx, store, memory[i*writeBufferSize:][:0:writeBufferSize]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err = group.Wait()
	for _, f := range fetches {
		if f.landed != "" {
			landed = append(landed, f.landed)
		}
	}
	return landed, err
}
