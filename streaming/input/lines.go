package input

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"gomr/conf"
	"gomr/streaming/frame"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	batchRecords  = 2048
)

// lineScanner cuts a window into lines, which end in LF, CRLF or CR, or else
// in the job's delimiter.
type lineScanner struct {
	w                 *window
	lf, cr, delimiter finder
	end               int64 // lines that start here or later are another piece's
	afterMark         int64 // where the first line starts, if after a byte order mark

	keyed        bool
	keySeparator byte
	maxLength    int
	limit        int

	// blockStart is the offset of readLines' latest lines if they are unchanged, else -1.
	blockStart int64

	dropped int64
	err     error // why take cannot go on
}

// newLineScanner returns a scanner of the lines that start in [start, end).
// The window is at start, or for a piece that may begin mid-line, one byte before.
func newLineScanner(w *window, in conf.Input, start, end int64, limit int) (*lineScanner, error) {
	s := &lineScanner{
		w: w, end: end, limit: limit, blockStart: -1, maxLength: in.MaxLineLength,
		keyed: in.Format == conf.KeyValueInput, keySeparator: in.KeySeparator,
		lf: finder{mark: []byte{'\n'}}, cr: finder{mark: []byte{'\r'}}, delimiter: finder{mark: []byte(in.Delimiter)},
	}
	if w.offset < start {
		return s, s.skipLine(end)
	}
	err := w.require(len(byteOrderMark))
	if start == 0 && bytes.HasPrefix(w.data, []byte(byteOrderMark)) {
		w.advance(len(byteOrderMark))
		// The first line counts as starting at 0, however short the piece.
		s.afterMark, s.end = w.offset, max(end, w.offset+1)
	}
	return s, err
}

// keyAt returns the offset by which a line is known.
func (s *lineScanner) keyAt(offset int64) int64 {
	if offset == s.afterMark {
		return 0
	}
	return offset
}

// find measures the window's first line, without and with its ending. The
// size is 0 if the window holds no whole line.
func (s *lineScanner) find() (length, size int) {
	w := s.w
	if len(s.delimiter.mark) > 0 {
		if i := s.delimiter.index(w); i >= 0 {
			return i, i + len(s.delimiter.mark)
		}
	} else {
		switch lf, cr := s.lf.index(w), s.cr.index(w); {
		case lf >= 0 && (cr < 0 || lf < cr):
			return lf, lf + 1
		case cr >= 0 && lf == cr+1:
			return cr, cr + 2
		case cr >= 0 && (cr+1 < len(w.data) || w.eof): // else an LF may yet follow
			return cr, cr + 1
		}
	}
	if w.eof {
		return len(w.data), len(w.data)
	}
	return 0, 0
}

// undecided is how many of the last bytes may be the start of a line's ending.
func (s *lineScanner) undecided() int { return max(len(s.delimiter.mark)-1, 1) }

// skipLine passes one line without keeping it, or gives up once it is past stop.
func (s *lineScanner) skipLine(stop int64) error {
	for s.w.offset < stop {
		if _, size := s.find(); size > 0 || s.w.eof {
			s.w.advance(size)
			break
		}
		s.w.advance(max(len(s.w.data)-s.undecided(), 0))
		if err := s.w.fill(); err != nil {
			return err
		}
	}
	return nil
}

// take returns the next line and its offset, if that needs no reading.
func (s *lineScanner) take() (line []byte, offset int64, ok bool) {
	for s.w.offset < s.end {
		length, size := s.find()
		if size == 0 {
			break
		}
		line, offset = s.w.data[:length], s.w.offset
		if s.isTooLong(int64(size)) {
			s.dropped++
			s.w.advance(size)
			continue
		}
		if length > s.limit {
			s.err = pastLimit(s.keyAt(offset), s.limit)
			break
		}
		s.w.advance(size)
		return line, offset, true
	}
	return nil, 0, false
}

// isTooLong reports whether a line is to be dropped. As in Hadoop, its ending counts.
func (s *lineScanner) isTooLong(size int64) bool {
	return s.maxLength > 0 && size >= int64(s.maxLength)
}

// more reads on once take has nothing, or returns [io.EOF] at the piece's end.
func (s *lineScanner) more() error {
	w := s.w
	if s.err != nil {
		return s.err
	}
	if w.offset >= s.end || w.eof {
		return io.EOF
	}
	if length := len(w.data) - s.undecided(); length <= s.limit && !s.isTooLong(int64(length)) {
		return w.fill()
	}
	// This line will be dropped or refused, so it need not be kept.
	start := w.offset
	if s.maxLength > 0 {
		if err := s.skipLine(math.MaxInt64); err != nil {
			return err
		}
	}
	if !s.isTooLong(w.offset - start) {
		return pastLimit(s.keyAt(start), s.limit)
	}
	s.dropped++
	return nil
}

func pastLimit(offset int64, limit int) error {
	return fmt.Errorf("at byte %d: %w", offset, &frame.RecordLimitError{Limit: limit})
}

// Read implements batchReader.
func (s *lineScanner) Read(b *frame.Batch) error {
	if s.keyed {
		b.Reset(conf.Text, conf.Text)
	} else {
		b.Reset(conf.Long, conf.Text)
	}
	var key [8]byte
	for len(b.Pairs) < batchRecords {
		line, offset, ok := s.take()
		switch {
		case ok && s.keyed:
			before, after, _ := bytes.Cut(line, []byte{s.keySeparator})
			b.Append(before, after)
		case ok:
			binary.BigEndian.PutUint64(key[:], uint64(s.keyAt(offset)))
			b.Append(key[:], line)
		case len(b.Pairs) > 0:
			return nil
		default:
			if err := s.more(); err != nil {
				return err
			}
		}
	}
	return nil
}

// readLines returns some lines, each ended by LF, in the window's own buffer.
func (s *lineScanner) readLines() (lines []byte, count int, err error) {
	for {
		s.blockStart = s.w.offset
		if lines = s.takeBlock(); len(lines) > 0 {
			return lines, bytes.Count(lines, s.lf.mark), nil
		}
		s.blockStart = -1
		// No ending is shorter than LF, so the lines can be closed up in place.
		lines = s.w.data[:0]
		for line, _, ok := s.take(); ok; line, _, ok = s.take() {
			lines = append(append(lines, line...), '\n')
			count++
		}
		if count > 0 {
			return lines, count, nil
		}
		if err := s.more(); err != nil {
			return nil, 0, err
		}
	}
}

// takeBlock returns the window's whole lines at once, unless one of them might
// need a change or a check. This is the path of nearly all input.
func (s *lineScanner) takeBlock() []byte {
	w := s.w
	if len(s.delimiter.mark) > 0 || s.maxLength > 0 || w.offset >= s.end || s.lf.index(w) < 0 {
		return nil
	}
	size := bytes.LastIndexByte(w.data, '\n') + 1
	if last := s.end - 1 - w.offset; last < int64(size) {
		size = int(last) + bytes.IndexByte(w.data[last:], '\n') + 1
	}
	if cr := s.cr.index(w); cr >= 0 && cr < size || size > s.limit {
		return nil
	}
	block := w.data[:size]
	w.advance(size)
	return block
}
