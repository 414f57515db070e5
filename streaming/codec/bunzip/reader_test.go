package bunzip

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	dsnet "github.com/dsnet/compress/bzip2"
)

func compress(t testing.TB, level int, data []byte) []byte {
	t.Helper()
	var stored bytes.Buffer
	w, err := dsnet.NewWriter(&stored, &dsnet.WriterConfig{Level: level})
	if err != nil {
		t.Fatal(err)
	}
	_, err = w.Write(data)
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return stored.Bytes()
}

func expand(r *Reader, stored []byte) ([]byte, error) {
	r.Reset(bytes.NewReader(stored))
	return io.ReadAll(r)
}

// shapes each append a little of one kind of data.
var shapes = map[string]func(data []byte, random *rand.Rand) []byte{
	"noise":    func(data []byte, random *rand.Rand) []byte { return append(data, byte(random.Uint32())) },
	"skewed":   func(data []byte, random *rand.Rand) []byte { return append(data, byte(4*random.ExpFloat64())) },
	"periodic": func(data []byte, _ *rand.Rand) []byte { return append(data, "ab"...) },
	"zeros":    func(data []byte, _ *rand.Rand) []byte { return append(data, 0) },
	"runs": func(data []byte, random *rand.Rand) []byte {
		lengths := []int{1, 2, 3, 4, 5, 8, 255, 256, 259, 260}
		return append(data, bytes.Repeat([]byte{byte(random.IntN(6))}, lengths[random.IntN(len(lengths))])...)
	},
	"text": func(data []byte, random *rand.Rand) []byte {
		return fmt.Appendf(data, "key%d\tGET /page/%x\n", random.IntN(5000), int(300*random.ExpFloat64()))
	},
}

func sample(shape string, size int) []byte {
	random := rand.New(rand.NewPCG(1, uint64(size)))
	var data []byte
	for len(data) < size {
		data = shapes[shape](data, random)
	}
	return data[:size]
}

// randomisedFixture is one block that Hadoop 3.4.2 wrote, with BZip2Codec and
// cat as the only program. It is long enough to start the gaps over, and both
// runs and their counts have flipped bits.
func randomisedFixture(t testing.TB) (stored, text []byte) {
	t.Helper()
	stored, err := os.ReadFile("testdata/randomised.bz2")
	if err != nil {
		t.Fatal(err)
	}
	return stored, bytes.Repeat([]byte("zzzzzzz\tagain\n"), 25_000)
}

func TestAgreesWithOtherCoders(t *testing.T) {
	var r Reader
	for shape := range shapes {
		for _, size := range []int{0, 1, 3, 4, 5, 49, 50, 51, 259, 5000, 210_000} {
			data := sample(shape, size)
			stored := compress(t, 1, data)
			if got, err := io.ReadAll(bzip2.NewReader(bytes.NewReader(stored))); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("%s: the standard library reads %d bytes as %d, %v", shape, size, len(got), err)
			}
			if got, err := expand(&r, stored); err != nil || !bytes.Equal(got, data) || r.Offset() != int64(len(stored)) {
				t.Errorf("%s: %d bytes came back as %d, %v, at %d of %d", shape, size, len(got), err, r.Offset(), len(stored))
			}
		}
	}
}

func TestRandomisedBlock(t *testing.T) {
	stored, text := randomisedFixture(t)
	var r Reader
	if got, err := expand(&r, stored); err != nil || !bytes.Equal(got, text) {
		t.Errorf("%d bytes came back as %d, %v", len(text), len(got), err)
	}
	if !r.block.randomised || r.text.flips <= len(flipGaps) {
		t.Errorf("the fixture has only %d flips", r.text.flips)
	}
}

func TestStreamsOfEveryKindInReadsOfAnySize(t *testing.T) {
	randomised, repetitive := randomisedFixture(t)
	runs, text := sample("runs", 9000), sample("text", 120_000)
	stored := slices.Concat(compress(t, 1, runs), randomised, compress(t, 5, nil), compress(t, 2, text), randomised)
	want := slices.Concat(runs, repetitive, text, repetitive)
	var r Reader
	for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		r.Reset(wrap(bytes.NewReader(stored)))
		if got, err := io.ReadAll(wrap(&r)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d, %v", len(want), len(got), err)
		}
	}
}

func TestCutsAndSourceErrors(t *testing.T) {
	one := compress(t, 1, sample("text", 600))
	stored := slices.Concat(one, one)
	failure := errors.New("the disk failed")
	var r Reader
	for size := range len(stored) + 1 {
		want := io.ErrUnexpectedEOF
		if size == len(one) || size == len(stored) {
			want = nil
		}
		if _, err := expand(&r, stored[:size]); !errors.Is(err, want) || r.Offset() != int64(size) {
			t.Errorf("a cut at %d: got %v at %d", size, err, r.Offset())
		}
		r.Reset(io.MultiReader(bytes.NewReader(stored[:size]), iotest.ErrReader(failure)))
		if _, err := io.ReadAll(&r); !errors.Is(err, failure) {
			t.Errorf("a failure at %d: got %v", size, err)
		}
	}
}

func TestJunk(t *testing.T) {
	whole := compress(t, 1, []byte("text"))
	var r Reader
	for _, junk := range []string{"\n", "\x00\x00\x00\x00", "BZ0", "BZh0", "BZh:", "plain text, and plenty of it"} {
		if _, err := expand(&r, []byte(junk)); !errors.Is(err, ErrHeader) || r.Offset() != 0 {
			t.Errorf("%q alone: got %v at %d", junk, err, r.Offset())
		}
		if _, err := expand(&r, slices.Concat(whole, []byte(junk))); !errors.Is(err, ErrTrailing) || r.Offset() != int64(len(whole)) {
			t.Errorf("%q after a stream: got %v at %d", junk, err, r.Offset())
		}
	}
}

func TestBothChecksumsAreChecked(t *testing.T) {
	whole := compress(t, 1, sample("text", 600))
	var r Reader
	// With the origin changed, the stream's checksum still matches the block's stored one.
	for name, at := range map[string]int{"block's checksum": 10, "origin": 16, "stream's checksum": len(whole) - 2} {
		stored := bytes.Clone(whole)
		stored[at] ^= 1
		if _, err := expand(&r, stored); !errors.Is(err, ErrChecksum) {
			t.Errorf("a wrong %s: got %v", name, err)
		}
	}
}

func TestNoFlippedBitChangesTheText(t *testing.T) {
	text := sample("text", 700)
	stored := compress(t, 1, text)
	var r Reader
	for bit := range 8 * len(stored) {
		stored[bit/8] ^= 1 << (bit % 8)
		if got, err := expand(&r, stored); err == nil && !bytes.Equal(got, text) {
			t.Errorf("bit %d changes the text", bit)
		}
		stored[bit/8] ^= 1 << (bit % 8)
	}
}

func TestBlockSizeIsBounded(t *testing.T) {
	var r Reader
	for _, shape := range []string{"noise", "periodic"} {
		for size, want := range map[int]error{levelSize: nil, levelSize + 1: errBlockSize} {
			stored := compress(t, 2, sample(shape, size))
			stored[len(streamMagic)] = '1'
			if _, err := expand(&r, stored); !errors.Is(err, want) {
				t.Errorf("%d bytes of %s: got %v; want %v", size, shape, err, want)
			}
		}
	}
}

// Damage can leave any column at all, with rings of any number and length.
func TestUnsortAgreesWithASingleWalk(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var u unsorter
	for shape := range shapes {
		for _, size := range []int{1, startGap, startGap + 1, pageSize, lanes*startGap + 1, 40_000} {
			for _, origin := range []int{0, random.IntN(size), size - 1} {
				b := block{column: make([]byte, size, size+unsortSlack), origin: origin}
				copy(b.column, sample(shape, size))
				for _, value := range b.column {
					b.counts[value]++
				}
				var got, want []byte
				for next := u.unsort(&b); len(got) < size; next = u.pieces[next].next {
					got = append(got, b.column[u.pieces[next].start:u.pieces[next].end]...)
				}
				for row := uint32(origin); len(want) < size; row = u.links[row] >> 8 {
					want = append(want, byte(u.links[row]))
				}
				if !bytes.Equal(got[:size], want) {
					t.Errorf("%d bytes of %s differ from row %d", size, shape, origin)
				}
			}
		}
	}
}

func TestReuseAllocatesNothing(t *testing.T) {
	stored, _ := randomisedFixture(t)
	var r Reader
	var source bytes.Reader
	buffer := make([]byte, 4096)
	if allocations := testing.AllocsPerRun(3, func() {
		source.Reset(stored)
		r.Reset(&source)
		for err := error(nil); err == nil; {
			_, err = r.Read(buffer)
		}
	}); allocations != 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

func TestCodeWords(t *testing.T) {
	// Symbol n is n ones and a zero, which covers every length. Twenty ones are no word.
	var lengths []uint8
	for n := range uint8(maxCodeLength) {
		lengths = append(lengths, n+1)
	}
	var c code
	decodeOne := func(word uint64, last uint16) (length int, err error) {
		in := bitReader{word: word, count: 63, err: io.EOF}
		n, err := c.decode(&in, new([groupSize]uint16), last)
		if n != 0 {
			t.Errorf("%#x is not the symbol %d", word, last)
		}
		return 63 - in.count, err
	}
	c.build(lengths)
	for symbol, want := range lengths {
		if got, err := decodeOne(^uint64(0)<<(64-symbol), uint16(symbol)); got != int(want) || err != nil {
			t.Errorf("symbol %d took %d bits, %v", symbol, got, err)
		}
	}
	if _, err := decodeOne(^uint64(0), 0); err == nil {
		t.Error("bits outside the code were decoded")
	}
	c.build([]uint8{1, 1, 1})
	if _, err := decodeOne(0, 0); err == nil {
		t.Error("a code with three words of one bit was used")
	}
}

// hasOddCode reports whether the latest block has a code with too few or too
// many words. The standard library gives those other words than bzip2 does.
func hasOddCode(r *Reader) bool {
	return slices.ContainsFunc(r.block.selectors, func(selector uint8) bool {
		return r.block.codes[selector].end[maxCodeLength] != 1<<maxCodeLength
	})
}

func FuzzAgainstStandardLibrary(f *testing.F) {
	for shape := range shapes {
		f.Add(compress(f, 1, sample(shape, 300)))
	}
	f.Add(slices.Concat(compress(f, 1, nil), compress(f, 2, []byte("two"))))
	randomised, _ := randomisedFixture(f)
	f.Add(randomised)

	var r Reader
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := expand(&r, compress(t, 1, data)); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("%d bytes came back as %d, %v", len(data), len(got), err)
		}

		const enough = 1 << 20
		r.Reset(bytes.NewReader(data))
		got, err := io.ReadAll(io.LimitReader(&r, enough))
		want, wantErr := io.ReadAll(io.LimitReader(bzip2.NewReader(bytes.NewReader(data)), enough))
		switch {
		case r.Offset() < 0 || r.Offset() > int64(len(data)):
			t.Errorf("the offset is %d of %d", r.Offset(), len(data))
		case len(got) == enough || len(want) == enough: // no checksum vouches for these
		case err == nil && wantErr == nil:
			if !bytes.Equal(got, want) {
				t.Errorf("got %d bytes that differ from the standard library's %d", len(got), len(want))
			}
		case err != nil && wantErr != nil, hasOddCode(&r):
		case err != nil || !strings.Contains(wantErr.Error(), "randomized"):
			t.Errorf("got %v; the standard library got %v", err, wantErr)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	var own Reader
	for _, shape := range []string{"text", "noise"} {
		data := sample(shape, 9*levelSize)
		stored := compress(b, 9, data)
		for name, open := range map[string]func(io.Reader) io.Reader{
			"bunzip":   func(source io.Reader) io.Reader { own.Reset(source); return &own },
			"standard": bzip2.NewReader,
		} {
			b.Run(shape+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				for b.Loop() {
					if _, err := io.Copy(io.Discard, open(bytes.NewReader(stored))); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
