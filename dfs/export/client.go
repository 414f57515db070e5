package export

import (
	"context"
	"errors"
	"io/fs"

	"gomr/dfs"
	"gomr/internal/rpc"
)

// Client is a share as a [dfs.FileSystem], for what attempts do. It cannot list,
// rename, exchange or sync folders. What fails elsewhere than on this host wraps an [*Error].
type Client struct {
	link   *rpc.Client
	share  string
	proofs *proofs // nil unless it may use this host's own paths
}

var _ dfs.FileSystem = (*Client)(nil)

// NewClient returns a client that does everything through c.
func NewClient(c *rpc.Client, share string) *Client { return &Client{link: c, share: share} }

// NewSharedClient returns a client that opens a path itself once that is proved
// to be the very same file, or its staging the very same folder.
func NewSharedClient(c *rpc.Client, share string) *Client {
	return &Client{link: c, share: share, proofs: &proofs{stagings: map[string]*provedStaging{}, folders: map[string]sharedFolder{}}}
}

func (c *Client) target(name string) target { return target{Share: c.share, Path: name} }

// twice repeats a call that was cut, since there may be another way to a peer by then.
func twice(call func() error) error {
	err := call()
	if errors.Is(err, ErrUnreachable) {
		err = call()
	}
	return err
}

func ask[Reply any](ctx context.Context, c *Client, call, op, name string) (reply Reply, err error) {
	err = twice(func() error {
		reply, err = rpc.Call[Reply](ctx, c.link, call, c.target(name))
		return decodeError(ctx, op, name, err)
	})
	return reply, err
}

// Stat implements [dfs.FileSystem].
func (c *Client) Stat(ctx context.Context, name string) (dfs.Info, error) {
	return ask[dfs.Info](ctx, c, callStat, "stat", name)
}

// Create implements [dfs.FileSystem]. A file that goes through the link has its
// name only once it is committed. ctx bounds the writer too.
func (c *Client) Create(ctx context.Context, name string) (dfs.Writer, error) {
	shared, err := c.sharedFolder(ctx, name)
	if err != nil {
		return nil, err
	}
	if shared != nil {
		return shared.create(name, shared.perm)
	}
	if _, err := ask[nothing](ctx, c, callVacant, "create", name); err != nil {
		return nil, err
	}
	upload, err := rpc.Upload[nothing](ctx, c.link, callWrite, c.target(name))
	if err != nil {
		return nil, decodeError(ctx, "create", name, err)
	}
	return writer{ctx, name, upload}, nil
}

type writer struct {
	ctx    context.Context
	path   string
	upload *rpc.Uploader[nothing]
}

func (w writer) Write(p []byte) (int, error) {
	n, err := w.upload.Write(p)
	return n, decodeError(w.ctx, "write", w.path, err)
}

func (w writer) Commit() error {
	_, err := w.upload.Finish()
	return decodeError(w.ctx, "write", w.path, err)
}

func (w writer) Discard() { w.upload.Abort() }

// MkdirAll implements [dfs.FileSystem].
func (c *Client) MkdirAll(ctx context.Context, dir string) error {
	shared, err := c.sharedFolder(ctx, dir)
	if shared != nil {
		return shared.mkdirAll(dir)
	}
	if err == nil {
		_, err = ask[nothing](ctx, c, callMkdir, "mkdir", dir)
	}
	return err
}

// RemoveAll implements [dfs.FileSystem].
func (c *Client) RemoveAll(ctx context.Context, name string) error {
	if shared, _ := c.proofs.known(name); shared != nil {
		return shared.removeAll(name)
	}
	_, err := ask[nothing](ctx, c, callRemove, "remove", name)
	return err
}

// Hosts implements [dfs.FileSystem].
func (*Client) Hosts(context.Context, string, int64, int64) ([]dfs.Span, error) { return nil, nil }

func unsupported(op, name string) error {
	return &fs.PathError{Op: op, Path: name, Err: errors.ErrUnsupported}
}

// List is not supported.
func (*Client) List(_ context.Context, dir string) ([]dfs.Info, error) {
	return nil, unsupported("list", dir)
}

// Rename is not supported.
func (*Client) Rename(_ context.Context, from, _ string) error { return unsupported("rename", from) }

// Exchange is not supported.
func (*Client) Exchange(_ context.Context, a, _ string) error { return unsupported("exchange", a) }

// SyncDir is not supported.
func (*Client) SyncDir(_ context.Context, dir string) error { return unsupported("sync", dir) }
