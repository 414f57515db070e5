package frame

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gomr/conf"
)

const roomy = 16 << 20

var (
	tabLines       = conf.Framing{Separator: "\t", KeyFields: 1}
	typed          = conf.Framing{Protocol: conf.TypedBytes}
	exact          = conf.Framing{Protocol: conf.ValueLines}
	msgpackFraming = conf.Framing{Protocol: conf.Msgpack, Separator: "\t"}
	raw            = conf.Framing{Protocol: conf.RawBytes}
)

type record struct {
	KeyType, ValueType conf.Type
	Key, Value         string
}

func text(key, value string) record { return record{conf.Text, conf.Text, key, value} }

// inPieces returns a reader that gives at most size bytes to each read.
func inPieces(stream string, size int) io.Reader {
	r := strings.NewReader(stream)
	return readerFunc(func(p []byte) (int, error) { return r.Read(p[:min(size, len(p))]) })
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// drain returns a decoder's records, and its error unless that is the end. It
// holds each batch to the promises of Source and Batch.
func drain(t rapid.TB, d *Decoder) (records []record, err error) {
	t.Helper()
	defer d.Close()
	for {
		b, err := d.Next()
		if err == io.EOF { //nolint:errorlint // The end must be EOF itself.
			return records, nil
		}
		if err != nil {
			return records, err
		}
		if len(b.Pairs) == 0 || len(b.Pairs) > batchRecords {
			t.Fatalf("a batch has %d records", len(b.Pairs))
		}
		var lines []byte
		for i := range b.Pairs {
			records = append(records, record{b.KeyType, b.ValueType, string(b.Key(i)), string(b.Value(i))})
			lines = fmt.Appendf(lines, "%s%s%s\n", b.Key(i), b.LineSeparator, b.Value(i))
		}
		if b.LineSeparator != "" && !bytes.Equal(lines, b.Data) {
			t.Fatalf("a batch promises %q but holds %q", lines, b.Data)
		}
		if b.Framed && b.ValueType == conf.Text && !bytes.Equal(lines, b.Data) {
			t.Fatalf("a batch promises the frames %q but holds %q", lines, b.Data)
		}
	}
}

func referenceLines(stream string, f conf.Framing, limit int) (records []record, err error) {
	for line := range strings.Lines(stream) {
		if body, ended := strings.CutSuffix(line, "\n"); f.Protocol == conf.ValueLines {
			line = body
		} else if ended {
			line = strings.TrimSuffix(body, "\r")
		}
		if len(line) > limit {
			return records, &RecordLimitError{limit}
		}
		if f.Protocol == conf.ValueLines {
			records = append(records, record{conf.Null, conf.Text, "", line})
		} else if f.Protocol == conf.KeyLines {
			records = append(records, record{conf.Text, conf.Null, line, ""})
		} else if parts := strings.SplitN(line, f.Separator, f.KeyFields+1); len(parts) > f.KeyFields {
			records = append(records, text(strings.Join(parts[:f.KeyFields], f.Separator), parts[f.KeyFields]))
		} else {
			records = append(records, text(line, ""))
		}
	}
	return records, nil
}

func checkLines(t rapid.TB, stream string, f conf.Framing, limit, piece int) {
	t.Helper()
	want, wantErr := referenceLines(stream, f, limit)
	got, err := drain(t, NewDecoder(inPieces(stream, piece), f, limit))
	if len(got) != len(want) || !cmp.Equal(err, wantErr) {
		t.Fatalf("got %d records and %v, want %d and %v", len(got), err, len(want), wantErr)
	}
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("record %d is %#v, want %#v", i, got[i], want[i])
		}
	}
}

func TestLines(t *testing.T) {
	got, err := drain(t, NewDecoder(strings.NewReader("a\tb\tc\n\nbare\r\nx\ry\t\xff\r\r\n\tv\nlast\t1\r"), tabLines, roomy))
	want := []record{text("a", "b\tc"), text("", ""), text("bare", ""), text("x\ry", "\xff\r"), text("", "v"), text("last", "1\r")}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("error %v\n%s", err, diff)
	}
}

func TestLinesMatchReference(t *testing.T) {
	parts := rapid.SampledFrom([]string{
		"\n", "\n", "\t", "\r", "\r\n", "k\tv\n", "a", "ab", ":", "\x00", "\x89\x8a", "\x0b\x08", strings.Repeat("x", 70),
	})
	rapid.Check(t, func(t *rapid.T) {
		f := conf.Framing{
			Protocol:  rapid.SampledFrom([]conf.Protocol{conf.Lines, conf.Lines, conf.Lines, conf.KeyLines, conf.ValueLines, conf.ValueLines}).Draw(t, "protocol"),
			Separator: rapid.SampledFrom([]string{"\t", "\t", "\r", "\n", "\x00", "::", "ab"}).Draw(t, "separator"),
			KeyFields: rapid.SampledFrom([]int{1, 1, 2, 3}).Draw(t, "fields"),
		}
		stream := strings.Repeat(strings.Join(rapid.SliceOf(parts).Draw(t, "parts"), ""), rapid.IntRange(1, 3000).Draw(t, "times"))
		limit := rapid.SampledFrom([]int{3, 70, roomy, roomy}).Draw(t, "limit")
		for _, piece := range []int{7, 300, bufferSize} {
			checkLines(t, stream, f, limit, piece)
		}
	})
}

func FuzzLines(f *testing.F) {
	f.Add(strings.Repeat("a\tb\nc\r\n\n", 40), "\t", uint8(0), uint8(99), uint8(150))
	f.Add("a::b::c\r", "::", uint8(1), uint8(7), uint8(0))
	f.Fuzz(func(t *testing.T, stream, separator string, fields, limit, piece uint8) {
		checkLines(t, stream, exact, int(limit), 1+int(piece))
		if separator != "" {
			checkLines(t, stream, conf.Framing{Separator: separator, KeyFields: 1 + int(fields)}, int(limit), 1+int(piece))
		}
	})
}

func TestRegularLinesAreEncodedWithoutACopy(t *testing.T) {
	d := NewDecoder(strings.NewReader(strings.Repeat("word\t1\n", 3*batchRecords)), tabLines, roomy)
	defer d.Close()
	for range 3 {
		b, err := d.Next()
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range []Encoder{NewEncoder(tabLines), NewTextFileEncoder("\t")} {
			frames, err := e.Encode(b)
			if err != nil {
				t.Fatal(err)
			}
			if &frames.Data[0] != &b.Data[0] || !frames.KeyFirst || frames.Ends[1] != 14 || len(frames.Ends) != len(b.Pairs) {
				t.Fatalf("%T made a copy or wrong frames", e)
			}
		}
	}
}

func TestFramedBatchesAreEncodedWithoutACopy(t *testing.T) {
	for f, frames := range map[conf.Framing]string{
		exact:          "word\t1\r\n\nbare\n",
		msgpackFraming: "\x92\xa1k\x01\xdc\x00\x02\x91\x01\x80",
	} {
		stream := strings.Repeat(frames, 2*batchRecords)
		d, e := NewDecoder(strings.NewReader(stream), f, roomy), NewEncoder(f)
		var again []byte
		for b, err := d.Next(); err == nil; b, err = d.Next() {
			got, err := e.Encode(b)
			if err != nil || &got.Data[0] != &b.Data[0] || got.KeyFirst != (f == exact) {
				t.Fatalf("%T made a copy, or failed with %v", e, err)
			}
			for i := range b.Pairs {
				if !bytes.HasSuffix(bytes.TrimSuffix(got.Frame(i), []byte("\n")), b.Value(i)) {
					t.Fatalf("the frame of %q is %q", b.Value(i), got.Frame(i))
				}
				again = append(again, got.Frame(i)...)
			}
		}
		if d.Close(); string(again) != stream {
			t.Errorf("%T changed the stream", e)
		}
	}
}

func TestUnendedValueLineIsFramedWithAnLF(t *testing.T) {
	d := NewDecoder(strings.NewReader("last\r"), exact, roomy)
	defer d.Close()
	b, err := d.Next()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := NewEncoder(exact).Encode(b); err != nil || string(got.Frame(0)) != "last\r\n" || !got.KeyFirst {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestDecoderDoesNotWaitForMore(t *testing.T) {
	reads := 0
	d := NewDecoder(readerFunc(func(p []byte) (int, error) { reads++; return copy(p, "a\t1\nb"), nil }), tabLines, roomy)
	defer d.Close()
	if b, err := d.Next(); err != nil || len(b.Pairs) != 1 || reads != 1 {
		t.Errorf("got %v and %v after %d reads", b, err, reads)
	}
}

func TestReadErrorPassesThroughAndDropsTheCutLine(t *testing.T) {
	broken := fmt.Errorf("broken: %w", io.EOF)
	r := iotest.DataErrReader(io.MultiReader(strings.NewReader("a\t1\nb\t"), iotest.ErrReader(broken)))
	got, err := drain(t, NewDecoder(r, tabLines, roomy))
	if err != broken || !cmp.Equal(got, []record{text("a", "1")}) { //nolint:errorlint // It must be unchanged.
		t.Errorf("got %v and %v", got, err)
	}
}

func TestLongLines(t *testing.T) {
	const limit = 3 << 20
	longest := "k\t" + strings.Repeat("v", limit-2)
	checkLines(t, "a\n"+longest+"\r\nb\n"+longest, tabLines, limit, 4096)
	checkLines(t, "a\n"+longest+"v\n", tabLines, limit, bufferSize)
}

func TestEndlessLineIsRefusedAtTheLimit(t *testing.T) {
	const limit = 20 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	read := 0
	_, err := drain(t, NewDecoder(readerFunc(func(p []byte) (int, error) { clear(p); read += len(p); return len(p), nil }), tabLines, limit))
	runtime.ReadMemStats(&after)
	if _, ok := errors.AsType[*RecordLimitError](err); !ok || !strings.Contains(err.Error(), "20 MiB; raise it with -D gomr.record.limit=SIZE, or in a job file `record_limit: SIZE`") {
		t.Errorf("got %v", err)
	}
	if garbage := after.TotalAlloc - before.TotalAlloc; read > limit+bufferSize || garbage > 1<<20 {
		t.Errorf("read %d bytes and allocated %d", read, garbage)
	}
}
