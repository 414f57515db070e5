package ship

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"gomr/conf"
	"gomr/dfs"
	"gomr/streaming/codec"
)

const joinedMode = 0o744

// join writes a step's parts over its file in the cache. That changes no
// folder, so the file may lie in one that is sealed.
func (c *Cache) join(ctx context.Context, file conf.File, parts dfs.FileSystem) (err error) {
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	if err := root.Chmod(file.Name, joinedMode); err != nil {
		return err
	}
	joined, err := root.OpenFile(file.Name, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	for _, path := range file.Parts {
		if err == nil {
			err = appendPart(ctx, joined, parts, path)
		}
	}
	if err := errors.Join(err, joined.Close()); err != nil {
		return err
	}
	return root.Chtimes(file.Name, time.Time{}, c.latest)
}

func appendPart(ctx context.Context, joined *os.File, parts dfs.FileSystem, path string) error {
	part, err := parts.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { _ = part.Close() }()
	info, err := part.Stat()
	if err != nil {
		return err
	}
	var data io.Reader = io.NewSectionReader(part, 0, info.Size)
	if format := codec.ForPath(path); format != conf.Uncompressed {
		decompressed := codec.NewReader(format, data)
		defer decompressed.Release()
		data = decompressed
	}
	return pour(ctx, joined, data)
}
