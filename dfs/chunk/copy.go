package chunk

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"gomr/dfs"
)

const copyBufferSize = 16 * blockSize

var copyBuffers = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

// CopyFrom gives the store an intact copy of a chunk that files shows, unless
// it has one. The id never names part of a chunk, however the copying ends.
func (s *Store) CopyFrom(ctx context.Context, files dfs.FileSystem, id ID) error {
	path, err := s.path(id)
	if err != nil || s.Verify(id) == nil {
		return err
	}
	from, err := files.Open(ctx, id.Path())
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	made, err := s.createFrom(ctx, from)
	if err != nil {
		return err
	}
	replaced, absent := os.Stat(path)
	if err := os.Rename(filepath.Join(s.dir, string(made)), path); err != nil {
		_ = s.Remove(made)
		return err
	}
	if absent == nil {
		s.size.Add(-replaced.Size())
	}
	return nil
}

func (s *Store) createFrom(ctx context.Context, from dfs.File) (ID, error) {
	info, err := from.Stat()
	if err != nil {
		return "", err
	}
	to, err := s.Create()
	if err != nil {
		return "", err
	}
	defer to.Discard()
	buffer := copyBuffers.Get().(*[copyBufferSize]byte)
	defer copyBuffers.Put(buffer)
	for to.sums.size < info.Size {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		block := buffer[:min(copyBufferSize, info.Size-to.sums.size)]
		if n, err := from.ReadAt(block, to.sums.size); n < len(block) {
			return "", cutShort(err)
		}
		if _, err := to.Write(block); err != nil {
			return "", err
		}
	}
	return to.Commit()
}

// cutShort returns the error of a read that gave fewer bytes than the chunk has.
func cutShort(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
