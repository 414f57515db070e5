package input

import (
	"errors"
	"fmt"
	"io"

	"gomr/conf"
	"gomr/streaming/frame"
)

// xmlScanner finds the spans from a begin mark through the next end mark. As
// in Hadoop, the marks are plain text, and the end mark may overlap the begin mark.
type xmlScanner struct {
	w       *window
	begin   []byte
	closing finder
	end     int64 // records that start here or later are another piece's
	limit   int
}

func newXMLScanner(w *window, in conf.Input, end int64, limit int) *xmlScanner {
	return &xmlScanner{w: w, begin: []byte(in.Begin), closing: finder{mark: []byte(in.End)}, end: end, limit: limit}
}

// next returns a record, which ends at the window's offset, or [io.EOF].
func (s *xmlScanner) next() ([]byte, error) {
	w := s.w
	if err := w.seek(s.begin, s.end); err != nil {
		return nil, err
	}
	for {
		i := s.closing.index(w)
		size := i + len(s.closing.mark)
		switch {
		case i >= 0 && size <= s.limit:
			record := w.data[:size]
			w.advance(size)
			return record, nil
		case len(w.data) > s.limit:
			return nil, pastLimit(w.offset, s.limit)
		case w.eof:
			return nil, fmt.Errorf("the record that %q begins at byte %d is never ended by %q; the file may be cut short, or the end mark misspelt",
				s.begin, w.offset, s.closing.mark)
		}
		if err := w.fill(); err != nil {
			return nil, err
		}
	}
}

// Read implements batchReader.
func (s *xmlScanner) Read(b *frame.Batch) error {
	b.Reset(conf.Text, conf.Text)
	for len(b.Pairs) < batchRecords && len(b.Data) < blockSize {
		record, err := s.next()
		if errors.Is(err, io.EOF) && len(b.Pairs) > 0 {
			break
		} else if err != nil {
			return err
		}
		b.Append(record, nil)
	}
	return nil
}
