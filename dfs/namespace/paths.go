package namespace

import (
	"slices"
	"strings"
	"syscall"

	"gomr/conf/urlpath"
)

// The limits on what a call may name.
const (
	MaxName        = 255  // bytes in one element of a path
	MaxPath        = 4096 // bytes in a path
	MaxReplication = 32
	// MaxChunks is the number of chunks in one file: 8 TiB at 64 MiB each.
	MaxChunks = 1 << 17
)

const (
	// TrashDir holds what [Client.Trash] has moved, as TrashDir/TIME/OLD/PATH.
	TrashDir = urlpath.TrashDir
	// KeptDir holds jobs' finished parts. Each folder in it goes three days after the last change in it.
	KeptDir = urlpath.KeptDir
	// StagingPrefix starts the name of a folder that is never made as a missing
	// parent, so that a late writer cannot bring a removed staging back.
	StagingPrefix = ".gomr-"
)

// route is a valid path's elements. The root has none.
type route []string

// parsePath takes an absolute path, and skips its empty and `.` elements.
func parsePath(path string) (route, error) {
	switch {
	case len(path) > MaxPath:
		return nil, at(path[:64]+"...", because(syscall.ENAMETOOLONG, "the path has %d bytes, and the limit is %d", len(path), MaxPath))
	case !strings.HasPrefix(path, "/"):
		return nil, at(path, because(syscall.EINVAL, "the path must start with /"))
	case strings.Contains(path, "\x00"):
		return nil, at(strings.ReplaceAll(path, "\x00", `\0`), because(syscall.EINVAL, "a path cannot hold a NUL byte"))
	}
	var names route
	for name := range strings.SplitSeq(path, "/") {
		switch {
		case name == "..":
			return nil, at(path, because(syscall.EINVAL, "a path cannot hold `..`; name the folder itself"))
		case len(name) > MaxName:
			return nil, at(path, because(syscall.ENAMETOOLONG, "a name in it has %d bytes, and the limit is %d", len(name), MaxName))
		case name != "" && name != ".":
			names = append(names, name)
		}
	}
	return names, nil
}

func (r route) String() string { return "/" + strings.Join(r, "/") }

func (r route) parent() route { return r[: len(r)-1 : len(r)-1] }

func (r route) name() string {
	if len(r) == 0 {
		return "/"
	}
	return r[len(r)-1]
}

// holds reports whether other is r, or beneath it.
func (r route) holds(other route) bool {
	return len(r) <= len(other) && slices.Equal(r, other[:len(r)])
}
