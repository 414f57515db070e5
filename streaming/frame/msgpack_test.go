package frame

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"gomr/conf"
	"gomr/streaming/frame/packed"
)

func nestedArrays(depth int) string { return strings.Repeat("\x91", depth-1) + "\x90" }

func pack(t rapid.TB, value any) string {
	t.Helper()
	encoded, err := msgpack.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestBadMsgpack(t *testing.T) {
	const pair = "\x92\xa1k\x01"
	for _, c := range []struct {
		stream  string
		records int
		want    string
	}{
		{"hello\n" + pair, 0, `at byte 0, which reads "hello\n": it is text, not a [key, value] array; if a program printed it, have that print to stderr`},
		{pair + "étape 2" + pair, 1, `at byte 4, which reads "étape 2": it is text`},
		{pair + pair + "π", 2, `at byte 8, which reads "π": it is text`},
		{pair + "\n", 1, `which reads "\n": it is text`},
		{pair + "\xe9t\xe9\n", 1, "print to stderr"},
		{pair + "\x93\x01\x02\x03", 1, "it is an array of 3, not a [key, value] array"},
		{pair + "\x81\x01\x02", 1, "it is a map, not"},
		{pair + "\xa1k\x01", 1, "it is a bare string, not"},
		{pair + "\x92\x01\xc1", 1, "at byte 6, which reads \"\\xc1\": no value starts"},
		{pair + "\x92\x01", 1, "ends after 2 bytes of a record that needs at least 3"},
		{pair + "\x92\x01\xda\x01\x00ab", 1, "ends after 7 bytes of a record that needs at least 261"},
		{pair + "\x92\x01\xc6\xff\xff\xff\xff", 1, "declares the length 4294967295"},
		{pair + "\x92\xdf\x04\x00\x00\x00", 1, "larger than the limit of 16 MiB"},
		{pair + "\x92\x01" + nestedArrays(packed.MaxDepth+1), 1, "deeper than the limit of 256"},
	} {
		for _, piece := range []int{1, bufferSize} {
			got, err := drain(t, NewDecoder(inPieces(c.stream, piece), msgpackFraming, roomy))
			if _, ok := errors.AsType[*BadStreamError](err); !ok || len(got) != c.records || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%q in pieces of %d gives %d records and %v, want %d and %s", c.stream, piece, len(got), err, c.records, c.want)
			}
		}
	}
}

func TestMsgpackLengthIsRefusedBeforeItsBytesCome(t *testing.T) {
	reads := 0
	r := readerFunc(func(p []byte) (int, error) { reads++; return copy(p, "\x92\x01\xdd\x04\x00\x00\x00"), nil })
	_, err := drain(t, NewDecoder(r, msgpackFraming, roomy))
	if _, ok := errors.AsType[*RecordLimitError](err); !ok || reads != 1 {
		t.Errorf("got %v after %d reads", err, reads)
	}
}

func FuzzMsgpack(f *testing.F) {
	f.Add("\x92\xa1k\xd9\x01v\xdc\x00\x02\x92\x01\xc0\x81\x90\xd4\x01xhello", uint8(2))
	const limit = 1000
	fuzzBinary(f, decoderOf(msgpackFraming, limit), func(t *testing.T, stream string, records []record, whole bool) {
		rest := []byte(stream)
		for _, r := range records {
			size, err := SkipMsgpack(rest, limit)
			if err != nil {
				t.Fatal(err)
			}
			source := bytes.NewReader(rest)
			d := msgpack.NewDecoder(source)
			n, err := d.DecodeArrayLen()
			key, keyErr := d.DecodeRaw()
			value, valueErr := d.DecodeRaw()
			if errors.Join(err, keyErr, valueErr) != nil || n != 2 || string(key) != r.Key || string(value) != r.Value || size != len(rest)-source.Len() {
				t.Fatalf("%q of %d bytes is not the start of %q", r, size, rest)
			}
			rest = rest[size:]
		}
		if size, _ := SkipMsgpack(rest, limit); size != 0 || whole != (len(rest) == 0) {
			t.Fatalf("%q is left", rest)
		}
		if lines := encodeAll(t, NewEncoder(exact), records); strings.Count(lines, "\n") != len(records) {
			t.Fatalf("%d records make the lines %q", len(records), lines)
		}
	})
}

func TestSkipMsgpackWaitsForAWholeRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		frame := "\x92" + drawValue(t, conf.Packed) + drawValue(t, conf.Packed)
		if size, err := SkipMsgpack([]byte(frame+"more"), roomy); size != len(frame) || err != nil {
			t.Fatalf("%q gives %d and %v", frame, size, err)
		}
		cut := frame[:rapid.IntRange(0, len(frame)-1).Draw(t, "cut")]
		if size, err := SkipMsgpack([]byte(cut), roomy); size != 0 || err != nil {
			t.Fatalf("%q gives %d and %v", cut, size, err)
		}
	})
}

func TestMsgpackEncoder(t *testing.T) {
	keyless := func(line string) record { return record{conf.Null, conf.Text, "", line} }
	for _, c := range []struct {
		separator  string
		r          record
		key, value any
	}{
		{"\t", record{conf.Long, conf.Text, "\x00\x00\x00\x00\x00\x00\x01\x00", "a\tb"}, 256, "a\tb"},
		{"\t", text("é", "\xe9"), "é", []byte{0xe9}},
		{"::", keyless("a::b::c\r"), "a", "b::c\r"},
		{"\t", keyless("bare"), "bare", ""},
		{"", keyless("   3 \ta b"), "3", "a b"},
		{"", keyless(" x"), "x", ""},
		{"\t", record{conf.Bytes, conf.Null, "ab", ""}, []byte("ab"), nil},
		{"\t", record{conf.Bool, conf.VInt, "\x02", "\xff\xff\xff\x00"}, true, -256},
		{"\t", record{conf.Float, conf.Double, "\x3f\x80\x00\x00", "\x40\x00\x00\x00\x00\x00\x00\x00"}, float32(1), 2.0},
	} {
		got := encodeAll(t, NewEncoder(conf.Framing{Protocol: conf.Msgpack, Separator: c.separator}), []record{c.r})
		if want := pack(t, []any{c.key, c.value}); got != want {
			t.Errorf("%q gives %q, want %q", c.r, got, want)
		}
	}
}

func TestPackedPairsAsLines(t *testing.T) {
	records := []record{
		{conf.Packed, conf.Packed, pack(t, `a "b"`), pack(t, []any{1, "x"})},
		{conf.Packed, conf.Packed, pack(t, "a\nb"), pack(t, "c\r")},
	}
	const want = `a "b"|[1,"x"]` + "\n" + `"a\nb"|"c\r"` + "\n"
	for separator, encoders := range map[string][]Encoder{
		"\t": {NewEncoder(exact), NewEncoder(tabLines), NewTextFileEncoder("\t")},
		"::": {NewEncoder(conf.Framing{Protocol: conf.ValueLines, Separator: "::"})},
	} {
		for _, e := range encoders {
			if got := encodeAll(t, e, records); got != strings.ReplaceAll(want, "|", separator) {
				t.Errorf("%T gives %q", e, got)
			}
		}
	}
}

func TestJSON(t *testing.T) {
	for value, want := range map[string]string{
		pack(t, []any{nil, true, -1, uint64(math.MaxUint64)}):   "[null,true,-1,18446744073709551615]",
		pack(t, []any{1.0, float32(0.1), 1e-7, 1e21, 0x1p60}):   "[1,0.1,1e-07,1e+21,1152921504606846976]",
		pack(t, []any{math.NaN(), math.Inf(-1)}):                `["NaN","-Infinity"]`,
		pack(t, "é\t\x1b\"\\"):                                  `"é\t\u001b\"\\"`,
		pack(t, map[int][]byte{1: {0xff}}):                      `{"1":"/w=="}`,
		pack(t, time.Date(2026, 1, 31, 0, 0, 0, 5e8, time.UTC)): `"2026-01-31T00:00:00.5Z"`,
		"\xd4\x05\xff":              `{"ext":5,"data":"/w=="}`,
		"\x81\x81\x91\xa1a\x01\x02": `{"{[\"a\"]:1}":2}`,
	} {
		if got, err := AppendJSON([]byte("x"), []byte(value)); err != nil || string(got) != "x"+want {
			t.Errorf("%q gives %s and %v, want %s", value, got, err, want)
		}
	}
}

func TestJSONIsValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if got, err := AppendJSON(nil, []byte(drawValue(t, conf.Packed))); err != nil || !json.Valid(got) {
			t.Fatalf("got %s and %v", got, err)
		}
		want := []any{rapid.String().Draw(t, "text"), rapid.Float64().Draw(t, "number")}
		var got []any
		text, err := AppendJSON(nil, []byte(pack(t, want)))
		if err != nil || json.Unmarshal(text, &got) != nil || !cmp.Equal(got, want) {
			t.Fatalf("%v gives %s and %v", want, text, err)
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(strings.Repeat("\x81", 200) + "\xa1\"" + strings.Repeat("\x01", 200)))
	f.Add([]byte(nestedArrays(packed.MaxDepth + 1)))
	f.Fuzz(func(t *testing.T, value []byte) {
		got, err := AppendJSON(nil, value)
		if err == nil && (len(got) > 20*len(value) || utf8.Valid(got) && !json.Valid(got)) {
			t.Fatalf("%q gives %s", value, got)
		}
	})
}
