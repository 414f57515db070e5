// Package commit makes a job's output appear whole or not at all, and durable
// when it appears.
//
// Attempts write into a hidden staging folder in the output's nearest existing
// ancestor, and so on the output's own file system. For the output
// /data/reports/day, where only /data exists, it holds:
//
//	/data/.gomr-ID/NAME/               one attempt's files
//	/data/.gomr-ID/tree/reports/day/   the winners' files, gathered at the end
//
// One rename then publishes the output together with its missing parents.
package commit

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"gomr/conf"
	"gomr/dfs"
)

// PathError says that an output cannot be at its path.
type PathError struct {
	Output string
	// Obstacle is what is in the way: the output itself or an ancestor.
	Obstacle string
	// Err matches [fs.ErrExist] if Obstacle has a name that the output needs.
	// Otherwise it says why Obstacle cannot be examined or written.
	Err error
}

func (e *PathError) Error() string {
	return "output " + e.Output + ": " + e.Obstacle + ": " + e.Err.Error()
}

func (e *PathError) Unwrap() error { return e.Err }

// Staging is where one job's output grows. It is safe for concurrent use.
type Staging struct {
	files  dfs.FileSystem
	output conf.Output
	// missing lists the folders to be made, from the topmost to the output.
	missing []string
	dir     string
}

// Plan checks that the output does not exist, and picks the place of its
// staging. It changes nothing. Its errors are of type [*PathError].
func Plan(ctx context.Context, files dfs.FileSystem, output conf.Output, jobID string) (*Staging, error) {
	refuse := func(obstacle string, err error) (*Staging, error) {
		return nil, &PathError{Output: output.Path, Obstacle: obstacle, Err: err}
	}
	var missing []string
	ancestor := output.Path
	for {
		info, err := files.Stat(ctx, ancestor)
		if err == nil {
			if ancestor == output.Path || !info.Mode.IsDir() {
				return refuse(ancestor, fs.ErrExist)
			}
			break
		}
		if absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR); !absent || ancestor == "/" {
			return refuse(ancestor, err)
		}
		missing = append(missing, ancestor)
		ancestor = path.Dir(ancestor)
	}
	slices.Reverse(missing)
	// Stat cannot see a link that leads nowhere, yet the final rename would
	// refuse to replace it. A rename onto itself asks just that, and moves nothing.
	if err := files.Rename(ctx, missing[0], missing[0]); errors.Is(err, fs.ErrExist) {
		return refuse(missing[0], fs.ErrExist)
	}
	return &Staging{files: files, output: output, missing: missing, dir: path.Join(ancestor, ".gomr-"+jobID)}, nil
}

// Dir returns the staging folder's path, which ends in the job's id.
func (s *Staging) Dir() string { return s.dir }

// Create makes the staging folder, and so proves that the output's place can be
// written. Its errors are of type [*PathError].
func (s *Staging) Create(ctx context.Context) error {
	if err := s.files.MkdirAll(ctx, s.dir); err != nil {
		return &PathError{Output: s.output.Path, Obstacle: path.Dir(s.dir), Err: err}
	}
	return nil
}

// AttemptDir returns the folder for the files of the attempt with that name. It
// does not make the folder.
func (s *Staging) AttemptDir(name string) string { return path.Join(s.dir, name) }

// Remove removes the staging with all that is left in it, whether or not the
// output was published. No attempt may be running.
func (s *Staging) Remove(ctx context.Context) error { return s.files.RemoveAll(ctx, s.dir) }

// staged returns where one of the missing folders lies until it is published.
func (s *Staging) staged(folder string) string {
	return path.Join(s.dir, "tree", folder[len(path.Dir(s.dir)):])
}
