package frame

import (
	"slices"
	"strings"
	"testing"
)

func FuzzMarkBlocks(f *testing.F) {
	f.Add([]byte(strings.Repeat("key\tvalue\n\n\x89\x8a\x0b\t", 30)), byte('\t'))
	f.Add([]byte(strings.Repeat("\xff\x00\n", 100)), byte(0xff))
	f.Fuzz(func(t *testing.T, data []byte, separator byte) {
		want := make([]marks, len(data)/blockSize)
		for i, c := range data[:len(want)*blockSize] {
			if c == '\n' {
				want[i/blockSize].ends |= 1 << (i % blockSize)
			}
			if c == separator {
				want[i/blockSize].cuts |= 1 << (i % blockSize)
			}
		}
		for _, mark := range []func([]marks, []byte, byte){markBlocks, markByWords} {
			got := make([]marks, len(want))
			if mark(got, data, separator); !slices.Equal(got, want) {
				t.Fatalf("got %x, want %x", got, want)
			}
		}
	})
}
