package chunk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func randomBytes(rng *rand.Rand, n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(rng.Uint32())
	}
	return data
}

func put(store *Store, data []byte, step int) ID {
	w := must(store.Create())
	defer w.Discard()
	for ; len(data) > 0; data = data[min(step, len(data)):] {
		must(w.Write(data[:min(step, len(data))]))
	}
	return must(w.Commit())
}

// get reads a range, or with a negative length all, in reads of step bytes.
func get(store *Store, id ID, offset, length int64, step int) ([]byte, error) {
	c, err := store.Open(id)
	if err != nil {
		return nil, err
	}
	defer func() { _ = c.Close() }()
	if length < 0 {
		length = c.Size()
	}
	r, err := c.Range(offset, length)
	if err != nil {
		return nil, err
	}
	var got bytes.Buffer
	_, err = io.CopyBuffer(struct{ io.Writer }{&got}, r, make([]byte, step))
	return got.Bytes(), err
}

func namesOnly(err error, id ID) bool {
	unread, ok := errors.AsType[*UnreadError](err)
	return ok && len(unread.Copies) == 1 && unread.Copies[0] == Copy{Chunk: id}
}

func TestAnyRangeReadsBack(t *testing.T) {
	store, rng := must(OpenStore(t.TempDir(), 0)), rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{0, 1, blockSize - 1, blockSize, blockSize + 1, 5*blockSize + 77} {
		data := randomBytes(rng, size)
		id := put(store, data, 1+rng.IntN(3*blockSize))
		for range 200 {
			offset := rng.IntN(size + 1)
			if rng.IntN(3) == 0 {
				offset -= offset % blockSize
			}
			length, step := rng.IntN(size-offset+1), 1+rng.IntN(3*blockSize)
			got, err := get(store, id, int64(offset), int64(length), step)
			if err != nil || !bytes.Equal(got, data[offset:offset+length]) {
				t.Fatalf("%d bytes at %d of %d, %d at a time: wrong bytes, error %v", length, offset, size, step, err)
			}
		}
	}
}

func TestDamageIsNeverReturned(t *testing.T) {
	dir := t.TempDir()
	store := must(OpenStore(dir, 0))
	data := randomBytes(rand.New(rand.NewPCG(2, 2)), 2*blockSize+100)
	id := put(store, data, len(data))
	path := filepath.Join(dir, string(id))
	stored := must(os.ReadFile(path))

	places := []int{0, blockSize - 1, blockSize}
	for at := len(data) - 1; at < len(stored); at++ {
		places = append(places, at)
	}
	for _, at := range places {
		flipped := bytes.Clone(stored)
		flipped[at] ^= 0x10
		for kind, damaged := range map[string][]byte{"flipped": flipped, "cut": stored[:at]} {
			if err := os.WriteFile(path, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			if got, err := get(store, id, 0, -1, 1000); !errors.Is(err, ErrCorrupt) || !namesOnly(err, id) || !bytes.HasPrefix(data, got) {
				t.Errorf("%s at %d: error %v after %d bytes", kind, at, err, len(got))
			}
		}
	}
}

func TestDiscardAndRemoveLeaveNothing(t *testing.T) {
	dir := t.TempDir()
	store := must(OpenStore(dir, 0))
	must(store.Create()).Discard()
	id := put(store, []byte("kept"), 4)
	if err := store.Remove(id); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Open(id); !errors.Is(err, fs.ErrNotExist) || !namesOnly(err, id) {
		t.Errorf("opening a removed chunk: %v", err)
	}
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("the store still holds %v", left)
	}
	if err := store.Remove("../" + ID(filepath.Base(dir))); err == nil {
		t.Error("an id named a path outside the store")
	}
}

func TestMountShowsChunksAsFiles(t *testing.T) {
	store := must(OpenStore(t.TempDir(), 0))
	data := randomBytes(rand.New(rand.NewPCG(3, 3)), 2*blockSize+5)
	id := put(store, data, len(data))
	f := must(Mount(nil, store).Open(t.Context(), id.Path()))
	defer func() { _ = f.Close() }()
	if err := errors.Join(store.Verify(id), iotest.TestReader(io.NewSectionReader(f, 0, must(f.Stat()).Size), data)); err != nil {
		t.Error(err)
	}
	if n, err := f.ReadAt(make([]byte, 10), int64(len(data))-4); n != 4 || !errors.Is(err, io.EOF) {
		t.Errorf("a read across the end gave %d, %v", n, err)
	}
}

func FuzzOpen(f *testing.F) {
	dir := f.TempDir()
	store := must(OpenStore(dir, 0))
	id := put(store, []byte("some data"), 4)
	path := filepath.Join(dir, string(id))
	f.Add(must(os.ReadFile(path)))
	f.Fuzz(func(t *testing.T, stored []byte) {
		if err := os.WriteFile(path, stored, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := get(store, id, 0, -1, 100); err != nil && !errors.Is(err, ErrCorrupt) || !bytes.HasPrefix(stored, got) {
			t.Fatalf("read %q, %v", got, err)
		}
	})
}
