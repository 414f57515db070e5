package commit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"gomr/streaming"
)

// ConflictError says that two different things claim one name in the output.
type ConflictError struct {
	Name string
}

func (e *ConflictError) Error() string {
	if e.Name == successMarker {
		return "a task wrote a side file named " + successMarker + ", which is the name that marks a finished output"
	}
	return fmt.Sprintf("two files named `%s` were written for the output, and they differ", e.Name)
}

// gather moves the winners into the staged output, and returns every staged
// folder whose list of names must be synced.
func (s *Staging) gather(ctx context.Context, winners []streaming.OutputFile) ([]string, error) {
	root := s.staged(s.output.Path)
	if err := s.files.MkdirAll(ctx, root); err != nil {
		return nil, err
	}
	folders := map[string]bool{}
	for _, folder := range s.missing {
		folders[s.staged(folder)] = true
	}
	for _, file := range winners {
		if !fs.ValidPath(strings.ToValidUTF8(file.Name, "?")) || file.Name == "." {
			return nil, fmt.Errorf("`%s` is not a name inside the output folder", file.Name)
		}
		if top, _, _ := strings.Cut(file.Name, "/"); top == successMarker && s.output.MarkSuccess {
			return nil, &ConflictError{Name: successMarker}
		}
		target := path.Join(root, file.Name)
		if parent := path.Dir(target); !folders[parent] {
			err := s.files.MkdirAll(ctx, parent)
			if errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENOTDIR) {
				return nil, &ConflictError{Name: path.Dir(file.Name)}
			}
			if err != nil {
				return nil, err
			}
			for ; !folders[parent]; parent = path.Dir(parent) {
				folders[parent] = true
			}
		}
		if err := s.move(ctx, file, target); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(folders)), nil
}

// move puts file at target, unless its equal is there.
func (s *Staging) move(ctx context.Context, file streaming.OutputFile, target string) error {
	err := s.files.Rename(ctx, file.Path, target)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	same, err := s.equal(ctx, file.Path, target)
	if err == nil && !same {
		return &ConflictError{Name: file.Name}
	}
	return err
}

// equal reports whether two paths are both folders, or files of the same bytes.
func (s *Staging) equal(ctx context.Context, first, second string) (bool, error) {
	firstInfo, err := s.files.Stat(ctx, first)
	if err != nil {
		return false, err
	}
	secondInfo, err := s.files.Stat(ctx, second)
	if err != nil {
		return false, err
	}
	if firstInfo.Mode.IsDir() || secondInfo.Mode.IsDir() {
		return firstInfo.Mode.IsDir() == secondInfo.Mode.IsDir(), nil
	}
	if firstInfo.Size != secondInfo.Size {
		return false, nil
	}
	firstFile, err := s.files.Open(ctx, first)
	if err != nil {
		return false, err
	}
	defer func() { _ = firstFile.Close() }()
	secondFile, err := s.files.Open(ctx, second)
	if err != nil {
		return false, err
	}
	defer func() { _ = secondFile.Close() }()
	return equalBytes(ctx, io.NewSectionReader(firstFile, 0, firstInfo.Size), io.NewSectionReader(secondFile, 0, firstInfo.Size))
}

func equalBytes(ctx context.Context, first, second *io.SectionReader) (bool, error) {
	const blockSize = 128 << 10
	a, b := make([]byte, min(first.Size(), blockSize)), make([]byte, min(first.Size(), blockSize))
	for left := first.Size(); left > 0; left -= blockSize {
		n := min(left, blockSize)
		_, firstErr := io.ReadFull(first, a[:n])
		_, secondErr := io.ReadFull(second, b[:n])
		if err := errors.Join(firstErr, secondErr, ctx.Err()); err != nil || !bytes.Equal(a[:n], b[:n]) {
			return false, err
		}
	}
	return true, nil
}
