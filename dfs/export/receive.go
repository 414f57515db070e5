package export

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path"
	"sync"

	"gomr/dfs"
)

// blockSize is the most that is written at once. A file that is smaller comes whole with its opening.
const blockSize = 256 << 10

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

func (c *call) vacant() (nothing, error) {
	f, err := c.folder(false)
	if err == nil {
		err = f.vacant(c.path)
	}
	return nothing{}, unlessAbsent(err)
}

func (c *call) mkdirAll() (nothing, error) {
	f, err := c.folder(true)
	if err == nil {
		err = f.mkdirAll(c.path)
	}
	return nothing{}, err
}

func (c *call) removeAll() (nothing, error) {
	f, err := c.folder(false)
	if err == nil {
		err = f.removeAll(c.path)
	}
	return nothing{}, unlessAbsent(err)
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// write receives a file under a passing name, and gives it its own once it is
// whole and durable. So a client that gives up need not wait to use the name again.
func (c *call) write(from io.Reader) error {
	var f folder
	var to dfs.Writer
	passing := path.Join(c.grant.dir, ".upload-"+rand.Text())
	err := c.do(func() (err error) {
		if f, err = c.folder(true); err != nil {
			return err
		}
		if to, err = f.create(passing, 0); err == nil {
			c.atEnd(to.Discard)
		}
		return err
	})
	if err != nil {
		return err
	}
	block := blocks.Get().(*[blockSize]byte)
	defer blocks.Put(block)
	for ended := false; !ended; {
		n, err := fill(from, block[:])
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return err
		}
		if err := c.do(func() error { _, err := to.Write(block[:n]); return err }); err != nil {
			return err
		}
	}
	return c.do(func() error {
		if err := to.Commit(); err != nil {
			return err
		}
		err := c.reveal(f, passing)
		if err != nil {
			_ = f.removeAll(passing) // or else it goes with the staging
		}
		return err
	})
}

func (c *call) reveal(f folder, passing string) error {
	c.grant.naming.Lock()
	defer c.grant.naming.Unlock()
	if c.scope.Err() != nil || c.ctx.Err() != nil { // a sync can take long
		return c.refusal()
	}
	if err := f.vacant(c.path); err != nil {
		return err
	}
	return f.rename(passing, c.path)
}

// fill reads until p is full or there is an error. Unlike [io.ReadFull], it
// tells a stream that has ended from one that was cut.
func fill(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Read(p[n:])
		n += more
	}
	return n, err
}
