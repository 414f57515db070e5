package streaming

import (
	"context"
	"errors"

	"gomr/dfs/chunk"
)

// Extract puts all of one reducer's input in a chunk.
func Extract(ctx context.Context, step *Step, partition int, host Host) (chunk.ID, *Failure) {
	return "", Explain(errors.ErrUnsupported)
}

// Explain turns an error outside an attempt into a failure.
func Explain(err error) *Failure { return &Failure{Cause: err.Error()} }

// HintShipping adds a hint about a file that was not shipped.
func (s *Step) HintShipping(failure *Failure) {}
