package shuffle

import (
	"context"
	"errors"
	"io"

	"gomr/dfs/chunk"
)

// Request names one holder's share of a merge.
type Request struct {
	Chunks    []chunk.ID
	Partition int
	Range     *Range
}

// Fetcher returns what a holder's [Send] writes. A stream that is cut must end in an error.
type Fetcher func(ctx context.Context, from chunk.Holder, request Request) (io.ReadCloser, error)

// Send writes the share of each chunk that a request names.
func Send(ctx context.Context, store *chunk.Store, request Request, w io.Writer) error {
	return errors.ErrUnsupported
}
