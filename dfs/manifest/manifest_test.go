package manifest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gomr/conf"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestBuildListsOnlyWhatIsShipped(t *testing.T) {
	dir := t.TempDir()
	for _, folder := range []string{"kit/empty", "kit/own", "kit/.gomr-1"} {
		check(t, os.MkdirAll(dir+"/"+folder, 0o700))
	}
	for _, name := range []string{"table", "unnamed", "kit/a", "kit/own/x", "kit/.gomr-1/x"} {
		check(t, os.WriteFile(dir+"/"+name, []byte(name), 0o600))
	}
	check(t, os.Symlink("../table", dir+"/kit/link"), os.Symlink("absent", dir+"/kit/dangling"), syscall.Mkfifo(dir+"/kit/pipe", 0o600))
	kit := conf.File{Path: dir + "/kit", Name: "kit"}
	m, err := Build(t.Context(), []conf.File{kit, kit, {Path: dir + "/kit/a", Name: "a"}, {Step: "count", Name: "n"}}, dir+"/kit/own", dir+"/absent")
	check(t, err)
	if got, want := m.Paths(), []string{dir + "/kit/a", dir + "/kit/link"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	entries, err := m.Entries(kit)
	check(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, fmt.Sprint(entry.Name, " ", entry.Mode.IsDir(), " ", entry.Size))
	}
	if want := []string{". true 0", "a false 5", "empty true 0", "link false 5"}; !slices.Equal(got, want) || entries[3].Sum != sha256.Sum256([]byte("table")) {
		t.Errorf("got %q with %v, want %q", got, entries, want)
	}
	if _, err := m.Entries(conf.File{Path: dir + "/unnamed"}); err == nil {
		t.Error("a file that is not shipped has entries")
	}
}

func TestBuildNamesWhatCannotBeShipped(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(dir+"/lib.zip", 0o700))
	files := []conf.File{{Path: dir + "/lib.zip", Name: "a"}, {Path: dir + "/lib.zip", Name: "b", Unpack: true}}
	if _, err := Build(t.Context(), files); err == nil || err.Error() != "cannot unpack "+dir+"/lib.zip: it is not a file" {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Build(ctx, files[:1]); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCopyTakesAllWhateverSizeIsExpected(t *testing.T) {
	for _, size := range []int{0, 1, 16<<10 - 1, 16 << 10, 16<<10 + 1, 100_000} {
		for _, expected := range []int{0, size, 1 << 30} {
			text := strings.Repeat("abcdefg", size)[:size]
			var copied strings.Builder
			sum, n, err := Copy(t.Context(), &copied, strings.NewReader(text), int64(expected))
			if err != nil || n != int64(size) || sum != sha256.Sum256([]byte(text)) || copied.String() != text {
				t.Errorf("%d bytes where %d were expected: got %d, %v", size, expected, n, err)
			}
		}
	}
}
