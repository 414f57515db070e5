package builtin

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"gomr/conf"
	"gomr/streaming/frame"
)

const maxLong, minLong = "9223372036854775807", "-9223372036854775808"

func group(key string, values ...string) string {
	return key + "\t" + strings.Join(values, "\n"+key+"\t") + "\n"
}

func TestAggregates(t *testing.T) {
	in := group("DoubleValueSum:d", "0.1", " 2e-1d ") +
		group("DoubleValueSum:inf", "1e999", "Infinity") +
		group("LongValueMax:a:b", "-7", "-3", "-9") +
		group("LongValueMin:min", "+7", "003", "9") +
		group("LongValueSum:", maxLong, maxLong, maxLong, minLong, minLong, minLong) +
		group("LongValueSum:n", "1", "2") +
		group("StringValueMax:hi", "\U00010000", "\uffff", "z") +
		group("StringValueMin:lo", "ant", "Pear", "Pears") +
		group("UniqValueCount:u", "a", "", "\xfe", "\xff", "a", "") +
		group("ValueHistogram:h", "a", "b\t2", "c\td\t3", "e\t5", "e") +
		group("longvaluesum:n", "5")
	const want = "d\t0.30000000000000004\ninf\tInfinity\na:b\t-3\nmin\t3\n\t-3\nn\t3\nhi\t\uffff\nlo\tPear\nu\t4\n" +
		"h\t4\t1\t3\t6\t3.0\t1.8708286933869707\nn\t5\n"
	for name, source := range map[string]frame.Source{
		"one batch":    recordsOf(t, strings.NewReader(in)),
		"many batches": recordsOf(t, iotest.OneByteReader(strings.NewReader(in))),
		"combined":     CombineAggregates(recordsOf(t, strings.NewReader(in))),
	} {
		if got, err := printed(t, ReduceAggregates(source, 0)); got != want || err != nil {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
}

func TestAggregateErrors(t *testing.T) {
	for in, want := range map[string]string{
		"word\t1\n":                                    `key "word": it names no type`,
		"Sum:a\t1\n":                                   `key "Sum:a": the type "Sum" is none of LongValueSum, `,
		"LongValueSum:a\t1.5\n":                        `key "LongValueSum:a": "1.5" is not a signed 64-bit integer`,
		"LongValueMax:a\n":                             `"" is not a signed 64-bit integer`,
		"LongValueMin:a\t" + maxLong + "0\n":           "is not a signed 64-bit integer",
		"DoubleValueSum:a\tinf\n":                      `"inf" is not a number`,
		"DoubleValueSum:a\tnan\n":                      `"nan" is not a number`,
		"DoubleValueSum:a\t0x1_0p1\n":                  "is not a number",
		"ValueHistogram:a\tx\ty\n":                     `in the value "x\ty", the count "y" is not`,
		group("LongValueSum:a", maxLong, "1"):          `key "LongValueSum:a": the sum overflows`,
		group("LongValueSum:a", minLong, "-1"):         "the sum overflows",
		group("ValueHistogram:a", "x\t"+maxLong, "x"):  `the count of "x" overflows`,
		"LongValueSum:a\t" + strings.Repeat("x", 5000): `xxx"... is not`,
	} {
		if _, err := printed(t, ReduceAggregates(recordsOf(t, strings.NewReader(in)), 0)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, want %s", in, err, want)
		}
	}
	keysOnly := frame.NewDecoder(strings.NewReader("LongValueSum:a\n"), conf.Framing{Protocol: conf.KeyLines}, 100)
	defer keysOnly.Close()
	if _, err := printed(t, ReduceAggregates(keysOnly, 0)); err == nil || !strings.Contains(err.Error(), "needs text keys and values") {
		t.Errorf("keys alone give %v", err)
	}
}

// checkCombining checks that combining each part first changes neither the result nor whether there is one.
func checkCombining(t rapid.TB, read func(io.Reader) frame.Source, parts ...string) {
	t.Helper()
	want, wantErr := printed(t, ReduceAggregates(read(strings.NewReader(strings.Join(parts, ""))), 0))
	var combined string
	for _, part := range parts {
		text, err := printed(t, CombineAggregates(read(strings.NewReader(part))))
		if err != nil && wantErr != nil {
			return
		}
		if err != nil || strings.Count(text, "\n") > strings.Count(part, "\n") {
			t.Fatalf("%q combines to %q and %v", part, text, err)
		}
		combined += text
	}
	if got, err := printed(t, ReduceAggregates(read(strings.NewReader(combined)), 0)); got != want || (err == nil) != (wantErr == nil) {
		t.Fatalf("got %q and %v, want %q and %v", got, err, want, wantErr)
	}
}

func TestCombinerChangesNothing(t *testing.T) {
	names := slices.DeleteFunc(slices.Clone(kindNames[:]), func(name string) bool { return name == kindNames[doubleSum] })
	rapid.Check(t, func(t *rapid.T) {
		for _, name := range names {
			values := rapid.SampledFrom([]string{maxLong, minLong, "-" + maxLong, "1", "-1", "07"})
			if name == kindNames[histogram] {
				values = rapid.OneOf(values, rapid.Map(values, func(count string) string { return "x\t" + count }))
			}
			part := rapid.Map(rapid.SliceOfN(values, 1, 5), func(v []string) string { return group(name+":id", v...) })
			checkCombining(t, func(r io.Reader) frame.Source { return recordsOf(t, r) }, rapid.SliceOfN(part, 1, 3).Draw(t, name)...)
		}
	})
}

func FuzzAggregates(f *testing.F) {
	for _, name := range kindNames {
		f.Add(group(name+":a", "1", "-2") + group(name+":b", "3\t4"))
	}
	f.Fuzz(func(t *testing.T, lines string) {
		if !strings.Contains(lines, "\r") { // The lines between the stages could not carry it.
			checkCombining(t, func(r io.Reader) frame.Source { return recordsOf(t, r) }, lines+"\n")
		}
	})
}

func TestManyDistinctItemsKeepTheirOrder(t *testing.T) {
	items := []string{strings.Repeat("x", 2*pageSize)}
	for i := range 60_000 {
		items = append(items, fmt.Sprintf("%040d", i*7919%60_000))
	}
	once := group("UniqValueCount:a", items...)
	in := once + once + group("UniqValueCount:b", items[1], items[1])
	if got, err := printed(t, CombineAggregates(recordsOf(t, strings.NewReader(in)))); got != once+group("UniqValueCount:b", items[1]) || err != nil {
		t.Errorf("the combiner gives %d bytes and %v", len(got), err)
	}
	in = strings.ReplaceAll(in, "UniqValueCount", "ValueHistogram")
	const want = "a\t60001\t2\t2\t2\t2.0\t0.0\nb\t1\t2\t2\t2\t2.0\t0.0\n"
	if got, err := printed(t, ReduceAggregates(recordsOf(t, strings.NewReader(in)), 0)); got != want || err != nil {
		t.Errorf("the reducer gives %q and %v", got, err)
	}
}

func TestLargeGroupsStream(t *testing.T) {
	for _, name := range kindNames {
		source := ReduceAggregates(recordsOf(t, strings.NewReader(strings.Repeat(group(name+":a", "12345"), 50_000))), 0)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := printed(t, source)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 50_000 {
			t.Errorf("%s allocates %d bytes and gives %v", name, used, err)
		}
	}
}

func TestUniqueCountStopsAtItsLimit(t *testing.T) {
	in := group("UniqValueCount:few", "a", "a") + group("UniqValueCount:many", "a", "b", "c", "d")
	if got, err := printed(t, ReduceAggregates(recordsOf(t, strings.NewReader(in)), 3)); got != "few\t1\nmany\t3\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
