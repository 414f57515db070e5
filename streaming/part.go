package streaming

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"

	"gomr/streaming/output"
)

// part is the output file of one split or partition.
type part struct {
	*output.Part
	// file and size are known once the task's syncing has ended.
	file OutputFile
	size int64
}

// writePart has fill write the part of the split or partition in hand.
func (t *task) writePart(fill func(*part) error) error {
	created, err := output.Create(t.ctx, t.host.Files, t.attempt.OutputDir, t.job.Output, t.index)
	if err != nil {
		return err
	}
	p := &part{Part: created}
	if err := fill(p); err != nil {
		p.Discard()
		return err
	}
	t.parts = append(t.parts, p)
	t.syncing.Go(func() (err error) {
		defer created.Discard()
		p.file.Name, p.size, err = created.Commit()
		p.file.Path, p.Part = path.Join(t.attempt.OutputDir, p.file.Name), nil
		return err
	})
	return nil
}

// keepSideFiles copies what programs left in the side folder to the attempt's output.
func (t *task) keepSideFiles() error {
	if t.dirs.Side == "" || !t.host.Folder.SideUsed() {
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
	file := OutputFile{Path: path.Join(t.attempt.OutputDir, "side", strconv.Itoa(t.index), name), Name: name}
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
	to, err := t.host.Files.Create(t.ctx, t.addSideFile(name))
	if err != nil {
		return err
	}
	defer to.Discard()
	if _, err := io.Copy(to, from); err != nil {
		return err
	}
	return to.Commit()
}
