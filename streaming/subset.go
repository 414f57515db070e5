package streaming

import (
	"io"
	"slices"

	"gomr/streaming/frame"
)

// span is the records from first up to end, counted from 0.
type span struct{ first, end int64 }

// subset is some of a stream's records, as spans in rising order.
type subset []span

// everything is a span that no stream outlasts.
var everything = span{0, 1 << 62}

func only(records ...int64) subset {
	var s subset
	for _, record := range slices.Sorted(slices.Values(records)) {
		s = append(s, span{record, record + 1})
	}
	return s
}

// allBut returns every record but some, which are in rising order.
func allBut(records []int64) subset {
	s := subset{everything}
	for _, record := range records {
		s[len(s)-1].end = record
		s = append(s, span{record + 1, everything.end})
	}
	return s
}

// nth returns which of the stream's records is the subset's nth, from 0.
func (s subset) nth(n int64) int64 {
	for _, sp := range s {
		if n < sp.end-sp.first {
			return sp.first + n
		}
		n -= sp.end - sp.first
	}
	return n
}

// filter is a source of a subset of another's records.
type filter struct {
	source frame.Source
	keep   subset
	next   int64 // the number of the source's next record
	batch  frame.Batch
}

func (f *filter) Next() (*frame.Batch, error) {
	for {
		for len(f.keep) > 0 && f.keep[0].end <= f.next {
			f.keep = f.keep[1:]
		}
		if len(f.keep) == 0 {
			return nil, io.EOF
		}
		all, err := f.source.Next()
		if err != nil {
			return nil, err
		}
		first := f.next
		f.next += int64(len(all.Pairs))
		f.batch.Reset(all.KeyType, all.ValueType)
		for _, sp := range f.keep {
			for i := max(sp.first, first); i < min(sp.end, f.next); i++ {
				f.batch.Append(all.Key(int(i-first)), all.Value(int(i-first)))
			}
		}
		if len(f.batch.Pairs) > 0 {
			return &f.batch, nil
		}
	}
}
