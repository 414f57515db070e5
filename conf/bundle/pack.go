package bundle

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// member is a file or folder to pack.
type member struct {
	name string
	mode fs.FileMode
}

// Pack writes dir as a bundle whose job is the file main at its top, or if that is
// empty the obvious one. The same names, modes and contents give the same bytes.
// It leaves out hidden names, __pycache__, to itself and the files that omit names.
func Pack(dir, main string, to io.Writer, omit ...string) error {
	var omitted []fs.FileInfo
	if file, ok := to.(*os.File); ok {
		omit = append(slices.Clip(omit), file.Name())
	}
	for _, name := range omit {
		if info, err := os.Stat(name); err == nil {
			omitted = append(omitted, info)
		}
	}
	members, err := list(nil, dir, "", omitted)
	if err != nil {
		return err
	}
	if main, err = chooseJob(dir, main, members); err != nil {
		return err
	}
	text, err := yaml.Marshal(manifest{Version: version, Job: main})
	if err != nil {
		return err
	}
	archive := zip.NewWriter(to)
	entry, err := create(archive, member{ManifestName, 0o644})
	if err != nil {
		return err
	}
	if _, err := entry.Write(text); err != nil {
		return err
	}
	for _, m := range members {
		if err := add(archive, dir, m); err != nil {
			return err
		}
	}
	return archive.Close()
}

// list appends what lies beneath a folder of dir, in order of name.
func list(members []member, dir, folder string, omitted []fs.FileInfo) ([]member, error) {
	entries, err := os.ReadDir(filepath.Join(dir, folder))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__pycache__" || name == ManifestName {
			continue
		}
		source, isLink := filepath.Join(dir, name), entry.Type() == fs.ModeSymlink
		info, err := os.Stat(source)
		switch {
		case isLink && errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("%s is a link to nothing; mend or remove it", source)
		case err != nil:
			return nil, err
		case slices.ContainsFunc(omitted, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
			continue
		case isLink && info.IsDir():
			return nil, fmt.Errorf("%s is a link to a folder, and only links to files are followed; copy the folder or remove the link", source)
		case !info.IsDir() && !info.Mode().IsRegular():
			return nil, fmt.Errorf("%s is a device, pipe or socket; a bundle holds only files and folders", source)
		}
		members = append(members, member{name, info.Mode() & (fs.ModeDir | fs.ModePerm)})
		if info.IsDir() {
			if members, err = list(members, dir, name, omitted); err != nil {
				return nil, err
			}
		}
	}
	return members, nil
}

func chooseJob(dir, main string, members []member) (string, error) {
	var top, jobs []string
	for _, m := range members {
		if m.mode.IsRegular() && !strings.Contains(m.name, "/") {
			top = append(top, m.name)
			if slices.Contains([]string{".yaml", ".yml", ".xml"}, strings.ToLower(path.Ext(m.name))) {
				jobs = append(jobs, m.name)
			}
		}
	}
	if main != "" {
		if !slices.Contains(top, path.Clean(main)) {
			return "", fmt.Errorf("the job %s must be a file at the top of %s, and not a hidden one", main, dir)
		}
		return path.Clean(main), nil
	}
	for _, usual := range []string{"job.yaml", "job.yml", "job.xml"} {
		if slices.Contains(jobs, usual) {
			return usual, nil
		}
	}
	switch len(jobs) {
	case 0:
		return "", fmt.Errorf("%s has no job file at its top; add a job.yaml", dir)
	case 1:
		return jobs[0], nil
	}
	return "", fmt.Errorf("%s has several files that may be the job (%s); choose one with --job", dir, strings.Join(jobs, ", "))
}

func create(archive *zip.Writer, m member) (io.Writer, error) {
	// The day is the second that a zip can hold, so that it is valid in any time zone.
	header := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Modified: time.Date(1980, time.January, 2, 0, 0, 0, 0, time.UTC)}
	if header.SetMode(m.mode); m.mode.IsDir() {
		header.Name += "/"
	}
	return archive.CreateHeader(header)
}

func add(archive *zip.Writer, dir string, m member) error {
	entry, err := create(archive, m)
	if err != nil || m.mode.IsDir() {
		return err
	}
	file, err := os.Open(filepath.Join(dir, m.name))
	if err != nil {
		return err
	}
	_, err = io.Copy(entry, file)
	return errors.Join(err, file.Close())
}
