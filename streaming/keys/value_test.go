package keys

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"gomr/conf"
	"gomr/streaming/frame"
	"gomr/streaming/frame/packed/packedtest"
)

// packedBatch takes keys and values in turn.
func packedBatch(values ...string) *frame.Batch {
	b := &frame.Batch{KeyType: conf.Packed, ValueType: conf.Packed}
	for pair := range slices.Chunk(values, 2) {
		b.Append([]byte(pair[0]), []byte(pair[1]))
	}
	return b
}

func pack(t rapid.TB, value any) string {
	t.Helper()
	encoded, err := msgpack.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

// classify returns the place of a value's class, and what orders it within that.
func classify(value any) (class int, content any) {
	switch v := value.(type) {
	case bool:
		return map[bool]int{false: 1, true: 2}[v], nil
	case int64:
		return 4, new(big.Rat).SetInt64(v)
	case uint64:
		return 4, new(big.Rat).SetUint64(v)
	case *big.Rat:
		return 4, v
	case float64:
		if math.IsNaN(v) {
			return 6, nil
		} else if math.IsInf(v, 0) {
			return 4 + cmp.Compare(v, 0), nil
		}
		return 4, new(big.Rat).SetFloat64(v)
	case string:
		return 7, v
	case []byte:
		return 8, string(v)
	case []any:
		return 9, v
	case packedtest.Map:
		var entries []any
		for _, entry := range v {
			entries = append(entries, entry[:])
		}
		slices.SortFunc(entries, compareValues)
		return 10, entries
	case packedtest.Ext:
		return 11, string(v)
	default:
		return 0, nil
	}
}

func compareValues(a, b any) int {
	classA, a := classify(a)
	classB, b := classify(b)
	if classA != classB {
		return cmp.Compare(classA, classB)
	}
	switch a := a.(type) {
	case *big.Rat:
		return a.Cmp(b.(*big.Rat))
	case string:
		return strings.Compare(a, b.(string))
	case []any:
		return slices.CompareFunc(a, b.([]any), compareValues)
	default:
		return 0
	}
}

func TestPackedRecordsMatchReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, numeric := drawFields(t)
		if f.WholeKey = rapid.Bool().Draw(t, "whole"); f.WholeKey {
			f.GroupBy = nil
		}
		s := byFields(f)
		var samples []sample
		for range 8 {
			key, value := packedtest.Value(t, 2), packedtest.Value(t, 1)
			if numeric {
				key = []any{key, rapid.OneOf(rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.Just[any](math.Inf(-1))).Draw(t, "number")}
			}
			fields := []any{key}
			if elements, ok := key.([]any); ok {
				fields = slices.Clone(elements)
			}
			encode := func(v any) string { return string(packedtest.Encode(t, v)) }
			b := packedBatch(encode(key), encode(value), encode(key), encode(value))
			checkPartitions(t, f, b)
			source := rapid.IntRange(0, len(f.Quoted)-1).Draw(t, "source")
			for _, selected := range selectKeys(t, NewSelector(s, source, 1000), b) {
				next := newSample(f, selected, source, append(fields, value))
				if f.WholeKey {
					next.group = []any{key}
				}
				samples = append(samples, next)
			}
		}
		checkSamples(t, s, samples)
	})
}

func TestEqualValuesOfDifferentTypes(t *testing.T) {
	s := byFields(conf.Fields{WholeKey: true})
	for _, values := range [][]string{
		{"\x01", pack(t, int64(1)), pack(t, uint8(1)), pack(t, 1.0), pack(t, float32(1))},
		{"\x00", pack(t, math.Copysign(0, -1))},
		{pack(t, 1<<60), pack(t, 0x1p60)},
		{pack(t, time.Unix(5, 0)), "\xd7\xff" + long(5), "\xc7\x0c\xff\x00\x00\x00\x00" + long(5)},
	} {
		for _, value := range values[1:] {
			if keys := selectKeys(t, NewSelector(s, 0, 1), packedBatch(values[0], "\x00", value, "\x00")); !bytes.Equal(keys[0], keys[1]) {
				t.Errorf("%x and %x differ", values[0], value)
			}
		}
	}
}

func TestLinesMeetStringsInAJoin(t *testing.T) {
	s := byFields(conf.Fields{Separator: "\t", GroupBy: []int{1}, Quoted: make([]bool, 2)})
	lines := selectKeys(t, NewSelector(s, 0, 1), lineBatch("k\t1"))
	if pairs := selectKeys(t, NewSelector(s, 1, 1), packedBatch("\xa1k", "\x01")); !bytes.Equal(lines[0], pairs[0]) {
		t.Errorf("got %q and %q", lines, pairs)
	}
}

func TestSmallNumbersAreSpreadOverReducers(t *testing.T) {
	const each = 100
	s := byFields(conf.Fields{WholeKey: true})
	for _, reducers := range []int{2, 5, 8, 31, 32} {
		counts := make([]int, reducers)
		for n := range each * reducers {
			counts[NewPartitioner(s, reducers).Of(selectKeys(t, NewSelector(s, 0, 1), packedBatch(pack(t, 100+n), "\x00"))[0])]++
		}
		if slices.Min(counts) < each/2 || slices.Max(counts) > each*3/2 {
			t.Errorf("the reducers get %v", counts)
		}
	}
}

func TestShowValues(t *testing.T) {
	for _, f := range []conf.Fields{{WholeKey: true}, {WholeKey: true, SortBy: []conf.SortField{{Field: 2}}}} {
		s := byFields(f)
		for want, value := range map[string]any{
			"été":                                 "été",
			"":                                    "",
			"-1200":                               -1200,
			`["a",null,true,0.001,1.5e-9,0]`:      []any{"a", nil, true, 0.001, 1.5e-9, 0},
			`{"k":[-Infinity,NaN]}`:               map[string]any{"k": []any{math.Inf(-1), math.NaN()}},
			`bin("\xff")`:                         []byte{0xff},
			"1970-01-01T00:00:05Z":                time.Unix(5, 0),
			`["` + strings.Repeat("x", 198) + `"`: []any{strings.Repeat("x", 300)},
		} {
			group := groupOf(s, selectKeys(t, NewSelector(s, 0, 1), packedBatch(pack(t, value), "\x00"))[0])
			if got := Show(s, group[:min(len(group), 200)]); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}

func FuzzPackedKey(f *testing.F) {
	f.Add("\x93\x82\x02\xa1\x01\x01\xc0\xcb\x00\x00\x00\x00\x00\x00\x00\x01\xd6\xff\x00\x00\x00\x05", uint8(9))
	f.Add(strings.Repeat("\x91", 300)+"\x01", uint8(0))
	f.Fuzz(func(t *testing.T, key string, cut uint8) {
		bare, sorted := byFields(conf.Fields{WholeKey: true}), byFields(conf.Fields{WholeKey: true, SortBy: []conf.SortField{{Field: 2}}})
		Show(bare, []byte(key))
		Show(sorted, groupOf(sorted, []byte(key)))

		term, rest, err := new(valueRanker).appendTerm(nil, []byte(key), 0)
		b := packedBatch(key[:len(key)-len(rest)], "\x00")
		selected, selectErr := NewSelector(sorted, 0, 1).Select(b)
		if (err == nil) != (selectErr == nil) {
			t.Fatalf("got %v and %v", err, selectErr)
		}
		if err == nil {
			if got := groupOf(sorted, selected.Key(0)); !bytes.Equal(got, term) {
				t.Fatalf("the group is %x, want %x", got, term)
			}
			checkPartitions(t, *sorted.Fields, b)
			Show(sorted, term[:min(len(term), int(cut))])
		}
	})
}
