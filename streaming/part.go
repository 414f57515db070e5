package streaming

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"

	"gomr/conf"
	"gomr/conf/urlpath"
	"gomr/dfs"
	"gomr/dfs/chunk"
	"gomr/streaming/output"
)

// part is the output of one split or partition.
type part struct {
	*output.Part
	// files are known once the task's syncing has ended.
	files []OutputFile
}

// writePart has fill write the part of the split or partition in hand.
func (t *task) writePart(fill func(*part) error) error {
	files, scratch := t.host.Files, &chunkFiles{store: t.host.Chunks}
	if t.step.Output.Path == "" {
		files = scratch
	}
	created, err := output.Create(t.ctx, files, t.attempt.OutputDir, t.step.Output, t.index)
	if err != nil {
		return err
	}
	p := &part{Part: created}
	if err := fill(p); err != nil {
		p.Discard()
		return err
	}
	t.parts, p.Part = append(t.parts, p), nil
	t.syncing.Go(func() error {
		defer created.Discard()
		written, err := created.Commit()
		for _, file := range written {
			place := urlpath.Join(t.attempt.OutputDir, file.Name)
			if scratch.id != "" {
				place = scratch.id.Path()
			}
			p.files = append(p.files, OutputFile{Path: place, Name: file.Name, Size: file.Size, Cuts: file.Cuts})
		}
		return err
	})
	return nil
}

// chunkFiles can create one file, of any name, which becomes a chunk.
type chunkFiles struct {
	dfs.FileSystem
	store *chunk.Store
	id    chunk.ID
}

func (c *chunkFiles) Create(context.Context, string) (dfs.Writer, error) {
	w, err := c.store.Create()
	return chunkFile{w, &c.id}, err
}

type chunkFile struct {
	*chunk.Writer
	id *chunk.ID
}

func (c chunkFile) Commit() (err error) {
	*c.id, err = c.Writer.Commit()
	return err
}

// copyBlocks adds bytes that are already framed to a part.
func (t *task) copyBlocks(next func() ([]byte, error), to *part) error {
	for t.ctx.Err() == nil {
		block, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := to.WriteText(block); err != nil {
			return err
		}
	}
	return t.ctx.Err()
}

// keepSideFiles copies what programs left in the side folder to the attempt's output.
func (t *task) keepSideFiles() error {
	if t.dirs.Side == "" || t.step.Dialect != conf.Hadoop || !t.host.Folder.SideUsed() {
		return nil
	}
	return t.keepSideFolder(".")
}

func (t *task) keepSideFolder(name string) error {
	entries, err := os.ReadDir(path.Join(t.dirs.Side, name))
	if err != nil {
		return fmt.Errorf("reading side files: %w", err)
	}
	if len(entries) == 0 && name != "." {
		return t.host.Files.MkdirAll(t.ctx, t.addSideFile(name))
	}
	for _, entry := range entries {
		keep := t.keepSideFile
		if entry.IsDir() {
			keep = t.keepSideFolder
		}
		if err := keep(path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// addSideFile lists a side file in the result, and returns where to put it.
func (t *task) addSideFile(name string) string {
	file := OutputFile{Path: urlpath.Join(t.attempt.OutputDir, "side", strconv.Itoa(t.index), name), Name: name}
	t.result.Files = append(t.result.Files, file)
	return file.Path
}

func (t *task) keepSideFile(name string) error {
	source := path.Join(t.dirs.Side, name)
	if info, err := os.Stat(source); err != nil || info.Mode()&fs.ModeType != 0 {
		return fmt.Errorf("the side file %s is not a regular file, a link to one, or a folder", name)
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	return t.writeFile(t.addSideFile(name), func(to io.Writer) error {
		_, err := io.Copy(to, from)
		return err
	})
}

func (t *task) writeFile(path string, fill func(io.Writer) error) error {
	to, err := t.host.Files.Create(t.ctx, path)
	if err != nil {
		return err
	}
	defer to.Discard()
	if err := fill(to); err != nil {
		return err
	}
	return to.Commit()
}
