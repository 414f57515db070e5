package input

import (
	"errors"
	"io"
	"sort"

	"gomr/conf"
	"gomr/streaming/frame"
)

// msgpackScanner gives the records of a stream of [key, value] arrays. Each
// batch's Data is exactly its records, in the decoder's own buffer.
type msgpackScanner struct {
	decoder *frame.Decoder
	start   int64 // where the decoder's stream starts in the file
	offset  int64 // of the next record
	end     int64 // records that start here or later are another piece's

	rest  frame.Batch // decoded, and not yet given
	batch frame.Batch
}

func newMsgpackScanner(source io.Reader, start, end int64, limit int) *msgpackScanner {
	decoder := frame.NewDecoder(source, conf.Framing{Protocol: conf.Msgpack}, limit)
	return &msgpackScanner{decoder: decoder, start: start, offset: start, end: end}
}

// next returns from one to most records, or an error: [io.EOF] after the last.
func (s *msgpackScanner) next(most int) (*frame.Batch, error) {
	if s.offset >= s.end {
		return nil, io.EOF
	}
	if len(s.rest.Pairs) == 0 {
		decoded, err := s.decoder.Next()
		if err != nil {
			return nil, s.explain(err)
		}
		s.rest = *decoded
	}
	pairs := s.rest.Pairs[:min(len(s.rest.Pairs), most)]
	n := 1 + sort.Search(len(pairs)-1, func(i int) bool { return s.offset+int64(pairs[i].ValueEnd) >= s.end })
	size := pairs[n-1].ValueEnd
	s.batch = s.rest
	s.batch.Data, s.batch.Pairs = s.rest.Data[:size], pairs[:n]
	s.rest.Data, s.rest.Pairs = s.rest.Data[size:], s.rest.Pairs[n:]
	for i, p := range s.rest.Pairs {
		s.rest.Pairs[i] = frame.Pair{KeyStart: p.KeyStart - size, KeyEnd: p.KeyEnd - size, ValueStart: p.ValueStart - size, ValueEnd: p.ValueEnd - size}
	}
	s.offset += int64(size)
	return &s.batch, nil
}

// explain makes a decoder's error, which speaks of a program's stdout, speak of a file.
func (s *msgpackScanner) explain(err error) error {
	bad, ok := errors.AsType[*frame.BadStreamError](err)
	if !ok {
		return err
	}
	inFile := *bad
	inFile.Offset += s.start
	if past, ok := errors.AsType[*frame.RecordLimitError](err); ok {
		inFile.Err = tooLongError{past.Limit, recordsAdvice}
	}
	return &inFile
}

// passMsgpack moves a window from one record's start to the first at or after
// stop. It returns [io.EOF] if there is none, or if it meets a record that is
// bad or huge, which the reader then judges.
func passMsgpack(w *window, stop int64) error {
	for w.offset < stop {
		size, err := frame.SkipMsgpack(w.data, maxScannedRecord)
		switch {
		case err != nil, size == 0 && (w.eof || len(w.data) > maxScannedRecord):
			return io.EOF
		case size > 0:
			w.advance(size)
		default:
			// Doubling keeps the time for a long record linear.
			if err := w.require(2*len(w.data) + 1); err != nil {
				return err
			}
		}
	}
	return nil
}
