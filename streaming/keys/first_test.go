package keys

import (
	"strings"
	"testing"

	"gomr/streaming/frame"
)

func FuzzFirstFields(f *testing.F) {
	f.Add(strings.Repeat("a\t1\n\nbare\n\x08\x89345678\t\n0123456789abcdef\t\n0123456789abcdef\n"+strings.Repeat("x", 40)+"\tv\n", 3), byte('\t'))
	f.Add("short", byte(0))
	f.Fuzz(func(t *testing.T, text string, separator byte) {
		lines := strings.Split(text, "\n")
		b := lineBatch(lines...)
		for _, locate := range []func(_, _ []frame.Pair, _ []byte, _ byte) int{firstFields, firstFieldsByWords} {
			got := frame.Batch{Data: b.Data, Pairs: make([]frame.Pair, len(lines))}
			done := locate(got.Pairs, b.Pairs, b.Data, separator)
			if done < len(lines) && int(b.Pairs[done].ValueEnd)+window <= len(b.Data) {
				t.Fatalf("it stops at line %d of %d", done, len(lines))
			}
			for i, line := range lines[:done] {
				if want, _, _ := strings.Cut(line, string([]byte{separator})); string(got.Key(i)) != want || len(got.Value(i)) > 0 {
					t.Fatalf("%q has the key %q", line, got.Key(i))
				}
			}
		}
	})
}
