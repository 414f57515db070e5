package builtin

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"gomr/conf"
	"gomr/streaming/frame"
)

var tabLines = conf.Framing{Separator: "\t", KeyFields: 1}

// recordsOf is a source of "key, tab, value" lines, which reuses its memory as real ones do.
func recordsOf(t interface{ Cleanup(func()) }, r io.Reader) frame.Source {
	d := frame.NewDecoder(r, tabLines, 1<<24)
	t.Cleanup(d.Close)
	return d
}

// printed returns a source's records as a text file would hold them.
func printed(t rapid.TB, in frame.Source) (string, error) {
	t.Helper()
	var text strings.Builder
	encoder := frame.NewTextFileEncoder("\t")
	for {
		b, err := in.Next()
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		}
		if err != nil {
			return text.String(), err
		}
		if n := len(b.Pairs); n == 0 || n > batchRecords || b.Pairs[n-1].KeyStart >= batchBytes {
			t.Fatalf("a batch has %d records in %d bytes", n, len(b.Data))
		}
		frames, err := encoder.Encode(b)
		if err != nil {
			t.Fatal(err)
		}
		text.Write(frames.Data)
	}
}

func TestSourceErrorsPassThrough(t *testing.T) {
	broken := errors.New("broken")
	failing := func() frame.Source {
		return recordsOf(t, io.MultiReader(strings.NewReader("LongValueSum:a\t1\n"), iotest.ErrReader(broken)))
	}
	selection, err := SelectFields(failing(), conf.FieldSelection{Separator: "\t"})
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range []frame.Source{selection, CombineAggregates(failing()), ReduceAggregates(failing(), 0)} {
		if _, err := printed(t, s); !errors.Is(err, broken) {
			t.Errorf("%T gives %v", s, err)
		}
	}
}
