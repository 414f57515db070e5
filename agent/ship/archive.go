package ship

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"

	"gomr/conf"
	"gomr/dfs/manifest"
)

// unpack makes file.Name a folder that holds the archive's contents or, if its
// suffix is not an archive's, the file itself.
func unpack(t *tree, file conf.File, from Origin) error {
	if err := t.ensureFolder(file.Name); err != nil {
		return err
	}
	a := &archive{tree: t, folder: file.Name, limit: file.UnpackLimit, left: file.UnpackLimit}
	var read func(*os.File) error
	switch manifest.PackingOf(file) {
	case manifest.Zip:
		read = a.readZip
	case manifest.TarGzip:
		read = a.readTarGzip
	case manifest.Tar:
		read = func(source *os.File) error { return a.readTar(bufio.NewReader(source)) }
	default:
		return copyInto(t, path.Join(file.Name, filepath.Base(file.Path)), file, from)
	}
	return from.walk(file, func(entry manifest.Entry) error {
		source, err := from.open(t.ctx, entry.PathIn(file.Path), entry)
		if err != nil {
			return err
		}
		return errors.Join(read(source), source.Close())
	})
}

// archive unpacks entries into one folder of a tree.
type archive struct {
	tree        *tree
	folder      string
	limit, left int64
}

// member is an entry of an archive of any format.
type member struct {
	name     string
	mode     fs.FileMode
	modified time.Time
	// size is declared, and the formats' readers fail rather than give more.
	size int64
	data io.Reader
	// target is a symbolic link's text, or the name that a hard link shares.
	target   string
	hardLink bool
}

func (a *archive) add(m member) error {
	if err := a.place(m); err != nil {
		return entryError(m.name, err)
	}
	return nil
}

func (a *archive) place(m member) error {
	if m.name == "/" && m.mode.IsDir() { // some tools write the top folder so
		m.name = "."
	}
	if !filepath.IsLocal(m.name) {
		return errors.New("it leads outside the archive's folder")
	}
	t, name := a.tree, path.Join(a.folder, m.name)
	switch {
	case m.hardLink:
		if !filepath.IsLocal(m.target) {
			return errLinkEscapes(m.target)
		}
		if target := path.Join(a.folder, m.target); target != name { // tar stores a file that is named twice so
			return t.add(name, func() error { return t.root.Link(target, name) })
		}
		return t.admit(name)
	case m.mode.IsDir():
		return t.addFolder(name, m.mode, m.modified)
	case m.mode.Type() == fs.ModeSymlink:
		// A packed virtualenv's bin/python is an absolute link. A relative one that
		// leaves the folder could only lead into gomr's scratch.
		if !path.IsAbs(m.target) && !filepath.IsLocal(path.Join(path.Dir(path.Clean(m.name)), m.target)) {
			return errLinkEscapes(m.target)
		}
		return t.add(name, func() error { return t.root.Symlink(m.target, name) })
	case m.mode.IsRegular():
		if m.size > a.left {
			return a.errOverLimit()
		}
		a.left -= m.size
		return t.addFile(name, m.mode, m.modified, damageReader{m.data})
	default:
		return errors.New("it is a device, pipe or socket; pack only files, folders and links")
	}
}

func entryError(name string, err error) error { return fmt.Errorf("entry %.200q: %w", name, err) }

func errLinkEscapes(target string) error {
	return fmt.Errorf("it links to %.200q, outside the archive's folder", target)
}

func (a *archive) errOverLimit() error {
	return fmt.Errorf("the archive unpacks to more than the limit of %s; -D gomr.unpack.limit, or unpack_limit in a job file, raises it", humanize.IBytes(uint64(a.limit)))
}

func errDamaged(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the archive is cut short")
	}
	return fmt.Errorf("the archive is cut short, corrupt, or not of the kind that its name says: %w", err)
}

// damageReader marks an entry's read errors, to tell them from those of writing it.
type damageReader struct{ io.Reader }

func (r damageReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = errDamaged(err)
	}
	return n, err
}

func (a *archive) readZip(source *os.File) error {
	info, err := source.Stat()
	if err != nil {
		return err
	}
	reader, err := zip.NewReader(source, info.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // place names the entry
		return errDamaged(err)
	}
	// The index lets an archive that is too large be refused before any is written.
	if len(reader.File) > manifest.MaxEntries {
		return manifest.ErrTooManyEntries
	}
	left := uint64(a.limit)
	for _, file := range reader.File {
		if file.UncompressedSize64 > left {
			return entryError(file.Name, a.errOverLimit())
		}
		left -= file.UncompressedSize64
	}
	for _, file := range reader.File {
		if err := a.addZipFile(file); err != nil {
			return err
		}
	}
	return nil
}

func (a *archive) addZipFile(file *zip.File) error {
	const encryptedFlag, madeOnUnix = 1, 3
	if file.Flags&encryptedFlag != 0 {
		return entryError(file.Name, errors.New("it is encrypted; pack it with no password"))
	}
	if file.CreatorVersion>>8 != madeOnUnix {
		file.Name = strings.ReplaceAll(file.Name, `\`, "/") // as some Windows tools write names
	}
	data, err := file.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return entryError(file.Name, fmt.Errorf("it is compressed by method %d; pack it with deflate", file.Method))
	} else if err != nil {
		return entryError(file.Name, errDamaged(err))
	}
	defer func() { _ = data.Close() }()
	m := member{name: file.Name, mode: file.Mode(), modified: file.Modified, size: int64(file.UncompressedSize64), data: data}
	if m.mode.Type() == fs.ModeSymlink {
		target, err := io.ReadAll(io.LimitReader(data, maxNameLength+1))
		if err != nil {
			return entryError(file.Name, errDamaged(err))
		}
		if len(target) > maxNameLength {
			return entryError(file.Name, fmt.Errorf("its target is over the limit of %d bytes", maxNameLength))
		}
		m.target = string(target)
	}
	return a.add(m)
}

func (a *archive) readTarGzip(source *os.File) error {
	stream, err := gzip.NewReader(source)
	if err != nil {
		return errDamaged(err)
	}
	if err := a.readTar(stream); err != nil {
		return err
	}
	// The checksum lies beyond the tar's padding. A bad header after it is only
	// more padding, which tar adds when it writes to a pipe.
	const padding = 1 << 20
	_, err = io.CopyN(io.Discard, stream, min(a.left, math.MaxInt64-padding)+padding)
	switch {
	case err == nil:
		return a.errOverLimit()
	case errors.Is(err, io.EOF), errors.Is(err, gzip.ErrHeader):
		return nil
	default:
		return errDamaged(err)
	}
}

func (a *archive) readTar(stream io.Reader) error {
	reader := tar.NewReader(endlessReader{stream})
	for previous := ""; ; {
		header, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // place names the entry
			if previous == "" {
				return errDamaged(err)
			}
			return fmt.Errorf("after %w", entryError(previous, errDamaged(err)))
		case header.Typeflag == tar.TypeXGlobalHeader: // git archive's comment
			continue
		}
		err = a.add(member{
			name: header.Name, mode: header.FileInfo().Mode(), modified: header.ModTime,
			size: header.Size, data: reader,
			target: header.Linkname, hardLink: header.Typeflag == tar.TypeLink,
		})
		if err != nil {
			return err
		}
		previous = header.Name
	}
}

// endlessReader makes the end of a stream an error. A whole tar ends at a mark
// before that, and package tar would accept one that is cut between entries.
type endlessReader struct{ io.Reader }

func (r endlessReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if n > 0 {
		return n, nil
	}
	return 0, io.ErrUnexpectedEOF
}
