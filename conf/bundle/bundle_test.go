package bundle

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder makes files that hold their own names. Those in bin/ are executable.
func folder(t *testing.T, names ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range names {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(name), 0o600))
		if strings.HasPrefix(name, "bin/") {
			must(t, os.Chmod(path, 0o750))
		}
	}
	return dir
}

// zipOf makes a zip from names and contents in turn.
func zipOf(t testing.TB, pairs ...string) []byte {
	t.Helper()
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for pair := range slices.Chunk(pairs, 2) {
		entry, err := archive.Create(pair[0])
		must(t, err)
		_, err = entry.Write([]byte(pair[1]))
		must(t, err)
	}
	must(t, archive.Close())
	return data.Bytes()
}

func TestRoundTrip(t *testing.T) {
	dir := folder(t, "job.yaml", "other.yaml", "bin/map", "lib/a/b.py", "lib/__pycache__/b.pyc", ".env", ".git/config", "old.zip", ManifestName)
	must(t, os.Symlink("bin/map", filepath.Join(dir, "link")))
	file, err := os.Create(filepath.Join(dir, "self.zip"))
	must(t, err)
	must(t, Pack(dir, "", file, filepath.Join(dir, "old.zip")))
	must(t, file.Close())

	got, err := Open(file.Name())
	must(t, err)
	want := &Bundle{
		Main: "job.yaml", Job: []byte("job.yaml"),
		Top:   []string{"bin", ManifestName, "job.yaml", "lib", "link", "other.yaml"},
		Files: []string{"bin/map", ManifestName, "job.yaml", "lib/a/b.py", "link", "other.yaml"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	archive, err := zip.OpenReader(file.Name())
	must(t, err)
	defer func() { _ = archive.Close() }()
	for name, mode := range map[string]fs.FileMode{"bin/map": 0o750, "link": 0o750, "job.yaml": 0o600} {
		if info, err := fs.Stat(archive, name); err != nil || info.Mode() != mode {
			t.Errorf("%s: got %v, %v", name, info, err)
		}
	}
	if text, err := fs.ReadFile(archive, "link"); string(text) != "bin/map" {
		t.Errorf("the link holds %q, %v", text, err)
	}
}

func TestSameFilesGiveSameBytes(t *testing.T) {
	var first, second bytes.Buffer
	must(t, Pack(folder(t, "job.yaml", "b", "a/x"), "", &first))
	dir := folder(t, "a/x", "b", "job.yaml")
	must(t, os.Chtimes(filepath.Join(dir, "b"), time.Time{}, time.Unix(1e9, 0)))
	must(t, Pack(dir, "", &second))
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("the bundles differ")
	}
}

func TestChoiceOfJob(t *testing.T) {
	for _, c := range []struct{ files, main, want string }{
		{"job.xml job.yml a.yaml", "", "job.yml"},
		{"Count.YAML sub/job.yaml m.py", "", "Count.YAML"},
		{"job.yaml 123", "./123", "123"},
		{"a.yaml b.xml", "", "error: several files that may be the job (a.yaml, b.xml)"},
		{"m.py", "", "error: no job file"},
		{"job.yaml sub/a.yaml", "sub/a.yaml", "error: must be a file at the top"},
	} {
		var data bytes.Buffer
		err := Pack(folder(t, strings.Fields(c.files)...), c.main, &data)
		if want, fails := strings.CutPrefix(c.want, "error: "); fails {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v", c.files, err)
			}
			continue
		}
		must(t, err)
		if got, err := read(bytes.NewReader(data.Bytes()), int64(data.Len())); err != nil || got.Main != c.want {
			t.Errorf("%s: got %+v, %v", c.files, got, err)
		}
	}
}

func TestWhatCannotBePacked(t *testing.T) {
	for want, create := range map[string]func(path string) error{
		"a link to nothing":  func(path string) error { return os.Symlink("gone", path) },
		"a link to a folder": func(path string) error { return os.Symlink(".", path) },
		"a device, pipe":     func(path string) error { return syscall.Mkfifo(path, 0o600) },
	} {
		dir := folder(t, "job.yaml")
		must(t, create(filepath.Join(dir, "odd")))
		if err := Pack(dir, "", &bytes.Buffer{}); err == nil || !strings.Contains(err.Error(), "odd is "+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

const goodManifest = "version: 1\njob: j\n"

func TestWhatCannotBeOpened(t *testing.T) {
	good := zipOf(t, ManifestName, goodManifest, "j", "map: cat")
	for want, data := range map[string][]byte{
		"not a zip file":            []byte("map: cat"),
		"cut short or damaged (zip": good[:len(good)-10],
		"checksum":                  bytes.Replace(good, []byte("PK\x07\x08"), []byte("PK\x07\x09"), 1),
		"no bundle":                 zipOf(t, "job.yaml", ""),
		"version 2, and this gomr":  zipOf(t, ManifestName, "job: [a, b]\nversion: 2\n"),
		"must have the lines":       zipOf(t, ManifestName, "{"),
		"no file at the bundle's":   zipOf(t, ManifestName, goodManifest),
		"over the limit of 1.0 MiB": zipOf(t, ManifestName, goodManifest, "j", strings.Repeat("#", jobLimit+1)),
		"over the limit of 4.0 KiB": zipOf(t, ManifestName, goodManifest+strings.Repeat("#", manifestLimit)),
		`it holds "j" twice`:        zipOf(t, ManifestName, goodManifest, "j", "a", "./j", "b"),
	} {
		path := filepath.Join(t.TempDir(), "x.zip")
		must(t, os.WriteFile(path, data, 0o600))
		if _, err := Open(path); err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSearchPaths(t *testing.T) {
	if got := SearchPaths([]string{"bin", "job.yaml"}); !slices.Equal(got, []string{"PATH=bin"}) {
		t.Errorf("got %q", got)
	}
	if got := strings.Join(SearchPaths([]string{"lib"}), " "); got != "PYTHONPATH=lib NODE_PATH=lib RUBYLIB=lib PERL5LIB=lib LD_LIBRARY_PATH=lib" {
		t.Errorf("got %q", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(zipOf(f, ManifestName, goodManifest, "j", "map: cat"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := read(bytes.NewReader(data), int64(len(data))); err == nil && !slices.Contains(got.Files, got.Main) {
			t.Errorf("got %+v", got)
		}
	})
}
