package keys

import "bytes"

// Splitter finds the fields of a job file's lines. It is not safe for
// concurrent use.
type Splitter struct {
	separator []byte // empty for runs of blanks
	quoted    bool

	line     []byte
	spans    []span // of line's first fields, with their quotes
	unquoted []byte
}

type span struct{ start, end int }

// NewSplitter returns a splitter at a separator or, if that is empty, at runs of
// blanks. If quoted is set lines are CSV: a field that starts with a quote runs
// on to the closing one, and a final CR is no part of the last field.
func NewSplitter(separator string, quoted bool) *Splitter {
	return &Splitter{separator: []byte(separator), quoted: quoted}
}

// Field returns field n of a line, counted from 1, without its quotes and valid
// until the next call. Every line has a first field. Dropping the field, with
// one separator, removes line[start:end].
func (s *Splitter) Field(line []byte, n int) (value []byte, start, end int, ok bool) {
	s.split(line, n+1)
	if value, ok = s.value(n); !ok {
		return nil, 0, 0, false
	}
	switch {
	case n < len(s.spans):
		start, end = s.spans[n-1].start, s.spans[n].start
	case n > 1:
		start, end = s.spans[n-2].end, s.spans[n-1].end
	default:
		end = s.spans[0].end
	}
	if n == 1 {
		start = 0
	}
	return value, start, end, true
}

// split makes line the current line, and finds up to so many of its fields.
func (s *Splitter) split(line []byte, wanted int) {
	if s.quoted {
		line = trimCR(line)
	}
	s.line, s.spans = line, s.spans[:0]
	byBlanks := len(s.separator) == 0
	for start := 0; len(s.spans) < wanted; {
		if byBlanks {
			if start = skipBlanks(line, start); start == len(line) && len(s.spans) > 0 {
				return
			}
		}
		from := start
		if s.quoted && from < len(line) && line[from] == '"' {
			from = skipQuoted(line, from)
		}
		end := s.fieldEnd(line, from)
		s.spans = append(s.spans, span{start, end})
		if end == len(line) {
			return
		}
		start = end + len(s.separator)
	}
}

// fieldEnd returns where the first separator from line[from] on is, or else the line's end.
func (s *Splitter) fieldEnd(line []byte, from int) int {
	var i int
	switch len(s.separator) {
	case 0:
		for from < len(line) && !isBlank(line[from]) {
			from++
		}
	case 1:
		i = bytes.IndexByte(line[from:], s.separator[0])
	default:
		i = bytes.Index(line[from:], s.separator)
	}
	if i < 0 {
		return len(line)
	}
	return from + i
}

// value returns a field of the current line, valid until the next call.
func (s *Splitter) value(n int) (value []byte, ok bool) {
	if n < 1 || n > len(s.spans) {
		return nil, false
	}
	value = s.line[s.spans[n-1].start:s.spans[n-1].end]
	if s.quoted && len(value) > 0 && value[0] == '"' {
		return s.unquote(value[1:]), true
	}
	return value, true
}

// unquote reads what follows an opening quote. Text after the closing one counts too.
func (s *Splitter) unquote(rest []byte) []byte {
	s.unquoted = s.unquoted[:0]
	for {
		text, after, _ := bytes.Cut(rest, []byte{'"'})
		s.unquoted = append(s.unquoted, text...)
		if len(after) == 0 || after[0] != '"' {
			s.unquoted = append(s.unquoted, after...)
			return s.unquoted
		}
		s.unquoted, rest = append(s.unquoted, '"'), after[1:]
	}
}

// skipQuoted returns where the quotes that open at line[at] end.
func skipQuoted(line []byte, at int) int {
	for at < len(line) && line[at] == '"' {
		i := bytes.IndexByte(line[at+1:], '"')
		if i < 0 {
			return len(line)
		}
		at += 1 + i + 1
	}
	return at
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func skipBlanks(line []byte, at int) int {
	for at < len(line) && isBlank(line[at]) {
		at++
	}
	return at
}

func trimCR(text []byte) []byte {
	if len(text) > 0 && text[len(text)-1] == '\r' {
		return text[:len(text)-1]
	}
	return text
}
