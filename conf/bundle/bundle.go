// Package bundle writes and reads a job with its programs as one zip file.
//
// A bundle is an ordinary zip with a manifest at its top, which names the job file.
package bundle

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// ManifestName is the name of a bundle's manifest.
const ManifestName = "gomr-bundle.yaml"

const (
	version       = 1
	manifestLimit = 4 << 10
	jobLimit      = 1 << 20
)

type manifest struct {
	Version int    `yaml:"version"`
	Job     string `yaml:"job"`
}

// Bundle is what can be known of a bundle without unpacking it.
type Bundle struct {
	// Main is the job file's name, and Job its bytes.
	Main string
	Job  []byte
	// Top lists the names at the top, and Files the paths of all regular files. Both are sorted.
	Top, Files []string
}

// Is says whether a path has a bundle's name.
func Is(path string) bool { return strings.HasSuffix(strings.ToLower(path), ".zip") }

// SearchPaths returns, as NAME=FOLDER, where programs and libraries are looked
// for first, given the names at a bundle's top.
func SearchPaths(top []string) []string {
	var paths []string
	if slices.Contains(top, "bin") {
		paths = append(paths, "PATH=bin")
	}
	if slices.Contains(top, "lib") {
		paths = append(paths, "PYTHONPATH=lib", "NODE_PATH=lib", "RUBYLIB=lib", "PERL5LIB=lib", "LD_LIBRARY_PATH=lib")
	}
	return paths
}

// Open reads a bundle's index, manifest and job file. Its errors name the path.
func Open(path string) (*Bundle, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: it is not a regular file, so it cannot be a bundle", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	bundle, err := read(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return bundle, nil
}

func read(file io.ReaderAt, size int64) (*Bundle, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // unpacking names the entry
		var mark [2]byte
		if _, _ = file.ReadAt(mark[:], 0); string(mark[:]) != "PK" {
			return nil, errors.New("it is not a zip file; make a bundle with `gomr pack DIR`")
		}
		return nil, errDamaged(err)
	}
	bundle, files := &Bundle{}, map[string]*zip.File{}
	for _, entry := range archive.File {
		name := path.Clean(entry.Name)
		if top, _, _ := strings.Cut(name, "/"); top != "" && top != "." {
			bundle.Top = append(bundle.Top, top)
		}
		if !entry.Mode().IsRegular() {
			continue
		}
		if files[name] != nil {
			return nil, fmt.Errorf("it holds %.200q twice; make it again with `gomr pack DIR`", name)
		}
		files[name] = entry
		bundle.Files = append(bundle.Files, name)
	}
	slices.Sort(bundle.Files)
	slices.Sort(bundle.Top)
	bundle.Top = slices.Compact(bundle.Top)

	if bundle.Main, err = readManifest(files[ManifestName]); err != nil {
		return nil, err
	}
	if files[bundle.Main] == nil || strings.Contains(bundle.Main, "/") {
		return nil, fmt.Errorf("%s names the job %.200q, which is no file at the bundle's top", ManifestName, bundle.Main)
	}
	if bundle.Job, err = contents(files[bundle.Main], jobLimit); err != nil {
		return nil, err
	}
	return bundle, nil
}

// readManifest returns the job file's name.
func readManifest(entry *zip.File) (string, error) {
	if entry == nil {
		return "", fmt.Errorf("it is a zip file but no bundle, since it has no %s at its top; make one with `gomr pack DIR`", ManifestName)
	}
	text, err := contents(entry, manifestLimit)
	if err != nil {
		return "", err
	}
	// A newer version may give its other fields other types, so the version is looked at first.
	var m manifest
	err = yaml.Unmarshal(text, &m)
	switch {
	case m.Version > version:
		return "", fmt.Errorf("it is a bundle of version %d, and this gomr reads version %d; run it with a newer gomr", m.Version, version)
	case err != nil || m.Version < 1 || m.Job == "":
		return "", fmt.Errorf("its %s must have the lines `version: %d` and `job: FILE`; make it again with `gomr pack DIR`", ManifestName, version)
	}
	return m.Job, nil
}

func contents(entry *zip.File, limit uint64) ([]byte, error) {
	const encryptedFlag = 1
	if entry.Flags&encryptedFlag != 0 {
		return nil, errors.New("it is encrypted; make it with `gomr pack DIR`")
	}
	// The reader fails rather than give more than the declared size.
	if entry.UncompressedSize64 > limit {
		return nil, fmt.Errorf("%.200q is over the limit of %s", entry.Name, humanize.IBytes(limit))
	}
	reader, err := entry.Open()
	if err != nil {
		return nil, errDamaged(err)
	}
	defer func() { _ = reader.Close() }()
	data, err := io.ReadAll(reader)
	if err != nil {
		return nil, errDamaged(err)
	}
	return data, nil
}

func errDamaged(err error) error {
	return fmt.Errorf("the bundle is cut short or damaged (%w); copy or pack it again", err)
}
