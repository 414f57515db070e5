package packed

import (
	"bytes"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"gomr/streaming/frame/packed/packedtest"
)

// checkCut holds Cut to the reference codec, and reports whether data starts with a value.
func checkCut(t rapid.TB, data []byte) bool {
	value, rest, err := Cut(data)
	if err != nil {
		return false
	}
	r := bytes.NewReader(data)
	if err := msgpack.NewDecoder(r).Skip(); err != nil || r.Len() != len(rest) || len(value)+len(rest) != len(data) {
		t.Fatalf("%x leaves %d bytes, want %d and %v", data, len(rest), r.Len(), err)
	}
	return true
}

func TestCutMatchesReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := packedtest.Encode(t, packedtest.Value(t, 3))
		if !checkCut(t, append(value, "more"...)) || checkCut(t, value[:rapid.IntRange(0, len(value)-1).Draw(t, "cut")]) {
			t.Fatalf("%x is refused, or its start is accepted", value)
		}
	})
}

func FuzzCut(f *testing.F) {
	f.Add([]byte("\x82\xa1a\x92\xd0\xff\xc7\x01\x05x\xc4\x00\xdd\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) { checkCut(t, data[:min(len(data), 1000)]) })
}

func TestShortSizeAgreesWithHeads(t *testing.T) {
	for code := range 256 {
		data := append([]byte{byte(code), 7}, make([]byte, 8)...)
		h, want := ReadHead(data), 0
		if h.Kind != Invalid && h.Kind != Array && h.Kind != Map && (h.Content() == 0 || h.Size == 1 || h.Size == 2 && h.Kind != Ext) {
			want = h.Size + int(h.Content())
		}
		if got := ShortSize(data[0], data[1]); got != want {
			t.Errorf("%#x has the size %d, want %d", code, got, want)
		}
	}
}

func TestNumbersAreReadInEveryWidth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, f := rapid.Int64().Draw(t, "n"), float64(rapid.Float32().Draw(t, "f"))
		if h := ReadHead(packedtest.Encode(t, n)); int64(h.N) != n || h.Kind != Int && (h.Kind != Uint || n < 0) {
			t.Fatalf("%d is read as %v", n, h)
		}
		if h := ReadHead(packedtest.Encode(t, f)); h.Float() != f {
			t.Fatalf("%v is read as %v", f, h)
		}
	})
}

func TestWritersMatchReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64().Draw(t, "n")
		size := rapid.SampledFrom([]int{0, 1, 31, 32, 255, 256, 65535, 65536}).Draw(t, "size")
		text, binary := bytes.Repeat([]byte("a"), size), bytes.Repeat([]byte{0xff}, max(size, 1))
		got := AppendBool(AppendBool(AppendNil(AppendText(AppendText(AppendInt([]byte{0x96}, n), text), binary)), false), true)
		want, err := msgpack.Marshal([]any{int(n), string(text), binary, nil, false, true})
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %.40x, want %.40x and %v", got, want, err)
		}
	})
}

func TestTimeMatchesReference(t *testing.T) {
	for _, want := range []time.Time{time.Unix(5, 0), time.Unix(1<<33, 999_999_999), time.Unix(-7, 1)} {
		value, err := msgpack.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		_, content, _, _ := Next(value)
		if seconds, nanoseconds, ok := Time(content); !ok || !time.Unix(seconds, int64(nanoseconds)).Equal(want) {
			t.Error(want, "is read as", seconds, nanoseconds, ok)
		}
	}
}
