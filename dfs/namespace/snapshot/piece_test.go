package snapshot

import (
	"bytes"
	"io"
	"slices"
	"testing"
	"time"

	"gomr/dfs/namespace/table"
)

func version(sequence, stamp uint64) table.Version {
	return table.Version{Sequence: sequence, Stamp: stamp}
}

func TestAChainNeverJoinsTwoHistories(t *testing.T) {
	want := []piece{{to: version(1, 10)}, stepTo(version(2, 20), version(1, 10)), stepTo(version(3, 30), version(2, 20))}
	others := []piece{stepTo(version(4, 41), version(3, 31)), stepTo(version(5, 51), version(4, 41)), {to: version(0, 1)}}
	got := newestChain(slices.Concat(others, want), func(piece) bool { return true })
	if !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func FuzzName(f *testing.F) {
	f.Add(piece{to: version(1, 2)}.String())
	f.Add(stepTo(version(2, 3), version(1, 2)).String())
	f.Fuzz(func(t *testing.T, name string) {
		if p, ok := parseName(name); ok && (p.String() != name || p.step && p.from().Sequence >= p.to.Sequence) {
			t.Errorf("%q gave %+v", name, p)
		}
	})
}

// FuzzPiece overwrites a part of a piece and cuts it short. It must then read as it was, or not at all.
func FuzzPiece(f *testing.F) {
	p, at, body := piece{to: version(1, 2)}, time.Unix(5, 6), []byte("some changes")
	var whole bytes.Buffer
	if err := p.write(&whole, at, func(w io.Writer) error {
		_, err := w.Write(body)
		return err
	}); err != nil {
		f.Fatal(err)
	}
	for i := range uint(whole.Len()) {
		f.Add([]byte{0xff}, i, uint(0))
		f.Add([]byte{}, uint(0), i)
	}
	f.Fuzz(func(t *testing.T, patch []byte, offset, cut uint) {
		data := bytes.Clone(whole.Bytes())
		copy(data[offset%uint(len(data)):], patch)
		data = data[:uint(len(data))-cut%uint(len(data))]
		var got []byte
		when, changes, err := p.open(bytes.NewReader(data))
		if err == nil {
			got, err = io.ReadAll(changes)
		}
		if err == nil && (!when.Equal(at) || !bytes.Equal(got, body)) || err != nil && bytes.Equal(data, whole.Bytes()) {
			t.Errorf("%x gave %v, %q, %v", data, when, got, err)
		}
	})
}
