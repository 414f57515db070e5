package ship

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"gomr/conf"
	"gomr/dfs/manifest"
)

// item is an entry to pack. The text of a link is its target.
type item struct {
	name string
	mode fs.FileMode
	text string
}

const (
	folder   = fs.ModeDir | 0o555
	symlink  = fs.ModeSymlink | 0o777
	hardLink = fs.ModeIrregular // tar only

	packedAt    = 1_600_000_000
	unpackLimit = 10_000
)

func suffixes() []string { return []string{".zip", ".JAR", ".tar", ".tgz", ".Tar.Gz"} }

func pack(t testing.TB, suffix string, items ...item) string {
	var packed bytes.Buffer
	switch strings.ToLower(suffix) {
	case ".zip", ".jar":
		w := zip.NewWriter(&packed)
		for _, it := range items {
			header := &zip.FileHeader{Name: it.name, Modified: time.Unix(packedAt, 0)}
			if it.mode != 0 { // else as made on Windows
				header.SetMode(it.mode)
			}
			file, err := w.CreateHeader(header)
			check(t, err)
			_, err = io.WriteString(file, it.text)
			check(t, err)
		}
		check(t, w.Close())
	case ".tar":
		w := tar.NewWriter(&packed)
		for _, it := range items {
			header := &tar.Header{Name: it.name, Mode: int64(it.mode.Perm()), ModTime: time.Unix(packedAt, 0)}
			header.Typeflag = map[fs.FileMode]byte{
				0: tar.TypeReg, fs.ModeDir: tar.TypeDir, fs.ModeSymlink: tar.TypeSymlink, hardLink: tar.TypeLink, fs.ModeNamedPipe: tar.TypeFifo,
			}[it.mode.Type()]
			if it.mode.IsRegular() {
				header.Size = int64(len(it.text))
			} else {
				header.Linkname = it.text
			}
			check(t, w.WriteHeader(header))
			_, err := io.WriteString(w, it.text[:header.Size])
			check(t, err)
		}
		check(t, w.Close())
	default:
		return gzipped(t, pack(t, ".tar", items...))
	}
	return packed.String()
}

func gzipped(t testing.TB, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	check(t, err, w.Close())
	return packed.String()
}

func (s site) archive(suffix, data string) conf.File {
	return conf.File{Path: s.write("pack"+suffix, data), Name: "lib", Unpack: true, UnpackLimit: unpackLimit}
}

func unpacked(t *testing.T, suffix, data string) string {
	t.Helper()
	s := newSite(t)
	return fresh(t, s.folder(s.archive(suffix, data))).Work + "/lib"
}

func unpackError(t *testing.T, suffix, data string) error {
	s := newSite(t)
	_, err := s.cache(s.archive(suffix, data))
	return err
}

func virtualenv() []item {
	return []item{
		{"./", folder, ""},
		{"./bin/", folder, ""},
		{"./bin/python", symlink, "/usr/bin/python3"},
		{"./bin/tool", symlink, "../lib/deep/tool"},
		{"lib/deep/tool", fs.ModeSetuid | 0o755, "tool"},
		{"again", symlink, "lib/deep/tool"},
		{"again", 0o440, "later"},
		{"empty/", folder, ""},
	}
}

func TestUnpack(t *testing.T) {
	for _, suffix := range suffixes() {
		lib := unpacked(t, suffix, pack(t, suffix, virtualenv()...))
		wantContents(t, lib, map[string]string{
			"bin": "/", "bin/python": "-> /usr/bin/python3", "bin/tool": "-> ../lib/deep/tool",
			"lib": "/", "lib/deep": "/", "lib/deep/tool": "755 tool", "again": "540 later", "empty": "/",
		})
		for _, name := range []string{"", "/bin", "/again"} {
			if info, err := os.Stat(lib + name); err != nil || info.ModTime().Unix() != packedAt {
				t.Errorf("%s: %s is %v, %v", suffix, name, info, err)
			}
		}
	}
}

func TestUnpackHabitsOfOtherTools(t *testing.T) {
	wantContents(t, unpacked(t, ".zip", pack(t, ".zip", item{"/", folder, ""}, item{`a\`, 0, ""}, item{`a\b`, 0, "b"})),
		map[string]string{"a": "/", "a/b": "766 b"})
	wantContents(t, unpacked(t, ".tar", pack(t, ".tar", item{"a", 0o644, "a"}, item{"b", hardLink, "./a"}, item{"a", hardLink, "a"})),
		map[string]string{"a": "744 a", "b": "744 a"})
	plain := pack(t, ".tar", item{"a", 0o644, "a"})
	wantContents(t, unpacked(t, ".tgz", gzipped(t, plain[:100])+gzipped(t, plain[100:])+strings.Repeat("\x00", 5000)), map[string]string{"a": "744 a"})
	wantContents(t, unpacked(t, ".txt", "text"), map[string]string{"pack.txt": "744 text"})
}

func TestEntriesThatAreRefused(t *testing.T) {
	outside := t.TempDir()
	check(t, os.WriteFile(outside+"/kept", []byte("kept"), 0o600))
	half := strings.Repeat("x", unpackLimit/2)
	for _, c := range []struct {
		items []item
		want  string
	}{
		{[]item{{"a/../../x", 0o644, ""}}, "leads outside"},
		{[]item{{outside + "/x", 0o644, ""}}, "leads outside"},
		{[]item{{"a/up", symlink, "../../x"}}, "outside the archive's folder"},
		{[]item{{"door", symlink, outside}, {"door/x", 0o644, ""}}, `through the link "lib/door"`},
		{[]item{{"door", symlink, outside}, {"door/", folder, ""}}, `through the link "lib/door"`},
		{[]item{{"x", hardLink, outside + "/kept"}}, "outside the archive's folder"},
		{[]item{{"door", symlink, outside}, {"x", hardLink, "door/kept"}}, "escapes"},
		{[]item{{"a", 0o644, ""}, {"a/x", 0o644, ""}}, "both a file and a folder"},
		{[]item{{"a/x", 0o644, ""}, {"a", symlink, outside}}, "both a file and a folder"},
		{[]item{{"pipe", fs.ModeNamedPipe | 0o644, ""}}, "device, pipe or socket"},
		{[]item{{"a", 0o644, half}, {"b", 0o644, half}, {"c", 0o644, "x"}}, "limit of 9.8 KiB; -D gomr.unpack.limit"},
		{[]item{{strings.Repeat("a/", maxNameLength) + "x", 0o644, ""}}, "name is over the limit"},
	} {
		last := c.items[len(c.items)-1]
		for _, suffix := range []string{".zip", ".tgz"} {
			if suffix != ".zip" || last.mode != hardLink {
				err := unpackError(t, suffix, pack(t, suffix, c.items...))
				wantError(t, err, "pack"+suffix, `entry "`+last.name[:min(len(last.name), 200)]+`"`, c.want)
			}
		}
	}
	wantContents(t, outside, map[string]string{"kept": "600 kept"})
}

func TestTooManyEntries(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	check(t, err)
	tree := newTree(t.Context(), root, time.Now())
	tree.entries = manifest.MaxEntries - 3
	a := archive{tree: tree, folder: "."}
	err = a.readTar(strings.NewReader(pack(t, ".tar", item{"a/b/c", 0o644, ""}, item{"d", 0o644, ""})))
	wantError(t, err, `entry "d"`, "more than a million entries")
	check(t, root.Close())
}

func TestCutArchives(t *testing.T) {
	for suffix, step := range map[string]int{".zip": 7, ".tar": 128, ".tgz": 1} {
		whole := pack(t, suffix, item{"a", 0o644, "a"}, item{"b", 0o644, "b"})
		for size := len(whole) - step; size >= 0; size -= step {
			wantError(t, unpackError(t, suffix, whole[:size]), "pack"+suffix, "cut short")
		}
	}
}

func TestCorruptArchives(t *testing.T) {
	content := item{"a", 0o644, "content"}
	wantError(t, unpackError(t, ".zip", strings.Replace(pack(t, ".zip", content), "content", "CONTENT", 1)), `entry "a"`, "corrupt")
	wantError(t, unpackError(t, ".tar", "b"+pack(t, ".tar", content)[1:]), "corrupt")
	trailer := []byte(pack(t, ".tgz", content))
	trailer[len(trailer)-8]++
	wantError(t, unpackError(t, ".tgz", string(trailer)), "corrupt")
	wantError(t, unpackError(t, ".tgz", pack(t, ".zip", content)), "not of the kind that its name says")
	wantError(t, unpackError(t, ".tgz", gzipped(t, pack(t, ".tar", content)+strings.Repeat("\x00", 2<<20))), "gomr.unpack.limit")
}

func FuzzUnpack(f *testing.F) {
	for i, suffix := range suffixes() {
		f.Add(uint8(i), pack(f, suffix, virtualenv()...))
	}
	f.Fuzz(func(t *testing.T, kind uint8, data string) {
		s := newSite(t)
		cache, err := s.cache(s.archive(suffixes()[int(kind)%len(suffixes())], data))
		for name := range contents(t, s.scratch) {
			if name != "files" && !strings.HasPrefix(name+"/", "files/lib/") {
				t.Errorf("%q was written", name)
			}
		}
		if err == nil {
			fresh(t, cache.NewFolder(s.scratch+"/1-"))
		}
	})
}
