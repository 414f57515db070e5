package keys

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gomr/conf"
)

// referenceSpan returns the bounds of what a spec selects.
func referenceSpan(key, separator string, spec conf.KeyField) (start, end int, present bool) {
	fields := strings.Split(key, separator)
	offset := func(field int) (n int) {
		for _, f := range fields[:field-1] {
			n += len(f) + len(separator)
		}
		return n
	}
	if spec.Field > len(fields) || offset(spec.Field)+spec.Char > len(key) {
		return 0, 0, false
	}
	start, end = offset(spec.Field)+spec.Char-1, len(key)
	if spec.EndField > 0 && spec.EndField <= len(fields) {
		end = min(end, offset(spec.EndField)+cmp.Or(spec.EndChar, len(fields[spec.EndField-1])))
	}
	return start, max(start, end), true
}

var numberPattern = regexp.MustCompile(`^(-?)([0-9]*)(?:\.([0-9]*))?`)

// referenceNumber returns a field's value, and what orders it among those of value 0.
func referenceNumber(key string, start, end int) (value *big.Rat, lead int8) {
	m := numberPattern.FindStringSubmatch(key[start:end])
	value, _ = new(big.Rat).SetString(m[1] + "0" + m[2] + "." + m[3] + "0")
	if value.Sign() != 0 || strings.IndexByte("-.0123456789", key[start]) >= 0 {
		return value, '0'
	}
	return value, int8(key[start])
}

// referenceCompare compares two keys by the specs alone.
func referenceCompare(s conf.Shuffle, a, b string) int {
	for _, spec := range s.SortBy {
		startA, endA, hasA := referenceSpan(a, s.FieldSeparator, spec)
		startB, endB, hasB := referenceSpan(b, s.FieldSeparator, spec)
		var c int
		switch {
		case !hasA && !hasB:
		case !hasA:
			c = -1
		case !hasB:
			c = 1
		case spec.Numeric:
			x, leadA := referenceNumber(a, startA, endA)
			y, leadB := referenceNumber(b, startB, endB)
			c = cmp.Or(x.Cmp(y), cmp.Compare(leadA, leadB))
		default:
			c = strings.Compare(a[startA:endA], b[startB:endB])
		}
		if spec.Reverse {
			c = -c
		}
		if c != 0 {
			return c
		}
	}
	return 0
}

func checkRanks(t rapid.TB, s conf.Shuffle, a, b string) {
	t.Helper()
	o := NewOrder(s)
	x, y := o.Append([]byte("x"), []byte(a)), o.Append([]byte("x"), []byte(b))
	if got, want := bytes.Compare(x, y), referenceCompare(s, a, b); got != want {
		t.Fatalf("%q against %q gives %d, want %d", a, b, got, want)
	}
	if len(x) != len(y) && (bytes.HasPrefix(x, y) || bytes.HasPrefix(y, x)) {
		t.Fatalf("of the ranks %x and %x one is a prefix", x, y)
	}
}

var (
	anySpecs = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) conf.KeyField {
		small := func(least int) int { return rapid.IntRange(least, 3).Draw(t, "position") }
		return conf.KeyField{
			Field: small(1), Char: small(1), EndField: small(0), EndChar: small(0),
			Numeric: rapid.Bool().Draw(t, "n"), Reverse: rapid.Bool().Draw(t, "r"),
		}
	}), 1, 3)
	anySeparator = rapid.SampledFrom([]string{"\t", ".", "::", "\x01"})
	anyKey       = keyOf("\t", "\t", ":", "::", ".", "-", "0", "1", "9", "a", "é", "\x00", "\x01", "\x02", "\x03", "\xff", "longword")
)

func keyOf(parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 8), func(p []string) string { return strings.Join(p, "") })
}

func checkAllPairs(t *rapid.T, s conf.Shuffle, key *rapid.Generator[string]) {
	keys := rapid.SliceOfN(key, 8, 8).Draw(t, "keys")
	for i, a := range keys {
		for _, b := range keys[:i] {
			checkRanks(t, s, a, b)
			checkRanks(t, s, a, a+b)
			checkRanks(t, s, a+b, a+keys[0])
		}
	}
}

func TestOrderMatchesReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkAllPairs(t, conf.Shuffle{SortBy: anySpecs.Draw(t, "specs"), FieldSeparator: anySeparator.Draw(t, "separator")}, anyKey)
	})
}

var byNumber = conf.Shuffle{SortBy: []conf.KeyField{{Field: 1, Char: 1, Numeric: true}}, FieldSeparator: "\t"}

func TestNumbersMatchReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		checkAllPairs(t, byNumber, keyOf("0", "1", ".", "-", "9", "00", "5", strings.Repeat("7", 62), strings.Repeat("0", 61)))
	})
}

func FuzzOrder(f *testing.F) {
	f.Add("a\t-01.50", "a\t-1.5x", uint8(1), uint8(0), uint8(2), uint8(0), true, false)
	f.Fuzz(func(t *testing.T, a, b string, field, char, endField, endChar uint8, numeric, reverse bool) {
		spec := conf.KeyField{
			Field: 1 + int(field), Char: 1 + int(char), EndField: int(endField), EndChar: int(endChar), Numeric: numeric, Reverse: reverse,
		}
		checkRanks(t, conf.Shuffle{SortBy: []conf.KeyField{spec}, FieldSeparator: "\t"}, a, b)
	})
}

func wantAscending(t *testing.T, s conf.Shuffle, keys ...string) {
	t.Helper()
	o := NewOrder(s)
	var last []byte
	for i, key := range keys {
		ranked := append(o.Append(nil, []byte(key)), key...)
		if o.Plain() != (len(ranked) == len(key)) {
			t.Errorf("Plain is %v, but %q is ranked as %q", o.Plain(), key, ranked)
		}
		if i > 0 && bytes.Compare(last, ranked) >= 0 {
			t.Errorf("%q does not sort before %q", keys[i-1], key)
		}
		last = ranked
	}
}

func TestNumericOrder(t *testing.T) {
	huge := strings.Repeat("9", 300)
	wantAscending(t, byNumber, "", "-1"+huge, "-"+huge, "-100", "-3.5", "-3.25", "-3", "-0.5", "é", " 7", "$3", "+5", "-0", "0",
		"Zebra", "apple", ".25", "0.5", "1", "1.05", "2e9", "3", "007", "7", "7.0", "12kg", "100", huge, "1"+huge)
}

func TestRanksAreShort(t *testing.T) {
	if rank := secondarySort().Append(nil, []byte("user\t1700000000\trest")); len(rank) != len("user")+1+1+5 {
		t.Errorf("the rank is %x", rank)
	}
}

func long(n int64) string     { return string(binary.BigEndian.AppendUint64(nil, uint64(n))) }
func double(f float64) string { return long(int64(math.Float64bits(f))) }
func float(f float64) string  { return long(int64(math.Float32bits(float32(f))))[4:] }

func TestKeysSortByType(t *testing.T) {
	wantAscending(t, conf.Shuffle{}, "", "a", "a\x00", "z", "é")
	wantAscending(t, conf.Shuffle{KeyType: conf.Typed}, "\x03\x00\x00\x00\x01", "\x03\xff\xff\xff\xff")
	wantAscending(t, conf.Shuffle{KeyType: conf.Byte}, "\x80", "\xff", "\x00", "\x7f")
	wantAscending(t, conf.Shuffle{KeyType: conf.VInt}, long(-300)[4:], long(-1)[4:], long(0)[4:], long(300)[4:])
	wantAscending(t, conf.Shuffle{KeyType: conf.Long}, long(math.MinInt64), long(-1), long(0), long(9), long(10), long(math.MaxInt64))
	for keyType, encode := range map[conf.Type]func(float64) string{conf.Float: float, conf.Double: double} {
		wantAscending(t, conf.Shuffle{KeyType: keyType}, encode(math.Inf(-1)), encode(-2), encode(-1), encode(math.Copysign(0, -1)),
			encode(0), encode(0.5), encode(math.Inf(1)), encode(math.Copysign(math.NaN(), -1)))
	}
	for _, numeric := range []bool{false, true} {
		reversed := []conf.KeyField{{Field: 1, Char: 1, Numeric: numeric, Reverse: true}}
		wantAscending(t, conf.Shuffle{KeyType: conf.Long, SortBy: reversed, FieldSeparator: "\t"}, long(300), long(10), long(9), long(0))
	}
}

// secondarySort is -k1,1 -k2,2n.
func secondarySort() *Order {
	return NewOrder(conf.Shuffle{FieldSeparator: "\t", SortBy: []conf.KeyField{
		{Field: 1, Char: 1, EndField: 1}, {Field: 2, Char: 1, EndField: 2, Numeric: true},
	}})
}

func BenchmarkSecondarySortRank(b *testing.B) {
	o, key := secondarySort(), fmt.Appendf(nil, "user0012345\t1700000000\t%037d", 0)
	var rank []byte
	for b.Loop() {
		rank = o.Append(rank[:0], key)
	}
}
