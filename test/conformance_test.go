package test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A conformanceCase is a case.json; testdata/conformance/README.md explains its fields.
type conformanceCase struct {
	About          string
	Args           []string
	Exit           string
	Compare        string
	Counters       map[string]map[string]int64
	StderrContains []string `json:"stderr_contains"`
	Marker         string

	dir string
}

func TestConformance(t *testing.T) { runConformance(t, false) }

// runConformance runs either the cases that hold a Python program, or all the others.
func runConformance(t *testing.T, python bool) {
	t.Parallel()
	for _, dir := range conformanceCases(t) {
		if slices.ContainsFunc(tree(t, dir), func(name string) bool { return filepath.Ext(name) == ".py" }) != python {
			continue
		}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.env = append(s.env, "CASE_DIR="+s.dir, "LC_ALL=C.UTF-8")
			loadCase(t, dir).run(t, s, s.dir)
		})
	}
}

// conformanceCases returns the cases' folders.
func conformanceCases(t *testing.T) []string {
	files, err := filepath.Glob("testdata/conformance/*/case.json")
	must(t, err)
	if len(files) == 0 {
		t.Fatal("there are no cases")
	}
	var dirs []string
	for _, file := range files {
		dirs = append(dirs, filepath.Dir(file))
	}
	return dirs
}

func loadCase(t *testing.T, dir string) conformanceCase {
	c := conformanceCase{dir: dir}
	decoder := json.NewDecoder(strings.NewReader(readFile(t, filepath.Join(dir, "case.json"))))
	decoder.DisallowUnknownFields()
	must(t, decoder.Decode(&c))
	return c
}

// run runs a case in a sandbox. Its tasks leave their marker in the folder markers.
func (c conformanceCase) run(t *testing.T, s *sandbox, markers string) {
	t.Log(c.About)
	must(t, os.CopyFS(s.dir, os.DirFS(filepath.Join(c.dir, "work"))))
	r := s.start(s.gomr(c.Args...))()

	if (c.Exit != "ok" || r.status != 0) && (c.Exit != "fail" || r.status <= 0) {
		t.Fatalf("exit status %d, want %s; stderr:\n%s", r.status, c.Exit, r.tail())
	}
	if r.status != 0 && exists(t, s.path("out/_SUCCESS")) {
		t.Error("the job failed but left _SUCCESS")
	}
	for _, text := range c.StderrContains {
		r.wantWords(regexp.QuoteMeta(text))
	}
	if c.Marker != "" && !exists(t, filepath.Join(markers, c.Marker)) {
		t.Errorf("no task left the marker file %q", c.Marker)
	}
	for group, counters := range c.Counters {
		for name, want := range counters {
			r.wantCounter(group, name, want)
		}
	}
	if c.Compare == "none" {
		return
	}
	want, got := comparableFiles(t, filepath.Join(c.dir, "want"), c.Compare), comparableFiles(t, s.path("out"), c.Compare)
	names := slices.Sorted(maps.Keys(want))
	if gotNames := slices.Sorted(maps.Keys(got)); !slices.Equal(names, gotNames) {
		t.Fatalf("the output holds %q, want %q", gotNames, names)
	}
	for _, name := range names {
		wantSameText(t, name, strings.Join(want[name], ""), strings.Join(got[name], ""))
	}
}

// comparableFiles maps each file or empty folder under root to its lines, less
// whatever the compare mode leaves open.
func comparableFiles(t *testing.T, root, mode string) map[string][]string {
	if !slices.Contains([]string{"exact", "lines-per-part", "lines"}, mode) {
		t.Fatalf("unknown compare mode %q", mode)
	}
	files := map[string][]string{}
	if !exists(t, root) {
		return files
	}
	for _, name := range tree(t, root) {
		path := filepath.Join(root, name)
		info, err := os.Stat(path)
		must(t, err)
		switch {
		case info.IsDir():
			if len(tree(t, path)) == 0 {
				files[name+"/"] = nil
			}
		case filepath.Ext(name) != ".crc":
			content := maskSyncMarker(decompress(t, name, readFile(t, path)))
			if mode == "lines" {
				name = regexp.MustCompile(`^part-\d{5}`).ReplaceAllString(name, "part-*")
			}
			files[name] = slices.AppendSeq(files[name], strings.Lines(content))
			if mode != "exact" {
				slices.Sort(files[name])
			}
		}
	}
	return files
}

// maskSyncMarker zeroes the random marker that follows the header of an
// uncompressed SequenceFile: two class names and no metadata.
func maskSyncMarker(content string) string {
	const size = 16
	header := regexp.MustCompile(`^SEQ\x06(?:[\x01-\x7f][\w.$]+){2}\x00{6}`).FindString(content)
	if header == "" || len(content) < len(header)+size {
		return content
	}
	return strings.ReplaceAll(content, content[len(header):][:size], strings.Repeat("\x00", size))
}

func exists(t reporter, path string) bool {
	t.Helper()
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	must(t, err)
	return true
}
