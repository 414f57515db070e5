package keys

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gomr/conf"
	"gomr/streaming/frame"
)

func byFields(f conf.Fields) conf.Shuffle {
	return conf.Shuffle{Partitioner: conf.HashGroup, Fields: &f}
}

func lineBatch(lines ...string) *frame.Batch {
	b := &frame.Batch{KeyType: conf.Long}
	for i, line := range lines {
		b.Append([]byte(long(int64(i))), []byte(line))
	}
	return b
}

func selectKeys(t rapid.TB, s *Selector, b *frame.Batch) [][]byte {
	t.Helper()
	selected, err := s.Select(b)
	if err != nil || len(selected.Pairs) != len(b.Pairs) {
		t.Fatalf("got %v and %v", selected, err)
	}
	keys := make([][]byte, len(b.Pairs))
	for i := range keys {
		if keys[i] = bytes.Clone(selected.Key(i)); s.KeyFirst() && !bytes.HasPrefix(b.Value(i), keys[i]) {
			t.Fatalf("%q does not start with %q", b.Value(i), keys[i])
		}
	}
	return keys
}

func groupOf(s conf.Shuffle, key []byte) []byte {
	if group := GroupOf(s); group != nil {
		return group(key)
	}
	return key
}

// sample is a record with its key, and the values by which the reference orders it.
type sample struct {
	key           []byte
	source        int
	group, sortBy []any
}

// checkSamples compares every two samples by their keys and by their values.
func checkSamples(t rapid.TB, s conf.Shuffle, samples []sample) {
	t.Helper()
	partitioner := NewPartitioner(s, 1000)
	for _, a := range samples {
		for _, b := range samples {
			want := slices.CompareFunc(a.group, b.group, compareValues)
			if same := bytes.Equal(groupOf(s, a.key), groupOf(s, b.key)); same != (want == 0) {
				t.Fatalf("%v and %v: one group is %v", a, b, same)
			}
			if want == 0 && partitioner.Of(a.key) != partitioner.Of(b.key) {
				t.Fatalf("%v and %v are parted", a, b)
			}
			if len(a.group) > 0 && len(a.sortBy) > 0 {
				want = cmp.Or(want, cmp.Compare(a.source, b.source))
			}
			for i, term := range s.Fields.SortBy {
				if term.Descending {
					want = cmp.Or(want, compareValues(b.sortBy[i], a.sortBy[i]))
				} else {
					want = cmp.Or(want, compareValues(a.sortBy[i], b.sortBy[i]))
				}
			}
			if got := bytes.Compare(a.key, b.key); got != want {
				t.Fatalf("%v and %v compare as %d, want %d", a, b, got, want)
			}
		}
	}
}

// checkPartitions checks that neither an order nor a join moves a batch's groups.
func checkPartitions(t rapid.TB, f conf.Fields, b *frame.Batch) []int {
	t.Helper()
	partitions := func(f conf.Fields) (all []int) {
		for _, key := range selectKeys(t, NewSelector(byFields(f), 0, 1000), b) {
			all = append(all, NewPartitioner(byFields(f), 1000).Of(key))
		}
		return all
	}
	want := partitions(f)
	f.SortBy, f.Quoted = nil, nil
	if got := partitions(f); !slices.Equal(got, want) {
		t.Fatalf("the partitions are %v with no order, and %v with it", got, want)
	}
	return want
}

// newSample picks a record's values. A missing one is the empty string.
func newSample(f conf.Fields, key []byte, source int, fields []any) sample {
	field := func(n int) any {
		if n > len(fields) {
			return ""
		}
		return fields[n-1]
	}
	s := sample{key: key, source: source}
	for _, n := range f.GroupBy {
		s.group = append(s.group, field(n))
	}
	for _, term := range f.SortBy {
		if text, ok := field(term.Field).(string); ok && term.Numeric {
			s.sortBy = append(s.sortBy, referenceDecimal(text))
		} else {
			s.sortBy = append(s.sortBy, field(term.Field))
		}
	}
	return s
}

// drawFields draws an order in which only field 2 may be numeric.
func drawFields(t *rapid.T) (f conf.Fields, numeric bool) {
	anyFields := rapid.SliceOfN(rapid.IntRange(1, 4), 0, 2)
	f = conf.Fields{GroupBy: anyFields.Draw(t, "group"), Quoted: make([]bool, rapid.IntRange(1, 2).Draw(t, "sources"))}
	for _, n := range anyFields.Draw(t, "sort") {
		term := conf.SortField{Field: n, Numeric: n == 2 && rapid.Bool().Draw(t, "numeric"), Descending: rapid.Bool().Draw(t, "desc")}
		f.SortBy, numeric = append(f.SortBy, term), numeric || term.Numeric
	}
	return f, numeric
}

func TestLinesMatchReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, numeric := drawFields(t)
		f.Separator = rapid.SampledFrom([]string{",", "::", ""}).Draw(t, "separator")
		separator := cmp.Or(f.Separator, " \t")
		anyLine := keyOf("a", "b", "\x00", "\x01", "\x02", "\xff", "\r", "0123456789", separator, separator)
		if numeric {
			anyLine = rapid.Custom(func(t *rapid.T) string {
				return keyOf("a", "b").Draw(t, "first") + "x" + separator + strings.TrimSuffix(anyDecimal.Draw(t, "number"), "\r")
			})
		}
		s := byFields(f)
		var samples []sample
		for source := range f.Quoted {
			lines := rapid.SliceOfN(anyLine, 1, 10).Draw(t, "lines")
			b := lineBatch(lines...)
			partitions := checkPartitions(t, f, b)
			for i, key := range selectKeys(t, NewSelector(s, source, 1000), b) {
				var fields []any
				for _, field := range referenceFields(lines[i], f.Separator) {
					fields = append(fields, field)
				}
				next := newSample(f, key, source, fields)
				samples = append(samples, next)
				if len(f.GroupBy) == 1 && partitions[i] != NewPartitioner(conf.Shuffle{}, 1000).Of([]byte(next.group[0].(string))) {
					t.Fatalf("%q is not where Hadoop puts it", lines[i])
				}
			}
		}
		checkSamples(t, s, samples)
	})
}

func TestFirstFieldsAreNotCopied(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(keyOf("\t", "a", "\x08\x89", "1234567", "\x00"), 1, 20).Draw(t, "lines")
		b, s := lineBatch(lines...), NewSelector(byFields(conf.Fields{Separator: "\t", GroupBy: []int{1}}), 0, 1)
		selected, err := s.Select(b)
		if err != nil || !s.KeyFirst() || &selected.Data[0] != &b.Data[0] {
			t.Fatalf("the keys are copies, or %v", err)
		}
		for i, line := range lines {
			if want, _, _ := strings.Cut(line, "\t"); string(selected.Key(i)) != want {
				t.Fatalf("%q has the key %q", line, selected.Key(i))
			}
		}
	})
}

func TestQuotesAreEachSourcesOwn(t *testing.T) {
	for _, quoted := range [][]bool{{true}, {true, false}} {
		s := byFields(conf.Fields{Separator: ",", GroupBy: []int{1}, Quoted: quoted})
		csv := NewSelector(s, 0, 1)
		keys := selectKeys(t, csv, lineBatch(`"a",1`, "a,2", `"""a""",3`))
		if !bytes.Equal(keys[0], keys[1]) || Show(s, keys[2]) != `"a"` || csv.KeyFirst() {
			t.Errorf("got %q", keys)
		}
		if len(quoted) > 1 && !bytes.Equal(selectKeys(t, NewSelector(s, 1, 1), lineBatch(`"a",4`))[0], keys[2]) {
			t.Error("a plain line lost its quotes")
		}
	}
}

func TestNumberField(t *testing.T) {
	s := conf.Shuffle{Partitioner: conf.NumberField, Fields: &conf.Fields{Separator: "\t", GroupBy: []int{2}, PartitionField: 1}}
	keys := selectKeys(t, NewSelector(s, 0, 300), lineBatch("299\ta", "0\tb", " 007\tc", "1.20e2\td", "-0\te"))
	var partitions []int
	for _, key := range keys {
		partitions = append(partitions, NewPartitioner(s, 300).Of(key))
	}
	if !slices.Equal(partitions, []int{299, 0, 7, 120, 0}) || !slices.IsSortedFunc(keys, bytes.Compare) || Show(s, groupOf(s, keys[0])) != "a" {
		t.Errorf("%q go to %v", keys, partitions)
	}
	for _, field := range []string{"300", "-1", "1.5", "", "x", "4294967296", "1e30"} {
		_, err := NewSelector(s, 0, 300).Select(lineBatch(field + "\ta"))
		if err == nil || !strings.Contains(err.Error(), "is not a whole number from 0 to 299, but `partition: field:1`") {
			t.Errorf("%q gives %v", field, err)
		}
	}
}

func TestFieldErrors(t *testing.T) {
	const need = ", but `sort_by` takes it as `numeric`"
	s := byFields(conf.Fields{Separator: "\t", SortBy: []conf.SortField{{Field: 2, Numeric: true}}})
	for _, c := range []struct {
		b    *frame.Batch
		want string
	}{
		{lineBatch("ip4\thits"), `field 2 of the line "ip4\thits", "hits", is not a number` + need + "; if this line is a header that starts its file, add `header: skip`"},
		{lineBatch("a\t1", "b2\tNA"), `field 2 of the line "b2\tNA", "NA", is not a number` + need},
		{lineBatch("a\t"), `field 2 of the line "a\t", "", is not a number` + need},
		{lineBatch("a\t1", ""), `the line "" has no field 2` + need},
		{lineBatch("a b;1,5;x"), `the line "a b;1,5;x" has no field 2` + need + "; the line is all one field, so try `separator: \";\"`"},
		{lineBatch("  a 3"), `the line "  a 3" has no field 2` + need + "; the line is all one field, so try `separator: spaces`"},
		{lineBatch(strings.Repeat("x", 999)), `the line "` + strings.Repeat("x", 200) + `"... has no field 2` + need},
		{packedBatch("\xa1k", "\xc0"), `field 2 of the record ["k",null], null, is not a number` + need},
		{packedBatch("\x90", "\x01"), "the record [[],1] has no field 2" + need + "; a record's fields are its key's elements, or else its key, and then its value"},
	} {
		_, err := NewSelector(s, 0, 1).Select(c.b)
		if bad, ok := errors.AsType[*FieldError](err); !ok || bad.Record != len(c.b.Pairs)-1 || err.Error() != c.want {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
}

func TestShowLines(t *testing.T) {
	for _, c := range []struct {
		f          conf.Fields
		line, want string
	}{
		{conf.Fields{Separator: "\t", GroupBy: []int{1}}, "€5\t1", "€5"},
		{conf.Fields{Separator: "\t", GroupBy: []int{1}}, "\xa35 each\t1", "\xa35 each"},
		{conf.Fields{Separator: ",", GroupBy: []int{3, 1}, SortBy: []conf.SortField{{Field: 2}}}, "a\x01,b,c", "c,a\x01"},
		{conf.Fields{GroupBy: []int{1, 2}}, "  a \tb c", "a b"},
		{conf.Fields{SortBy: []conf.SortField{{Field: 1}}}, "a", ""},
	} {
		s := byFields(c.f)
		group := groupOf(s, selectKeys(t, NewSelector(s, 0, 1), lineBatch(c.line))[0])
		if got := Show(s, group); got != c.want {
			t.Errorf("%q is shown as %q, want %q", c.line, got, c.want)
		}
	}
}

func TestSelectingAllocatesNothing(t *testing.T) {
	s := byFields(conf.Fields{
		Separator: ",", Quoted: []bool{true}, GroupBy: []int{1, 5}, SortBy: []conf.SortField{{Field: 2, Numeric: true}},
	})
	for _, b := range []*frame.Batch{lineBatch(`"a",1.5e3`), packedBatch("\x82\x02\x01\x01\x01", "\xca\x3f\x00\x00\x01")} {
		selector := NewSelector(s, 0, 1)
		if n := testing.AllocsPerRun(10, func() { _, _ = selector.Select(b) }); n > 0 {
			t.Errorf("%v records take %v allocations", b.KeyType, n)
		}
	}
}

// BenchmarkWordCount takes a mapper's lines as far as the sort, in each dialect.
func BenchmarkWordCount(b *testing.B) {
	const lines = 200_000
	random := rand.New(rand.NewPCG(1, 2))
	var stream []byte
	for range lines {
		stream = fmt.Appendf(stream, "%0*d\t1\n", 1+random.IntN(4)+random.IntN(3)*random.IntN(4), 0)
	}
	for name, protocol := range map[string]conf.Protocol{"hadoop": conf.Lines, "job file": conf.ValueLines} {
		b.Run(name, func(b *testing.B) {
			framing := conf.Framing{Protocol: protocol, Separator: "\t"}
			e, s := frame.NewEncoder(framing), NewSelector(byFields(conf.Fields{Separator: "\t", GroupBy: []int{1}}), 0, 1)
			for b.Loop() {
				d := frame.NewDecoder(bytes.NewReader(stream), framing, 1<<20)
				for batch, err := d.Next(); err == nil; batch, err = d.Next() {
					if _, err = e.Encode(batch); err == nil && protocol == conf.ValueLines {
						_, err = s.Select(batch)
					}
					if err != nil {
						b.Fatal(err)
					}
				}
				d.Close()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/lines, "ns/line")
		})
	}
}
