package replica

import (
	"context"
	"io"

	"gomr/dfs/chunk"
	"gomr/internal/rpc"
)

const (
	callInfo           = "replica/info"
	callAdopt          = "replica/adopt"
	callInventory      = "replica/inventory"
	callNews           = "replica/news"
	callPut            = "replica/put"
	callCreate         = "replica/create"
	callRead           = "replica/read"
	callPull           = "replica/pull"
	callDelete         = "replica/delete"
	callVerify         = "replica/verify"
	callPutSnapshot    = "replica/put-snapshot"
	callListSnapshots  = "replica/list-snapshots"
	callReadSnapshot   = "replica/read-snapshot"
	callDeleteSnapshot = "replica/delete-snapshot"
)

type (
	putting struct {
		ID   chunk.ID
		Data []byte
	}
	reading struct {
		ID             chunk.ID
		Offset, Length int64
	}
	pulling struct {
		ID   chunk.ID
		From []Place
	}
)

// Client calls one store. Every call is safe to repeat. An error that is an
// [*rpc.RemoteError] is the store's own; any other is of the way to it.
//
// Ids and snapshots' names are 1 to 100 ASCII letters, digits, hyphens and underscores.
type Client struct{ link *rpc.Client }

// NewClient returns the client of the store that is registered at c's server.
func NewClient(c *rpc.Client) *Client { return &Client{c} }

func (c *Client) do(ctx context.Context, name string, request any) error {
	_, err := rpc.Call[any](ctx, c.link, name, request)
	return decodeError(err)
}

// Info describes the store.
func (c *Client) Info(ctx context.Context) (Info, error) {
	info, err := rpc.Call[Info](ctx, c.link, callInfo, nil)
	return info, decodeError(err)
}

// Adopt durably raises the store's epoch. It refuses a lower one, and another cluster.
func (c *Client) Adopt(ctx context.Context, who Identity) error { return c.do(ctx, callAdopt, who) }

// Inventory gives each, in batches and in no order, every replica that the
// store holds from the call's start to its end, and perhaps others that it holds meanwhile.
func (c *Client) Inventory(ctx context.Context, each func([]Entry)) error {
	return decodeError(rpc.Stream(ctx, c.link, callInventory, nil, func(batch []Entry) {
		if len(batch) > 0 {
			each(batch)
		}
	}))
}

// News gives each the store's findings, and its Info as that changes, until ctx
// ends or the store is lost. The first comes at once, with the replicas that
// are known to be rotten; an Inventory that is started after it misses nothing.
func (c *Client) News(ctx context.Context, each func(News)) error {
	return decodeError(rpc.Stream(ctx, c.link, callNews, nil, each))
}

// Put stores a small replica in one round trip, and returns once it is durable.
// It replaces any of that id.
func (c *Client) Put(ctx context.Context, id chunk.ID, data []byte) error {
	_, err := rpc.CallTogether[any](ctx, c.link, callPut, putting{id, data})
	return decodeError(err)
}

// Create is as Put, for a replica of any size. ctx bounds the writer.
func (c *Client) Create(ctx context.Context, id chunk.ID) (Writer, error) {
	return c.upload(ctx, callCreate, id)
}

func (c *Client) upload(ctx context.Context, name string, request any) (Writer, error) {
	u, err := rpc.Upload[any](ctx, c.link, name, request)
	if err != nil {
		return nil, decodeError(err)
	}
	return uploader{u}, nil
}

type uploader struct{ upload *rpc.Uploader[any] }

func (u uploader) Write(p []byte) (int, error) {
	n, err := u.upload.Write(p)
	return n, decodeError(err)
}

func (u uploader) Commit() error {
	_, err := u.upload.Finish()
	return decodeError(err)
}

func (u uploader) Discard() { u.upload.Abort() }

// Read streams length checked bytes of a replica. The store's refusal may come
// from the reader, which ctx bounds.
func (c *Client) Read(ctx context.Context, id chunk.ID, offset, length int64) (io.ReadCloser, error) {
	return c.download(ctx, callRead, reading{id, offset, length})
}

func (c *Client) download(ctx context.Context, name string, request any) (io.ReadCloser, error) {
	body, err := rpc.Download(ctx, c.link, name, request)
	if err != nil {
		return nil, decodeError(err)
	}
	return downloader{body}, nil
}

type downloader struct{ io.ReadCloser }

func (d downloader) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	return n, decodeError(err)
}

// Pull has the store copy a chunk from the first of some places, going on from
// the next if one fails, unless it has an intact replica already. It replaces a rotten one.
// Sources that turn out to be bad say so in their own News.
func (c *Client) Pull(ctx context.Context, id chunk.ID, from []Place) error {
	return c.do(ctx, callPull, pulling{id, from})
}

// Delete durably removes replicas. One that is not there is no error.
func (c *Client) Delete(ctx context.Context, ids []chunk.ID) error { return c.do(ctx, callDelete, ids) }

// Verify reads a whole replica from its disk. A bad one gives [ErrMissing] or [ErrRotten], and News.
func (c *Client) Verify(ctx context.Context, id chunk.ID) error { return c.do(ctx, callVerify, id) }

// PutSnapshot durably stores all of content. It replaces any snapshot of that name.
func (c *Client) PutSnapshot(ctx context.Context, name string, sequence uint64, content io.Reader) error {
	w, err := c.upload(ctx, callPutSnapshot, Snapshot{Name: name, Sequence: sequence})
	if err != nil {
		return err
	}
	defer w.Discard()
	if _, err := io.Copy(w, content); err != nil {
		return err
	}
	return w.Commit()
}

// ListSnapshots returns the store's snapshots, by rising Sequence.
func (c *Client) ListSnapshots(ctx context.Context) ([]Snapshot, error) {
	list, err := rpc.Call[[]Snapshot](ctx, c.link, callListSnapshots, nil)
	return list, decodeError(err)
}

// ReadSnapshot streams a snapshot. The reader gives [io.EOF] only if all of it was intact.
func (c *Client) ReadSnapshot(ctx context.Context, name string) (io.ReadCloser, error) {
	return c.download(ctx, callReadSnapshot, name)
}

// DeleteSnapshot removes a snapshot. One that is not there is no error.
func (c *Client) DeleteSnapshot(ctx context.Context, name string) error {
	return c.do(ctx, callDeleteSnapshot, name)
}
