package export

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"sync"

	"gomr/dfs"
	"gomr/dfs/ahead"
	"gomr/dfs/chunk"
	"gomr/internal/rpc"
)

// Open implements [dfs.FileSystem]. A small file arrives with the reply, and
// reads that follow one another are fetched ahead. ctx bounds them too.
func (c *Client) Open(ctx context.Context, name string) (dfs.File, error) {
	request := reading{Target: c.target(name), Length: blockSize, Whole: true}
	var own dfs.File
	if c.proofs != nil {
		if own = openOwn(name); own != nil {
			request.Unless = identify(own)
		}
	}
	block := blocks.Get().(*[blockSize]byte)
	h, n, err := c.fetch(ctx, request, block[:])
	f := &file{client: c, path: name, opened: h}
	if err == nil && !h.Same && max(h.Size, int64(n)) < blockSize {
		f.block, f.whole = block, bytes.NewReader(block[:n])
	} else {
		blocks.Put(block)
	}
	if own != nil {
		if err == nil && h.Same {
			return own, nil
		}
		_ = own.Close()
	}
	if err != nil {
		return nil, err
	}
	f.ctx, f.cancel = context.WithCancel(ctx)
	f.ranges = ahead.NewReader(f.ctx, h.Size, f.fetchRange)
	return f, nil
}

// fetch puts all the bytes of a reading in p.
func (c *Client) fetch(ctx context.Context, request reading, p []byte) (h header, n int, err error) {
	err = twice(func() error {
		var body io.ReadCloser
		if h, body, err = c.download(ctx, request); err == nil {
			if n, err = fill(body, p); err == nil || errors.Is(err, io.EOF) {
				err = ahead.Finish(body)
			}
			_ = body.Close()
		}
		return decodeError(ctx, "open", request.Target.Path, err)
	})
	return h, n, err
}

// download returns a reading's bytes as a stream. Its errors are the link's own.
func (c *Client) download(ctx context.Context, request reading) (h header, body io.ReadCloser, err error) {
	if body, err = rpc.Download(ctx, c.link, callRead, request); err != nil {
		return header{}, nil, err
	}
	if err := binary.Read(body, binary.LittleEndian, &h); err != nil {
		_ = body.Close()
		return header{}, nil, err
	}
	return h, body, nil
}

// file is a file on the server, which opens it anew for each range.
type file struct {
	client *Client
	path   string
	opened header
	ctx    context.Context
	cancel context.CancelFunc

	// inUse is held for reading by every ReadAt, and for writing by Close.
	inUse sync.RWMutex
	block *[blockSize]byte
	whole *bytes.Reader // in block, if the file came with its opening

	ranges *ahead.Reader
}

func (f *file) Stat() (dfs.Info, error) {
	if id, ok := chunk.IDOf(f.path); ok { // it never changes
		return f.opened.info(string(id)), nil
	}
	return f.client.Stat(f.ctx, f.path)
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	f.inUse.RLock()
	defer f.inUse.RUnlock()
	if f.whole != nil {
		return f.whole.ReadAt(p, offset)
	}
	err = twice(func() error {
		more, err := f.ranges.ReadAt(p[n:], offset+int64(n))
		n += more
		return err
	})
	return n, err
}

func (f *file) fetchRange(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	h, body, err := f.client.download(ctx, reading{Target: f.client.target(f.path), Offset: offset, Length: length})
	if err != nil {
		return nil, decodeError(f.ctx, "read", f.path, err)
	}
	if err := f.checkSame(h); err != nil {
		_ = body.Close()
		return nil, err
	}
	return rangeBody{body, f}, nil
}

// rangeBody explains the errors of a range's stream.
type rangeBody struct {
	io.ReadCloser
	file *file
}

func (b rangeBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, decodeError(b.file.ctx, "read", b.file.path, err)
}

func (f *file) Close() error {
	f.cancel()
	f.inUse.Lock()
	defer f.inUse.Unlock()
	if _ = f.ranges.Close(); f.block != nil {
		blocks.Put(f.block)
		f.block, f.whole = nil, nil
	}
	return nil
}

// checkSame refuses a range of another file that has taken the name. Stat
// would miss that if the first came back. Some file systems' inodes do not last, so they alone do not tell.
func (f *file) checkSame(h header) error {
	if was := f.opened; h.Inode == was.Inode || h.Size == was.Size && h.Seconds == was.Seconds && h.Nanoseconds == was.Nanoseconds {
		return nil
	}
	return &fs.PathError{Op: "read", Path: f.path, Err: errors.New("another file has taken its place; run the job again when nothing is writing to it")}
}
