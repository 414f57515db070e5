package output

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gomr/conf"
	"gomr/dfs"
	"gomr/dfs/local"
	"gomr/streaming/codec"
)

// memoryDisk holds committed files, and knows how many were ever being written at once.
type memoryDisk struct {
	dfs.FileSystem
	mu             sync.Mutex
	files          map[string][]byte
	open, mostOpen int
	full           string // the path that cannot be committed
}

type memoryFile struct {
	bytes.Buffer
	disk  *memoryDisk
	path  string
	ended bool
}

func (d *memoryDisk) Create(_ context.Context, path string) (dfs.Writer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open++
	d.mostOpen = max(d.mostOpen, d.open)
	return &memoryFile{disk: d, path: path}, nil
}

type openFile struct {
	*bytes.Reader
	io.Closer
}

func (openFile) Stat() (dfs.Info, error) { return dfs.Info{}, errors.ErrUnsupported }

func (d *memoryDisk) Open(_ context.Context, path string) (dfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return openFile{bytes.NewReader(d.files[path]), io.NopCloser(nil)}, nil
}

func (d *memoryDisk) RemoveAll(_ context.Context, path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.files, path)
	return nil
}

func (f *memoryFile) Commit() error {
	if f.path == f.disk.full {
		return syscall.ENOSPC
	}
	f.Discard()
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	f.disk.files[f.path] = f.Bytes()
	return nil
}

func (f *memoryFile) Discard() {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if !f.ended {
		f.disk.open--
	}
	f.ended = true
}

func splitBy(field int) conf.Output {
	return conf.Output{Format: conf.LineOutput, Separator: "\t", SplitBy: field}
}

// route writes lines as part 0 in the folder ".", and returns the text of each file.
func (d *memoryDisk) route(t rapid.TB, out conf.Output, budget int, lines ...string) (map[string]string, error) {
	d.files = map[string][]byte{}
	p, err := Create(context.Background(), d, ".", out, 0)
	if err != nil {
		return nil, err
	}
	defer p.Discard()
	p.router.backlog.budget = budget
	if err := p.WriteBatch(lineBatch(lines...)); err != nil {
		return nil, err
	}
	files, err := p.Commit()
	texts := map[string]string{}
	var want []File
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		text := d.files[name]
		want = append(want, File{Name: name, Size: int64(len(text))})
		if out.Codec != conf.Uncompressed {
			if text, err = io.ReadAll(codec.NewReader(out.Codec, bytes.NewReader(text))); err != nil {
				return nil, err
			}
		}
		texts[name] = string(text)
	}
	if len(files)+len(want) > 0 && !cmp.Equal(files, want) || d.open > 0 {
		t.Fatalf("Commit gives %v, but the disk holds %v, and %d files are open", files, want, d.open)
	}
	return texts, err
}

func TestSplitBy(t *testing.T) {
	dropped, quoted := splitBy(2), conf.Output{Format: conf.LineOutput, Separator: ",", Quoted: true, SplitBy: 1, DropSplitField: true, Codec: conf.Gzip}
	dropped.DropSplitField = true
	for _, test := range []struct {
		out   conf.Output
		lines []string
		want  map[string]string
	}{
		{splitBy(1), nil, map[string]string{}},
		{splitBy(1), []string{"b\t1", "..\t2", "b", ""}, map[string]string{"b/part-00000": "b\t1\nb\n", "%2E./part-00000": "..\t2\n", "%empty/part-00000": "\n"}},
		{dropped, []string{"1\tx\t2", "3\tx"}, map[string]string{"x/part-00000": "1\t2\n3\n"}},
		{quoted, []string{`"a,b",1`, `c,2`, `"c",3`}, map[string]string{"a,b/part-00000.gz": "1\n", "c/part-00000.gz": "2\n3\n"}},
	} {
		got, err := new(memoryDisk).route(t, test.out, backlogMemory, test.lines...)
		must(t, err)
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%q (-want +got):\n%s", test.lines, diff)
		}
	}
}

func TestMemoryNeverChangesTheFiles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var lines []string
		want := map[string]string{}
		for i, value := range rapid.SliceOfN(rapid.IntRange(0, 40), 30, 300).Draw(t, "values") {
			lines = append(lines, fmt.Sprintf("%d\t%d", i, value))
			want[fmt.Sprintf("%d/part-00000", value)] += lines[i] + "\n"
		}
		disk := new(memoryDisk)
		got, err := disk.route(t, splitBy(2), rapid.IntRange(1, 2000).Draw(t, "budget"), lines...)
		if diff := cmp.Diff(want, got); diff != "" || err != nil || disk.mostOpen > openPlainFiles+1 {
			t.Fatalf("%v, with %d files open (-want +got):\n%s", err, disk.mostOpen, diff)
		}
	})
}

func numbers(n int) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprint(i))
	}
	return lines
}

func TestSplitByFaults(t *testing.T) {
	for _, test := range []struct {
		disk  *memoryDisk
		out   conf.Output
		lines []string
		want  string
	}{
		{&memoryDisk{}, splitBy(2), []string{"a\tb", "a b"}, "`split_by` names field 2, which the record \"a b\" does not have"},
		{&memoryDisk{}, splitBy(1), numbers(MaxSplitValues + 1), `more than 10,000 values in one task, the last being "10000"`},
		{&memoryDisk{}, conf.Output{Format: conf.MsgpackOutput, SplitBy: 1}, nil, "records are not lines"},
		{&memoryDisk{full: "20/part-00000"}, splitBy(1), numbers(50), syscall.ENOSPC.Error()},
		{&memoryDisk{full: "_backlog-part-00000"}, splitBy(1), numbers(50), syscall.ENOSPC.Error()},
	} {
		_, err := test.disk.route(t, test.out, 100, test.lines...)
		if err == nil || !strings.Contains(err.Error(), test.want) || len(test.disk.files) > 0 || test.disk.open > 0 {
			t.Errorf("got %v, with %d files left and %d open; want %q", err, len(test.disk.files), test.disk.open, test.want)
		}
	}
}

func TestOddValuesOnDisk(t *testing.T) {
	dir, long := t.TempDir(), strings.Repeat("é", 200)
	values := []string{"", ".", "..", "../up", "/", "_SUCCESS", "\x00", "%2E", "a b", long, long + "x", strings.Repeat("x", maxFolderName)}
	p, err := Create(t.Context(), local.FileSystem{}, dir, splitBy(1), 0)
	must(t, err)
	p.router.backlog.budget = 1
	must(t, p.WriteBatch(lineBatch(values...)))
	files, err := p.Commit()
	must(t, err)
	top, err := filepath.Glob(filepath.Join(dir, "*"))
	must(t, err)
	parts, err := filepath.Glob(filepath.Join(dir, "[^._]*", "part-00000"))
	must(t, err)
	if len(files) != len(values) || len(top) != len(values) || len(parts) != len(values) {
		t.Errorf("got %v, and the folder holds %q", files, top)
	}
}

func TestFolderNames(t *testing.T) {
	for value, want := range map[string]string{
		"2026-01-31": "2026-01-31", "São Paulo": "São Paulo", "a.b_c": "a.b_c", "_x": "%5Fx", ".x": "%2Ex",
		"a/b\\c": "a%2Fb%5Cc", "50%": "50%25", "\x1b\r\xff\u202e": "%1B%0D%FF%E2%80%AE", "": "%empty",
	} {
		if got := string(appendFolder(nil, []byte(value))); got != want {
			t.Errorf("%q: got %q; want %q", value, got, want)
		}
	}
}

// FuzzFolder checks that a name is safe, and that it gives its value back unless it has a form of its own.
func FuzzFolder(f *testing.F) {
	for _, seed := range []string{"../x", "%empty", "_\xff", strings.Repeat("/", 86)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		name := string(appendFolder(nil, []byte(value)))
		if name == "" || len(name) > maxFolderName || name[0] == '.' || name[0] == '_' || strings.Contains(name, "/") || strings.ContainsFunc(name, unicode.IsControl) {
			t.Fatalf("%q gives %q", value, name)
		}
		start, _, shortened := strings.Cut(name, "%~")
		if back, err := url.PathUnescape(start); value != "" && (err != nil || back != value && (!shortened || !strings.HasPrefix(value, back))) {
			t.Fatalf("%q gives %q, which stands for %q, %v", value, name, back, err)
		}
	})
}
