package frame

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gomr/conf"
	"gomr/streaming/frame/packed"
	"gomr/streaming/frame/packed/packedtest"
)

func sized(content string) string { return string(appendSized(nil, []byte(content))) }
func typedString(s string) string { return "\x07" + sized(s) }

func nested(depth int) string { return strings.Repeat("\x09", depth) + strings.Repeat("\xff", depth) }

// drawTyped draws one well-formed typedbytes value.
func drawTyped(t *rapid.T, depth int) string {
	codes := []byte{codeBytes, codeByte, codeBool, codeInt, codeLong, codeFloat, codeDouble, codeString, 50, 200}
	if depth > 0 {
		codes = append([]byte{codeVector, codeList, codeMap}, codes...)
	}
	code := rapid.SampledFrom(codes).Draw(t, "code")
	head := string([]byte{code})
	if scalar, ok := scalarType(code); ok {
		return head + drawValue(t, scalar)
	}
	if code < codeVector || code > codeMap {
		return head + sized(drawValue(t, conf.Bytes))
	}
	count, items := rapid.IntRange(0, 3).Draw(t, "count"), ""
	for range count {
		items += drawTyped(t, depth-1)
		if code == codeMap {
			items += drawTyped(t, depth-1)
		}
	}
	if code == codeList {
		return head + items + "\xff"
	}
	return head + string([]byte{0, 0, 0, byte(count)}) + items
}

func drawValue(t *rapid.T, of conf.Type) string {
	if of == conf.Typed {
		return drawTyped(t, 3)
	}
	if of == conf.Packed {
		return string(packedtest.Encode(t, packedtest.Value(t, 3)))
	}
	least, fixed := FixedSize(of)
	most := least
	if !fixed {
		most = 200
	}
	return string(rapid.SliceOfN(rapid.Byte(), least, most).Draw(t, "bytes"))
}

var anyType = rapid.Map(rapid.IntRange(0, int(conf.Double)), func(n int) conf.Type { return conf.Type(n) })

func TestBinaryProtocolsRoundTrip(t *testing.T) {
	for name, p := range map[string]struct {
		types   *rapid.Generator[conf.Type]
		encoder Encoder
		decode  func(stream string, piece int) *Decoder
	}{
		"typedbytes": {rapid.Just(conf.Typed), NewEncoder(typed), decoderOf(typed, roomy)},
		"rawbytes":   {rapid.Just(conf.Bytes), NewEncoder(raw), decoderOf(raw, roomy)},
		"msgpack":    {rapid.Just(conf.Packed), NewEncoder(msgpackFraming), decoderOf(msgpackFraming, roomy)},
		"pairs":      {rapid.OneOf(anyType, rapid.Just(conf.Packed)), NewPairEncoder(), decodePairs},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			var want []record
			for range rapid.IntRange(0, 5).Draw(t, "records") {
				key, value := p.types.Draw(t, "key"), p.types.Draw(t, "value")
				want = append(want, record{key, value, drawValue(t, key), drawValue(t, value)})
			}
			got, err := drain(t, p.decode(encodeAll(t, p.encoder, want), rapid.IntRange(1, 500).Draw(t, "piece")))
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Fatalf("error %v\n%s", err, diff)
			}
		}))
	}
}

func decoderOf(f conf.Framing, limit int) func(string, int) *Decoder {
	return func(stream string, piece int) *Decoder { return NewDecoder(inPieces(stream, piece), f, limit) }
}

func decodePairs(stream string, piece int) *Decoder { return NewPairDecoder(inPieces(stream, piece)) }

func TestLargeBinaryRecords(t *testing.T) {
	big := strings.Repeat("x", 3*bufferSize)
	list := "\x09" + strings.Repeat("\x01x", 3*bufferSize) + "\xff"
	array := "\xdd" + sized(big)
	for _, c := range []struct {
		f    conf.Framing
		want record
	}{
		{raw, record{conf.Bytes, conf.Bytes, big, big}},
		{typed, record{conf.Typed, conf.Typed, list, typedString(big)}},
		{typed, record{conf.Typed, conf.Typed, nested(maxDepth), list}},
		{msgpackFraming, record{conf.Packed, conf.Packed, array, "\xdb" + sized(big)}},
		{msgpackFraming, record{conf.Packed, conf.Packed, nestedArrays(packed.MaxDepth), array}},
		{msgpackFraming, record{conf.Packed, conf.Packed, "\xa1k", "\xa2vv"}},
	} {
		size, stream := len(c.want.Key)+len(c.want.Value), encodeAll(t, NewEncoder(c.f), []record{c.want})
		got, err := drain(t, decoderOf(c.f, size)(stream+stream, 16))
		if err != nil || len(got) != 2 || got[0] != c.want || got[1] != c.want {
			t.Errorf("at the limit, got %d records and %v", len(got), err)
		}
		_, err = drain(t, decoderOf(c.f, size-1)(stream, 4096))
		if _, ok := errors.AsType[*RecordLimitError](err); !ok {
			t.Errorf("past the limit, got %v", err)
		}
	}
}

func TestBadStreams(t *testing.T) {
	typedPair, rawPair := typedString("k")+"\x02\x01", sized("k")+sized("")
	for _, c := range []struct {
		f            conf.Framing
		stream, want string
	}{
		{typed, typedPair + "hello\n", `typedbytes at byte 8, which reads "hello\n": it declares the length 1701604463: either it is stray output`},
		{typed, typedPair + "1 done\n", `at byte 8, which reads "1 done\n": no value has the type code 49`},
		{typed, typedPair + "\xff", "no value has the type code 255"},
		{typed, typedPair + "\x08\x00\x00\x00\x01\xff", "at byte 13"},
		{typed, typedPair + "\x02\x01", "ends after 2 bytes of a record that needs at least 3"},
		{typed, typedPair + "\x02\x01\x07\x00\x00\x01\x00ab", "ends after 9 bytes of a record that needs at least 263"},
		{typed, typedPair + "\x07\xff\xff\xff\xff", "negative length -1"},
		{typed, typedPair + "\x0a\x7f\xff\xff\xff", "gomr.record.limit"},
		{typed, typedPair + nested(maxDepth+1), "deeper than the limit of 256"},
		{raw, rawPair + "oops\n", `rawbytes at byte 9, which reads "oops\n"`},
		{raw, rawPair + "\x00\x00", "ends after 2 bytes"},
		{raw, rawPair + sized("k"), "ends after 5 bytes of a record that needs at least 9"},
		{raw, rawPair + sized("k") + "\xff\xff\xff\xfe", "negative length -2"},
	} {
		got, err := drain(t, NewDecoder(strings.NewReader(c.stream), c.f, roomy))
		if _, ok := errors.AsType[*BadStreamError](err); !ok || len(got) != 1 || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gives %d records and %v, want 1 and %s", c.stream, len(got), err, c.want)
		}
	}
}

// fuzzBinary checks that how the reads fall changes nothing, and that the
// records are the stream's own, all of it unless there is an error.
func fuzzBinary(f *testing.F, decode func(string, int) *Decoder, check func(t *testing.T, stream string, records []record, whole bool)) {
	f.Fuzz(func(t *testing.T, stream string, piece uint8) {
		want, wantErr := drain(t, decode(stream, bufferSize))
		got, err := drain(t, decode(stream, 1+int(piece)))
		bad, _ := errors.AsType[*BadStreamError](err)
		wantBad, _ := errors.AsType[*BadStreamError](wantErr)
		if !cmp.Equal(want, got) || (err == nil) != (wantErr == nil) || err != nil && bad.Offset != wantBad.Offset {
			t.Fatalf("in pieces %v and %v; at once %v and %v", got, err, want, wantErr)
		}
		check(t, stream, got, err == nil)
	})
}

func checkReencoded(t *testing.T, f conf.Framing, stream string, records []record, whole bool) {
	t.Helper()
	if again := encodeAll(t, NewEncoder(f), records); !strings.HasPrefix(stream, again) || whole != (again == stream) {
		t.Fatalf("the records make %q", again)
	}
}

func FuzzTypedBytes(f *testing.F) {
	f.Add(typedString("k")+"\x0a\x00\x00\x00\x02\x01b\x09\x02\x01\xff\x01a\x08\x00\x00\x00\x00", uint8(2))
	fuzzBinary(f, decoderOf(typed, 1000), func(t *testing.T, stream string, records []record, whole bool) {
		checkReencoded(t, typed, stream, records, whole)
		encodeAll(t, NewTextFileEncoder("\t"), records)
	})
}

func FuzzRawBytes(f *testing.F) {
	f.Add(sized("key")+sized("")+sized("k"), uint8(2))
	fuzzBinary(f, decoderOf(raw, 1000), func(t *testing.T, stream string, records []record, whole bool) {
		checkReencoded(t, raw, stream, records, whole)
	})
}

func FuzzPairs(f *testing.F) {
	f.Add("\x00\x01\x02kvv\x03\x01\x00k", uint8(2))
	fuzzBinary(f, decodePairs, func(t *testing.T, _ string, records []record, _ bool) {
		again, err := drain(t, decodePairs(encodeAll(t, NewPairEncoder(), records), bufferSize))
		if err != nil || !cmp.Equal(again, records) {
			t.Fatalf("%v comes back as %v and %v", records, again, err)
		}
	})
}
