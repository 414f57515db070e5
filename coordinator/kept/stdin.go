package kept

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"gomr/streaming/footprint"
	"gomr/streaming/input"
)

// SpoolStdin stores all of r as a file, which fingerprints know by its hash. If
// ctx ends first, one read of r may still be waiting when it returns.
func (f *Folder) SpoolStdin(ctx context.Context, r io.Reader) (input.File, error) {
	spool, err := os.OpenFile(f.path(stdinName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return input.File{}, fmt.Errorf("storing stdin: %w", err)
	}
	hash := sha256.New()
	done := make(chan error, 1)
	go func() {
		_, err := io.Copy(io.MultiWriter(spool, hash), r)
		done <- err
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		_ = spool.Close() // which ends the copying at its next write
		return input.File{}, ctx.Err()
	}
	closeErr := spool.Close()
	info, statErr := os.Stat(spool.Name())
	if err := errors.Join(err, closeErr, statErr); err != nil {
		return input.File{}, fmt.Errorf("storing stdin: %w", err)
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.stdin = footprint.Digest(hash.Sum(nil))
	return input.File{Path: spool.Name(), Name: "stdin", Size: info.Size(), ModTime: info.ModTime()}, nil
}
