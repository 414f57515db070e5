package kept

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func stamped(stamp string) entry {
	return entry{Task: &finishedTask{Stamp: stamp, Result: []byte{0x80}}}
}

// sampleLedger returns a ledger of entries with stamps, and where each ends.
func sampleLedger(t testing.TB, stamps ...string) (data []byte, ends []int) {
	data = []byte(magic)
	for _, stamp := range stamps {
		var err error
		data, err = appendFrame(data, stamped(stamp))
		must(t, err)
		ends = append(ends, len(data))
	}
	return data, ends
}

// reopen adds the entry "new" to a ledger that holds data, and returns the stamps that it then has.
func reopen(t testing.TB, path string, data []byte) (stamps []string) {
	must(t, os.WriteFile(path, data, 0o600))
	l, err := openLedger(path, func(entry) {})
	must(t, err)
	must(t, l.add(stamped("new")), l.close())
	l, err = openLedger(path, func(e entry) { stamps = append(stamps, e.Task.Stamp) })
	must(t, err)
	must(t, l.close())
	return stamps
}

func TestALedgerSurvivesACrashAtAnyByte(t *testing.T) {
	path, stamps := filepath.Join(t.TempDir(), "ledger"), []string{"a", "b"}
	data, ends := sampleLedger(t, stamps...)
	for at := range data {
		whole, _ := slices.BinarySearch(ends, at+1)
		want := append(slices.Clone(stamps[:whole]), "new")
		flipped := bytes.Clone(data)
		flipped[at] ^= 1
		for damage, data := range map[string][]byte{"cut": data[:at], "flipped": flipped, "filled": slices.Concat(data[:at], bytes.Repeat([]byte{0xff}, 64))} {
			if got := reopen(t, path, data); !slices.Equal(got, want) {
				t.Fatalf("%s at byte %d: got %q, want %q", damage, at, got, want)
			}
		}
	}
	if got := reopen(t, path, append(data, make([]byte, 4096)...)); !slices.Equal(got, []string{"a", "b", "new"}) {
		t.Errorf("with zeros at the end: got %q", got)
	}
}

// FuzzLedger writes any bytes over any part of a ledger.
func FuzzLedger(f *testing.F) {
	stamps := []string{"a", "b", "c"}
	original, ends := sampleLedger(f, stamps...)
	f.Add(uint16(0), []byte("gomrkept\x02"))
	f.Add(uint16(ends[0]), []byte("\xff\xff\xff\xff\x00\x00\x00\x00"))
	f.Add(uint16(ends[2]), make([]byte, 16))
	f.Fuzz(func(t *testing.T, offset uint16, junk []byte) {
		at := min(int(offset), len(original))
		data := slices.Concat(original[:at], junk, original[min(at+len(junk), len(original)):])
		var got []string
		intact := readFrames(data, func(e entry) { got = append(got, e.Task.Stamp) })
		whole := 0
		for whole < len(ends) && bytes.HasPrefix(data, original[:ends[whole]]) {
			whole++
		}
		if len(got) < whole || !slices.Equal(got[:whole], stamps[:whole]) {
			t.Errorf("got %q, though %d entries are whole", got, whole)
		}
		if again, _ := sampleLedger(t, got...); intact > 0 && !bytes.Equal(again, data[:intact]) {
			t.Errorf("%q came from bytes that are not theirs", got)
		}
	})
}
