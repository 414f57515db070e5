package conf

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"gomr/conf/urlpath"
)

const clusterScheme = "gomr"

// ResolvePath returns the absolute, clean form of a path as it was typed: a plain path or
// a file: URI, which starts at dir, or a gomr: path, which starts at the working directory
// of the settings. Its errors do not repeat the path.
func ResolvePath(typed, dir string, s Settings) (string, error) {
	return origin{dir: dir, workDir: s.WorkDir}.resolve(typed)
}

// ResolvePattern is [ResolvePath] for a glob: the folder that it starts at matches only itself.
func ResolvePattern(typed, dir string, s Settings) (string, error) {
	return origin{dir: escape(dir, globMarks), workDir: escape(s.WorkDir, globMarks)}.resolve(typed)
}

// globMarks are the bytes that mean something in a pattern.
const globMarks = `\*?[]{}`

func (o origin) resolve(typed string) (string, error) {
	path, err := anyPath(typed, o.workDir)
	if err != nil {
		return "", err
	}
	return o.abs(path), nil
}

// pattern is [anyPath] for an input, which may be a glob.
func (o origin) pattern(typed string) (string, error) {
	return anyPath(typed, escape(o.workDir, globMarks))
}

// anyPath returns a gomr: path whole and clean, and any other as [localPath] does.
func anyPath(typed, workDir string) (string, error) {
	scheme, rest := cutScheme(typed)
	switch scheme {
	case "", "file":
		return localPath(typed)
	case clusterScheme:
	default:
		return "", fmt.Errorf("gomr cannot reach %s: paths; use a plain path on this machine, or gomr:///PATH on a cluster", scheme)
	}
	switch after, hasAuthority := strings.CutPrefix(rest, "//"); {
	case hasAuthority && after != "" && after[0] != '/':
		host, _, _ := strings.Cut(after, "/")
		return "", fmt.Errorf("this names the host %q; a path on the cluster starts with gomr:///, and --cluster says which cluster", host)
	case strings.HasPrefix(rest, "/"):
	case workDir == "":
		return "", errors.New("there is no working directory on the cluster; start the path with gomr:///")
	default:
		_, start := urlpath.Parse(workDir)
		rest = start + "/" + rest
	}
	rest = path.Clean(strings.TrimLeft(rest, "/"))
	if rest == ".." || strings.HasPrefix(rest, "../") {
		return "", errors.New("its .. leads above gomr:///")
	}
	return urlpath.Join(urlpath.Cluster, rest), nil
}

// UsesCluster reports whether some input or output is a gomr:/// path.
func (j *Job) UsesCluster() bool { return j.clusterPath() != "" }

// clusterPath returns the first input or output that is on a cluster, if any is.
func (j *Job) clusterPath() string {
	for _, step := range j.Steps {
		var paths []string
		for _, source := range step.Sources {
			paths = append(paths, source.Input.Patterns...)
		}
		paths = append(paths, step.Output.Path)
		if i := slices.IndexFunc(paths, func(path string) bool { return !urlpath.IsPlain(path) }); i >= 0 {
			return paths[i]
		}
	}
	return ""
}

// NeedsSubmitter says in words what the job first needs of the machine where it was typed:
// a plain input or output, stdin or stdout. It is "" if there is none. Shipped files do not count.
func (j *Job) NeedsSubmitter() (what string) {
	for _, step := range j.Steps {
		for _, source := range step.Sources {
			if source.Input.Stdin {
				return "stdin"
			}
			if i := slices.IndexFunc(source.Input.Patterns, urlpath.IsPlain); i >= 0 {
				return "the input " + printable(source.Input.Patterns[i])
			}
		}
		switch out := step.Output; {
		case out.Stdout:
			return "stdout"
		case out.Path != "" && urlpath.IsPlain(out.Path):
			return "the output " + printable(strings.TrimPrefix(out.Path, j.Dir+"/"))
		}
	}
	return ""
}
