package ship

import (
	"context"
	"errors"
	"os"
	"path"

	"gomr/conf"
	"gomr/dfs/manifest"
)

// Origin is where shipped files come from: [Here], or a [Delivery].
type Origin interface {
	// walk visits an item's entries as [manifest.Walk] does.
	walk(file conf.File, visit func(manifest.Entry) error) error
	// open returns the contents of the entry that the submitter has at path.
	open(ctx context.Context, path string, entry manifest.Entry) (*os.File, error)
}

// Here is this machine, less the folders in skip.
func Here(skip ...string) Origin { return here{skip} }

type here struct{ skip []string }

func (h here) walk(file conf.File, visit func(manifest.Entry) error) error {
	return manifest.Walk(file, h.skip, visit)
}

func (here) open(_ context.Context, path string, _ manifest.Entry) (*os.File, error) {
	return os.Open(path)
}

// copyInto copies a file or folder into the tree, under name.
func copyInto(t *tree, name string, file conf.File, from Origin) error {
	return from.walk(file, func(entry manifest.Entry) error {
		name := path.Join(name, entry.Name)
		if entry.Mode.IsDir() {
			return t.addFolder(name, entry.Mode, entry.Modified)
		}
		source, err := from.open(t.ctx, entry.PathIn(file.Path), entry)
		if err != nil {
			return err
		}
		return errors.Join(t.addFile(name, entry.Mode, entry.Modified, source), source.Close())
	})
}
