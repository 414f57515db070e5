package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"gomr/conf/urlpath"
	"gomr/dfs"
)

// The reasons in a [PathError] for which Overwrite does not replace what is at an output's path.
var (
	ErrNotAnOutput = errors.New("overwrite replaces only a folder that holds " + successMarker + "; remove this one, or name another")
	ErrLink        = errors.New("it is a symbolic link, which overwrite does not follow; name the folder that it leads to")
)

// ErrStranded is matched by the errors of Publish after which an old output is not in its place.
var ErrStranded = errors.New("the old output could not be put back")

// checkReplaceable returns nil if folder is a finished output.
func checkReplaceable(ctx context.Context, files dfs.FileSystem, folder string) error {
	if hasLinks(folder) { // which a FileSystem follows
		if info, err := os.Lstat(folder); err == nil && info.Mode().Type() == fs.ModeSymlink {
			return ErrLink
		}
	}
	marker, err := files.Stat(ctx, urlpath.Join(folder, successMarker))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !marker.Mode.IsRegular() {
		return ErrNotAnOutput
	}
	return err
}

// replace puts the staged output in the place of an old one.
func (s *Staging) replace(ctx context.Context) (revealed bool, err error) {
	if err := checkReplaceable(ctx, s.files, s.output.Path); err != nil {
		return false, s.refuse(err)
	}
	staged := s.staged(s.output.Path)
	switch err := s.files.Exchange(ctx, staged, s.output.Path); {
	case err == nil:
		s.old = staged
	case errors.Is(err, errors.ErrUnsupported):
		if err := s.files.Rename(ctx, s.output.Path, s.aside); err != nil {
			return false, err
		}
		s.old = s.aside
		if err := s.files.Rename(ctx, staged, s.output.Path); err != nil {
			return false, s.putBack(ctx, err)
		}
	default:
		return false, err
	}
	// Something else may have taken the name since the check, and is not ours to remove.
	if err := checkReplaceable(ctx, s.files, s.old); err != nil {
		return true, s.refuse(err)
	}
	return true, nil
}

// putBack gives its name back to any old output that was moved aside. It returns
// cause, with the place of the old output if that fails.
func (s *Staging) putBack(ctx context.Context, cause error) error {
	if s.old != "" && s.files.Rename(ctx, s.old, s.output.Path) == nil {
		s.old = ""
	}
	return s.spare(ctx, cause)
}

// spare saves any old output from removal, and adds its place to cause.
func (s *Staging) spare(ctx context.Context, cause error) error {
	if s.old == "" {
		return cause
	}
	s.spareOld = true
	if s.old != s.aside && s.files.Rename(ctx, s.old, s.aside) == nil {
		s.old = s.aside
	}
	return fmt.Errorf("%w; %w, and is now %s", cause, ErrStranded, s.old)
}
