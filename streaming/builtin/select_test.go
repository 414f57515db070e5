package builtin

import (
	"strings"
	"testing"

	"gomr/conf"
	"gomr/streaming/frame"
)

func TestSelectFields(t *testing.T) {
	type spec = conf.FieldSelection
	for _, c := range []struct {
		name     string
		stage    func(frame.Source, spec) (frame.Source, error)
		spec     spec
		in, want string
	}{
		{"lists and the rest", SelectMapFields, spec{Separator: "-", Key: []int{3, 1}, Value: []int{0}, Rest: 4, IgnoreKey: true},
			"0\ta-b-c-d-e-f\n9\tq-r\n9\t\xff-----x--\n", "d-b\ta-e-f\n-r\tq\n-\t\xff--x\n"},
		{"a mapper joins key and value as they are", SelectMapFields, spec{Separator: ",", Key: []int{1}, Rest: -1}, "a,b\tc,d\n", "bc\t\n"},
		{"a mapper's value stands in for its key", SelectMapFields, spec{Separator: ",", Rest: 1, IgnoreKey: true}, "0\ta,b,c\n", "b,c\t\n"},
		{"a reducer splits key and value", SelectFields, spec{Separator: "-", Key: []int{1, 2}, Value: []int{0}, Rest: 3}, "d-b\ta-e-f\n", "b-a\td-e-f\n"},
		{"a reducer without key fields", SelectFields, spec{Separator: ",", Rest: 1}, "a\tb,c,,\n", "b,c\n"},
		{"a reducer without value fields", SelectFields, spec{Separator: ",", Key: []int{1}, Rest: -1}, "a\tb,c\n", "b\n"},
		{"a long separator", SelectFields, spec{Separator: "::", Key: []int{1, 0}, Rest: 2}, "a\tb::c:::\n", "b::a\tc:::\n"},
		{"a pattern", SelectMapFields, spec{Separator: "[,;]+", Key: []int{2}, Value: []int{0}, Rest: 4, IgnoreKey: true}, "0\t,a;,b,c;\n", "b\t\n"},
		{"a pattern that matches nothingness", SelectMapFields, spec{Separator: "|", Key: []int{0}, Rest: 1, IgnoreKey: true}, "0\tabc\n", "a\tb|c\n"},
		{"many batches", SelectFields, spec{Separator: ",", Key: []int{1, 1}, Rest: -1},
			strings.Repeat("a\t"+strings.Repeat("b", 99)+"\n", 5000), strings.Repeat(strings.Repeat("b", 99)+","+strings.Repeat("b", 99)+"\n", 5000)},
	} {
		source, err := c.stage(recordsOf(t, strings.NewReader(c.in)), c.spec)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := printed(t, source); got != c.want || err != nil {
			t.Errorf("%s: got %.80q and %v, want %.80q", c.name, got, err, c.want)
		}
	}
}

func TestBadSeparatorIsNamed(t *testing.T) {
	if _, err := SelectFields(nil, conf.FieldSelection{Separator: "("}); err == nil || !strings.Contains(err.Error(), "fieldsel.data.field.separator") {
		t.Errorf("got %v", err)
	}
}

// FuzzSelectFields checks that a separator splits the same as text and as a pattern.
func FuzzSelectFields(f *testing.F) {
	f.Add("k\t,a,,b,,\n", uint8(1), uint8(3))
	f.Fuzz(func(t *testing.T, lines string, key, rest uint8) {
		selected := func(separator string) string {
			spec := conf.FieldSelection{Separator: separator, Key: []int{int(key)}, Rest: int(rest), IgnoreKey: true}
			source, err := SelectMapFields(recordsOf(t, strings.NewReader(lines)), spec)
			if err != nil {
				t.Fatal(err)
			}
			text, err := printed(t, source)
			if err != nil {
				t.Fatal(err)
			}
			return strings.ReplaceAll(text, separator, ",")
		}
		if plain, pattern := selected(","), selected("[,]"); plain != pattern {
			t.Fatalf("got %q and %q", plain, pattern)
		}
	})
}
