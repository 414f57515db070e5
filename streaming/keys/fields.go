// Package keys decides which reducer a key goes to, and where it sorts.
//
// Every ordering is compiled, once for each record, into a rank that compares
// as plain bytes, so that one sorter and one merge serve them all. For
// Hadoop's options an [Order] ranks each key; for a job file's, a [Selector]
// makes a key that is its own rank.
package keys

import (
	"bytes"

	"gomr/conf"
)

// fields finds the parts of a key that a list of specs selects.
type fields struct {
	separator []byte
	wanted    int   // the last field that a spec names
	ends      []int // of the current key's fields, as far as wanted
}

func newFields(separator string, specs []conf.KeyField) fields {
	f := fields{separator: []byte(separator)}
	for _, spec := range specs {
		f.wanted = max(f.wanted, spec.Field, spec.EndField)
	}
	return f
}

// split makes key the current key.
func (f *fields) split(key []byte) {
	f.ends = f.ends[:0]
	for from := 0; len(f.ends) < f.wanted; {
		var i int
		if len(f.separator) == 1 {
			i = bytes.IndexByte(key[from:], f.separator[0])
		} else {
			i = bytes.Index(key[from:], f.separator)
		}
		if i < 0 {
			f.ends = append(f.ends, len(key))
			return
		}
		f.ends = append(f.ends, from+i)
		from += i + len(f.separator)
	}
}

// start returns where a field that the current key has starts.
func (f *fields) start(field int) int {
	if field <= 1 {
		return 0
	}
	return f.ends[field-2] + len(f.separator)
}

// span returns what a spec selects of the current key, which has size bytes.
// A spec is missing if it starts beyond the last of them, and empty if it ends
// before it starts.
func (f *fields) span(spec *conf.KeyField, size int) (start, end int, present bool) {
	if spec.Field > len(f.ends) {
		return 0, 0, false
	}
	start = f.start(spec.Field) + min(max(spec.Char-1, 0), size)
	switch {
	case start >= size:
		return 0, 0, false
	case spec.EndField == 0, spec.EndField > len(f.ends):
		end = size
	case spec.EndChar == 0:
		end = f.ends[spec.EndField-1]
	default:
		end = min(f.start(spec.EndField)+min(spec.EndChar, size), size)
	}
	return start, max(start, end), true
}
