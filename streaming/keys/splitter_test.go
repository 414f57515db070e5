package keys

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// referenceFields splits a line that has no quotes.
func referenceFields(line, separator string) []string {
	if separator != "" {
		return strings.Split(line, separator)
	}
	if fields := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' }); len(fields) > 0 {
		return fields
	}
	return []string{""}
}

func allFields(s *Splitter, line string) (fields []string) {
	for n := 1; ; n++ {
		value, _, _, ok := s.Field([]byte(line), n)
		if !ok {
			return fields
		}
		fields = append(fields, string(value))
	}
}

func TestSplitterDropsAField(t *testing.T) {
	for _, c := range []struct {
		separator   string
		quoted      bool
		line        string
		n           int
		value, left string
	}{
		{"\t", false, "a\tb\tc", 1, "a", "b\tc"},
		{"\t", false, "a\tb\tc", 2, "b", "a\tc"},
		{"::", false, "a::b::c", 3, "c", "a::b"},
		{"\t", false, "a\t", 2, "", "a"},
		{"\t", false, "a", 1, "a", ""},
		{"", false, "   3 \t a b", 1, "3", "a b"},
		{"", false, " 3  a", 2, "a", " 3"},
		{",", false, `"a,b"`, 1, `"a`, `b"`},
		{",", true, `x,"a,""b""",y`, 2, `a,"b"`, "x,y"},
		{",", true, "x,\"a\"\r", 2, "a", "x\r"},
		{",", true, `5" nail,"a"b,c`, 2, "ab", `5" nail,c`},
		{",", true, `x,"open,y`, 2, "open,y", "x"},
	} {
		value, start, end, ok := NewSplitter(c.separator, c.quoted).Field([]byte(c.line), c.n)
		if left := c.line[:start] + c.line[end:]; !ok || string(value) != c.value || left != c.left {
			t.Errorf("field %d of %q is %q and leaves %q, want %q and %q", c.n, c.line, value, left, c.value, c.left)
		}
	}
}

func TestSplitterReadsWhatCSVWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(keyOf("a", ";", `"`, "\n", "\r", " "), 1, 4).Draw(t, "fields")
		var line strings.Builder
		w := csv.NewWriter(&line)
		w.Comma = ';'
		if err := w.WriteAll([][]string{want}); err != nil {
			t.Fatal(err)
		}
		record := strings.TrimSuffix(line.String(), "\n") + rapid.SampledFrom([]string{"", "\r"}).Draw(t, "end")
		if got := allFields(NewSplitter(";", true), record); !slices.Equal(got, want) {
			t.Fatalf("%q gives %q", record, got)
		}
	})
}

func FuzzSplitter(f *testing.F) {
	f.Add(`a,"b,""",,"c`, ",")
	f.Add("  3 a\tb ", "")
	f.Fuzz(func(t *testing.T, line, separator string) {
		line = line[:min(len(line), 300)]
		want := referenceFields(line, separator)
		if got := allFields(NewSplitter(separator, false), line); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		if got := allFields(NewSplitter(separator, true), line); !strings.ContainsAny(line, "\"\r") && !slices.Equal(got, want) {
			t.Fatalf("as CSV, got %q, want %q", got, want)
		}
	})
}
