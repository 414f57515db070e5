package conf

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gomr/conf/urlpath"
)

const clusterScheme = "gomr"

// ResolvePath returns the absolute, clean form of a path as it was typed: a plain path or
// a file: URI, which starts at dir, or a gomr: path, which starts at the working directory
// of the settings. Its errors do not repeat the path.
func ResolvePath(typed, dir string, s Settings) (string, error) {
	return origin{dir: dir, workDir: s.WorkDir}.absolute(typed)
}

// ResolvePattern is [ResolvePath] for a glob. The folder that it starts at matches only itself.
func ResolvePattern(typed, dir string, s Settings) (string, error) {
	pattern, err := origin{workDir: s.WorkDir}.pattern(typed)
	if err != nil {
		return "", err
	}
	if !urlpath.IsAbs(pattern) {
		pattern = LiteralPattern(dir) + "/" + pattern
	}
	return cleanPattern(pattern), nil
}

// LiteralPattern returns the glob that matches one path and no other.
func LiteralPattern(path string) string { return escape(path, `\*?[{}`) }

// cleanPattern leaves a pattern with braces as it is: only its alternatives are paths.
func cleanPattern(pattern string) string {
	if strings.Contains(pattern, "{") {
		return pattern
	}
	return urlpath.Clean(pattern)
}

func isOnCluster(path string) bool { return urlpath.Root(path) == urlpath.Cluster }

func (o origin) absolute(typed string) (string, error) {
	path, err := anyPath(typed, o.workDir)
	if err != nil {
		return "", err
	}
	return o.abs(path), nil
}

// output resolves a folder that a job is to publish.
func (o origin) output(typed string) (string, error) {
	path, err := o.absolute(typed)
	for _, fleeting := range [...]string{urlpath.Cluster + urlpath.KeptDir, urlpath.Cluster + urlpath.TrashDir} {
		if within(path, fleeting) {
			return "", fmt.Errorf("the cluster removes what is in %s; write somewhere else", fleeting)
		}
	}
	return path, err
}

// pattern is [anyPath] for an input, which may be a glob.
func (o origin) pattern(typed string) (string, error) {
	pattern, err := anyPath(typed, LiteralPattern(o.workDir))
	if isOnCluster(pattern) {
		pattern = cleanPattern(pattern)
	}
	return pattern, err
}

// anyPath returns a gomr: path from its root on, and any other as [localPath] does.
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
	rest = strings.TrimLeft(rest, "/")
	// A glob's braces could make a name of it too.
	if slices.Contains(strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune("/{,}", r) }), "..") {
		return "", errors.New("a path on the cluster cannot hold ..; write it out from gomr:///")
	}
	return urlpath.Cluster + "/" + rest, nil
}

// patterns returns those of all of the job's inputs.
func (j *Job) patterns() []string {
	var patterns []string
	for _, step := range j.Steps {
		for _, source := range step.Sources {
			patterns = append(patterns, source.Input.Patterns...)
		}
	}
	return patterns
}

// UsesCluster reports whether some input or output is a gomr:/// path.
func (j *Job) UsesCluster() bool {
	return slices.ContainsFunc(j.patterns(), isOnCluster) || j.WritesToCluster()
}

// WritesToCluster reports whether some output is a gomr:/// path.
func (j *Job) WritesToCluster() bool {
	return slices.ContainsFunc(j.Steps, func(step Step) bool { return isOnCluster(step.Output.Path) })
}

// place tells the steps where they run, unless their paths cannot be reached from there.
func (j *Job) place(s Settings) error {
	if len(s.Hosts) > 0 && j.UsesCluster() {
		return errors.New("the hosts of --hosts cannot reach gomr:/// paths; run the job on the cluster with --cluster NAME, or here with --hosts none")
	}
	for i := range j.Steps {
		j.Steps[i].Cluster = s.Cluster
	}
	return nil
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
