package frame

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gomr/conf"
)

// encodeAll frames each record twice in one batch, checks the promises of
// Frames, and returns the frames once each.
func encodeAll(t rapid.TB, e Encoder, records []record) string {
	t.Helper()
	var stream strings.Builder
	var b Batch
	for _, r := range records {
		b.Reset(r.KeyType, r.ValueType)
		b.Append([]byte(r.Key), []byte(r.Value))
		b.Append([]byte(r.Key), []byte(r.Value))
		frames, err := e.Encode(&b)
		if err != nil {
			t.Fatal(err)
		}
		first := string(frames.Data[:frames.Ends[0]])
		if len(frames.Ends) != 2 || int(frames.Ends[1]) != len(frames.Data) || string(frames.Data) != first+first {
			t.Fatalf("%q is cut at %v", frames.Data, frames.Ends)
		}
		if frames.KeyFirst && !strings.HasPrefix(first, r.Key) {
			t.Fatalf("%q does not start with the key %q", first, r.Key)
		}
		stream.WriteString(first)
	}
	return stream.String()
}

func TestEncoders(t *testing.T) {
	const long7 = "\x00\x00\x00\x00\x00\x00\x00\x07"
	var (
		line     = record{conf.Long, conf.Text, long7, "a\xff"}
		binary   = record{conf.Bytes, conf.Typed, "ab", typedString("\xff")}
		keyOnly  = record{conf.Text, conf.Null, "k", ""}
		noKey    = record{conf.Null, conf.VInt, "", "\x00\x00\x01\x00"}
		nothing  = record{conf.Null, conf.Null, "", ""}
		nullCode = "\x32" + sized(sized("org.apache.hadoop.io.NullWritable"))
	)
	for _, c := range []struct {
		name    string
		encoder Encoder
		want    string
	}{
		{"lines", NewEncoder(conf.Framing{Separator: "::"}), "7::a\xff\nab::" + binary.Value + "\nk::(null)\n(null)::256\n(null)::(null)\n"},
		{"keys", NewEncoder(conf.Framing{Protocol: conf.KeyLines, Separator: "\t"}), "7\nab\nk\n(null)\n(null)\n"},
		{"values", NewEncoder(conf.Framing{Protocol: conf.ValueLines, Separator: "\t"}), "a\xff\n" + binary.Value + "\n(null)\n256\n(null)\n"},
		{"file", NewTextFileEncoder("\t"), "7\ta\xff\n61 62\t\xff\nk\n256\n"},
		{"rawbytes", NewEncoder(raw), sized(long7) + sized("\x02a\xff") + sized("ab") + sized(binary.Value) +
			sized("\x01k") + sized("") + sized("") + sized("\x8e\x01\x00") + sized("") + sized("")},
		{"typedbytes", NewEncoder(typed), "\x04" + long7 + typedString("a\xff") + "\x00" + sized("ab") + binary.Value +
			typedString("k") + nullCode + nullCode + "\x03" + noKey.Value + nullCode + nullCode},
	} {
		if got := encodeAll(t, c.encoder, []record{line, binary, keyOnly, noKey, nothing}); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestEncoderNeverWritesToABatchThatItAliased(t *testing.T) {
	b := Batch{Data: []byte("k\tv\n"), Pairs: []Pair{{0, 1, 2, 3}}, LineSeparator: "\t"}
	if got, err := NewEncoder(conf.Framing{Separator: ","}).Encode(&b); err != nil || string(got.Data) != "k,v\n" {
		t.Errorf("with another separator, got %v and %v", got, err)
	}
	e := NewEncoder(tabLines)
	if _, err := e.Encode(&b); err != nil {
		t.Fatal(err)
	}
	if encodeAll(t, e, []record{text("x", "")}); string(b.Data) != "k\tv\n" {
		t.Errorf("the batch became %q", b.Data)
	}
}
