package ship

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// copyInto copies the file or folder at source into the tree. It follows links,
// since a copied link could lead a task to the user's originals.
func copyInto(t *tree, name, source, scratch string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if !copyable(info) {
		return errors.New("it is neither a file nor a folder")
	}
	scratchInfo, err := os.Stat(scratch)
	if err != nil {
		return err
	}
	return copier{tree: t, scratch: scratchInfo}.copy(name, source, info, nil)
}

func copyable(info fs.FileInfo) bool { return info.IsDir() || info.Mode().IsRegular() }

type copier struct {
	tree    *tree
	scratch fs.FileInfo
}

func (c copier) copy(name, source string, info fs.FileInfo, ancestors []fs.FileInfo) error {
	if !info.IsDir() {
		file, err := os.Open(source)
		if err != nil {
			return err
		}
		return errors.Join(c.tree.addFile(name, info.Mode(), info.ModTime(), file), file.Close())
	}
	if slices.ContainsFunc(ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }) {
		return fmt.Errorf("%s leads back to a folder that holds it; remove that link, or ship an archive", source)
	}
	if err := c.tree.addFolder(name, info.Mode(), info.ModTime()); err != nil {
		return err
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	ancestors = append(ancestors, info)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), ".gomr-") {
			continue // some job's output in the making
		}
		child := filepath.Join(source, entry.Name())
		info, err := os.Stat(child)
		// Editors and servers leave dangling links and sockets, which hold no data.
		if errors.Is(err, fs.ErrNotExist) || err == nil && (!copyable(info) || os.SameFile(info, c.scratch)) {
			continue
		}
		if err == nil {
			err = c.copy(path.Join(name, entry.Name()), child, info, ancestors)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
