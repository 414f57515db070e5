package replica

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func TestReadsThatBypassTheCacheGiveTheSameBytes(t *testing.T) {
	data := make([]byte, 3*directSize+77)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := systemDisk{}.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	f.Bypass()
	for _, r := range [][2]int{{0, len(data)}, {1, directSize}, {sector - 1, 2}, {len(data) - 5, 5}, {len(data) - 5, 6}, {len(data), 1}, {3, 9}} {
		got, want := make([]byte, r[1]), data[r[0]:min(r[0]+r[1], len(data))]
		n, err := f.ReadAt(got, int64(r[0]))
		if short := len(want) < r[1]; !bytes.Equal(got[:n], want) || short != errors.Is(err, io.EOF) || !short && err != nil {
			t.Errorf("%d bytes at %d: got %d, %v, or the wrong ones", r[1], r[0], n, err)
		}
	}
}
