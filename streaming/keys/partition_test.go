package keys

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"gomr/conf"
)

func referenceHash(h int32, text string) int32 {
	for _, c := range []byte(text) {
		h = 31*h + int32(int8(c))
	}
	return h
}

func TestPartitionMatchesReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := conf.Shuffle{PartitionBy: anySpecs.Draw(t, "specs"), FieldSeparator: anySeparator.Draw(t, "separator")}
		reducers := rapid.IntRange(1, 5000).Draw(t, "reducers")
		whole := NewPartitioner(s, reducers)
		s.Partitioner = conf.HashFields
		byFields := NewPartitioner(s, reducers)
		for _, key := range rapid.SliceOf(anyKey).Draw(t, "keys") {
			if got, want := whole.Of([]byte(key)), int(referenceHash(1, key)&math.MaxInt32)%reducers; got != want {
				t.Fatalf("all of %q gives %d, want %d", key, got, want)
			}
			var h int32
			for _, spec := range s.PartitionBy {
				start, end, _ := referenceSpan(key, s.FieldSeparator, spec)
				h = referenceHash(h, key[start:end])
			}
			if got, want := byFields.Of([]byte(key)), int(h&math.MaxInt32)%reducers; got != want {
				t.Fatalf("the fields of %q give %d, want %d", key, got, want)
			}
		}
	})
}

func TestHashCodes(t *testing.T) {
	for _, c := range []struct {
		by      conf.Partitioner
		keyType conf.Type
		key     string
		want    int
	}{
		{conf.HashKey, conf.Text, "", 1},
		{conf.HashKey, conf.Bytes, "\xff", 30},
		{conf.HashKey, conf.Typed, "\x02\x01", 1024},
		{conf.HashKey, conf.Null, "", 0},
		{conf.HashKey, conf.Bool, "\x01", 0},
		{conf.HashKey, conf.Bool, "\x00", 1},
		{conf.HashKey, conf.Byte, "\xfe", 0x7ffffffe},
		{conf.HashKey, conf.Int, long(-5)[4:], 0x7ffffffb},
		{conf.HashKey, conf.Long, long(3<<32 + 9), 9},
		{conf.HashKey, conf.Float, float(1), 0x3f800000},
		{conf.HashKey, conf.Double, double(0.1), 0x1999999a},
		{conf.HashFields, conf.Text, "hello", 99162322},
		{conf.HashFields, conf.Text, "é", 0xe9},
		{conf.HashFields, conf.Text, "\U0001f600", 31*0xd83d + 0xde00},
		{conf.HashFields, conf.Text, "\xe2\x82a", 31*0xfffd + 'a'},
		{conf.HashFields, conf.Long, long(12), 31*'1' + '2'},
	} {
		p := NewPartitioner(conf.Shuffle{KeyType: c.keyType, Partitioner: c.by, FieldSeparator: "\t"}, math.MaxInt32)
		if got := p.Of([]byte(c.key)); got != c.want {
			t.Errorf("the %v %q gives %#x, want %#x", c.keyType, c.key, got, c.want)
		}
	}
}
