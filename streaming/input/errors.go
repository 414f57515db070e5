package input

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/dustin/go-humanize"

	"gomr/conf"
	"gomr/dfs"
	"gomr/dfs/chunk"
	"gomr/streaming/codec"
	"gomr/streaming/frame"
)

const recordsAdvice = "see that `records` suits the file, or raise `record_limit`"

// inputError names the file that an error is about, once.
type inputError struct {
	name string
	err  error
}

func fileError(name string, err error) error { return &inputError{name, err} }

func (e *inputError) Error() string {
	cause := e.err
	_, aboutChunk := errors.AsType[*chunk.UnreadError](cause)
	if pathErr, ok := errors.AsType[*fs.PathError](cause); ok && !aboutChunk {
		cause = pathErr.Err
	}
	return fmt.Sprintf("input %s: %v", e.name, cause)
}

// Unwrap keeps the path, which tells whose disk is at fault.
func (e *inputError) Unwrap() error { return e.err }

// lineError is a fault at an offset in a file's text, which [pieceError] turns into a line.
type lineError struct {
	offset int64
	line   int64 // 0 if unknown
	err    error
}

func (e *lineError) Error() string {
	if e.line == 0 {
		return fmt.Sprintf("at byte %d: %v", e.offset, e.err)
	}
	return fmt.Sprintf("line %s: %v", humanize.Comma(e.line), e.err)
}

func (e *lineError) Unwrap() error { return e.err }

// tooLongError is a [frame.RecordLimitError] in the words of a job file.
type tooLongError struct {
	limit  int
	advice string
}

func (e tooLongError) Error() string {
	return fmt.Sprintf("a record is larger than the limit of %s; %s", humanize.IBytes(uint64(e.limit)), e.advice)
}

func (e tooLongError) Unwrap() error { return &frame.RecordLimitError{Limit: e.limit} }

func pastLimit(offset int64, limit int) error {
	return fmt.Errorf("at byte %d: %w", offset, &frame.RecordLimitError{Limit: limit})
}

// pieceError names the file, and where it can the line and the way out.
func pieceError(ctx context.Context, files dfs.FileSystem, piece Piece, err error) error {
	if _, ok := errors.AsType[*codec.DamageError](err); ok {
		err = fmt.Errorf("%w; replace the file, or leave it out", err)
	}
	if fault, ok := errors.AsType[*lineError](err); ok {
		fault.line = lineAt(ctx, files, conf.Input{Format: conf.LineInput}, piece, fault.offset)
	}
	return fileError(piece.Shown(), err)
}
