package footprint

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Every run pays for looking at a folder or a pattern that a command names. These
// bound that to a few milliseconds for each.
const (
	// MaxTreeEntries is the most whose state is taken.
	MaxTreeEntries = 2000
	// maxTreeNames is the most that are listed.
	maxTreeNames = 20_000
)

// trees takes the state of the folders and patterns that commands name outside a
// task's folder. No task's end looks at them again: an entry that changes during a
// run never has its old state back, so the next run sees that.
type trees struct {
	ownPaths []string
	// own are the folders that are passed over, found when the first is met.
	own   []fs.FileInfo
	taken map[string]*tree
}

// tree is what one folder or pattern leads to.
type tree struct {
	name    string
	entries []File
	names   int
	sum     Digest
}

func newTrees(own []string) *trees {
	return &trees{ownPaths: append(own, "/", "/dev", "/proc", "/sys"), taken: map[string]*tree{}}
}

// isSystemPath reports whether what a path leads to depends on who asks, and when.
func isSystemPath(file string) bool {
	top := topOf(file)
	return top == "dev" || top == "proc" || top == "sys"
}

func topOf(file string) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(file, "/"), "/")
	return top
}

func isPattern(word string) bool { return strings.ContainsAny(word, "*?[{") }

// partsOf returns a part for each place that leads to anything. If one is too large
// to be known, it names that.
func (t *trees) partsOf(places []string) (parts []Part, tooLarge string) {
	for _, place := range slices.Compact(slices.Sorted(slices.Values(places))) {
		// What starts as /.* or /[a-z] does is a regular expression.
		if isSystemPath(place) || isPattern(topOf(place)) {
			continue
		}
		if t.taken[place] == nil {
			t.taken[place] = t.take(place)
		}
		switch found := t.taken[place]; {
		case found.isTooLarge():
			return append(parts, Part{found.name, Unknowable()}), found.name
		case len(found.entries) > 0:
			parts = append(parts, Part{found.name, found.sum})
		}
	}
	return parts, ""
}

func (t *trees) take(place string) *tree {
	found := &tree{name: place}
	if info, err := os.Stat(place); err == nil && info.IsDir() {
		found.name += "/"
		t.add(found, place, nil)
	} else if isPattern(place) {
		t.addMatches(found, "/", strings.Split(place[1:], "/"))
	}
	if len(found.entries) > 0 && !found.isTooLarge() {
		found.sum = DigestOf(found.entries)
	}
	return found
}

func (t *tree) isTooLarge() bool { return len(t.entries) > MaxTreeEntries || t.names > maxTreeNames }

// list returns a folder's names in order, and reads no more of them than the bound needs.
func (t *tree) list(folder string) []string {
	dir, err := os.OpenFile(folder, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(max(maxTreeNames-t.names, 0) + 1)
	if t.names += len(names); t.isTooLarge() {
		return nil
	}
	slices.Sort(names)
	return names
}

// addMatches adds what the rest of a pattern matches in a folder.
func (t *trees) addMatches(found *tree, folder string, elements []string) {
	switch {
	case found.isTooLarge():
	case len(elements) == 0:
		t.add(found, folder, nil)
	case !isPattern(elements[0]):
		t.addMatches(found, path.Join(folder, elements[0]), elements[1:])
	default:
		pattern := strings.ReplaceAll(elements[0], "[!", "[^")
		// Braces and named classes are taken to match anything from there on.
		if at := strings.IndexAny(pattern, "[{"); strings.Contains(pattern, "{") || strings.Contains(pattern, "[:") {
			pattern = pattern[:at] + "*"
		}
		for _, name := range found.list(folder) {
			if matches, _ := path.Match(pattern, name); matches {
				t.addMatches(found, path.Join(folder, name), elements[1:])
			}
		}
	}
}

// add adds a file, or a folder and all in it, and follows links. A folder's own times
// stay out, as gomr's folders come and go in it.
func (t *trees) add(found *tree, file string, ancestors []fs.FileInfo) {
	if found.isTooLarge() {
		return
	}
	info, err := os.Stat(file)
	isSame := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		found.entries = append(found.entries, File{file, StateOf(file)})
	case info.IsDir() && !slices.ContainsFunc(t.ownFolders(), isSame) && !slices.ContainsFunc(ancestors, isSame):
		found.entries = append(found.entries, File{Path: file})
		for _, name := range found.list(file) {
			t.add(found, path.Join(file, name), append(ancestors, info))
		}
	}
}

func (t *trees) ownFolders() []fs.FileInfo {
	for _, folder := range t.ownPaths {
		if info, err := os.Stat(folder); err == nil {
			t.own = append(t.own, info)
		}
	}
	t.ownPaths = nil
	return t.own
}
