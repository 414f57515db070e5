package export

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"gomr/dfs/local"
)

func TestAnyReadsGiveTheFilesBytes(t *testing.T) {
	s := serve(t, local.FileSystem{})
	for _, size := range []int{0, blockSize - 1, blockSize, 3<<20 + 5} {
		path, content := s.input("input", size)
		f := s.open(s.client(), path)
		var readers sync.WaitGroup
		for seed := range uint64(3) {
			readers.Go(func() {
				rng, offset := rand.New(rand.NewPCG(seed, 1)), 0
				for range 60 {
					if rng.IntN(8) == 0 {
						offset = rng.IntN(size + 10)
					}
					got := make([]byte, 1+rng.IntN(1<<rng.IntN(19)))
					want := content[min(offset, size):min(offset+len(got), size)]
					n, err := f.ReadAt(got, int64(offset))
					if !bytes.Equal(got[:n], want) || n == len(got) && err != nil || n < len(got) && !errors.Is(err, io.EOF) {
						t.Errorf("%d bytes at %d of %d: got %d, %v", len(got), offset, size, n, err)
					}
					offset += n
				}
			})
		}
		readers.Wait()
	}
}

func TestReadingCostsFewCallsAndLittleWaste(t *testing.T) {
	s := serve(t, local.FileSystem{})
	small, _ := s.input("small", 100_000)
	large, _ := s.input("large", 24<<20)
	for _, test := range []struct {
		path                   string
		offset, length         int64
		mostCalls, mostFetched int64
	}{
		{small, 0, 100_000, 1, 101_000},
		{large, 5 << 20, 100, 2, 64 << 10},
		{large, 1 << 20, 16 << 20, 40, 18<<20 + 1<<16},
	} {
		calls, received := s.files.opens.Load(), s.link.Received()
		f := s.open(s.client(), test.path)
		must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.NewSectionReader(f, test.offset, test.length), make([]byte, 64<<10)))
		if calls, received = s.files.opens.Load()-calls, s.link.Received()-received; calls > test.mostCalls || received > test.mostFetched {
			t.Errorf("%d bytes took %d calls and %d bytes", test.length, calls, received)
		}
	}
}

func TestAChangeShows(t *testing.T) {
	s := serve(t, local.FileSystem{})
	for _, size := range []int{10, 2 * blockSize} {
		path, _ := s.input("input", size)
		f, later := s.open(s.client(), path), time.Now().Add(time.Hour)
		must(f.ReadAt(make([]byte, 10), 0))
		check(t, os.Truncate(path, 5), os.Chtimes(path, later, later))
		if info := must(f.Stat()); info.Size != 5 || !info.ModTime.Equal(must(os.Stat(path)).ModTime()) {
			t.Errorf("Stat = %+v", info)
		}
	}

	path, _ := s.input("input", 2*blockSize)
	f := s.open(s.client(), path)
	other, _ := s.input("other", 3*blockSize)
	check(t, os.Rename(other, path))
	if n, err := f.ReadAt(make([]byte, 10), 0); n > 0 || err == nil || !strings.Contains(err.Error(), "another file has taken its place") {
		t.Errorf("a file that was replaced gave %d bytes, %v", n, err)
	}
}

func TestOnlyTheVerySameFileIsOpenedHere(t *testing.T) {
	s := serve(t, local.FileSystem{})
	path, content := s.input("input", 100)
	if f := s.open(s.shared(), path); identify(f) == nil || !must(s.client().Sees(t.Context(), path)) {
		t.Error("the same file is read through the link")
	}
	if identify(s.open(s.client(), path)) != nil {
		t.Error("a plain client opened the file itself")
	}

	s = serve(t, local.FileSystem{})
	s.files.real = t.TempDir()
	path, _ = s.input("input", 100)
	modified := must(os.Stat(path)).ModTime()
	content[0]++
	check(t, os.WriteFile(s.files.place(path), content, 0o600), os.Chtimes(s.files.place(path), modified, modified))
	got := must(io.ReadAll(io.NewSectionReader(s.open(s.shared(), path), 0, 100)))
	if !bytes.Equal(got, content) || must(s.shared().Sees(t.Context(), path)) {
		t.Error("a file of the same name, size and time was taken for the server's")
	}
	if left := filesUnder(s.home); len(left) != 1 {
		t.Errorf("the input's folder holds %v", left)
	}
}

func TestCloseDoesNotWaitForAStalledReader(t *testing.T) {
	s := serve(t, local.FileSystem{})
	path, _ := s.input("input", 8<<20)
	_, body, err := s.client().download(t.Context(), reading{Target: target{"job", path}, Length: 8 << 20})
	check(t, err)
	defer func() { _ = body.Close() }()
	s.Close()
	if n, err := io.Copy(io.Discard, body); err == nil {
		t.Errorf("all %d bytes came", n)
	}
}
