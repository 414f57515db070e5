package builtin

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"gomr/conf"
	"gomr/streaming/frame"
)

// SelectFields does as FieldSelectionMapReduce does as a reducer. It splits
// key, separator, value into fields, and a side for which none are listed is Null.
func SelectFields(in frame.Source, s conf.FieldSelection) (frame.Source, error) {
	key, value := conf.Text, conf.Text
	if len(s.Key) == 0 {
		key = conf.Null
	}
	if len(s.Value) == 0 && s.Rest < 0 {
		value = conf.Null
	}
	sel := &selector{spec: s, joint: s.Separator}
	return sel.start(in, key, value)
}

// SelectMapFields does as FieldSelectionMapReduce does as a mapper. It puts
// nothing between key and value before it splits them, always gives Text, and
// makes the value the key if no key fields are listed.
func SelectMapFields(in frame.Source, s conf.FieldSelection) (frame.Source, error) {
	sel := &selector{spec: s, valueIsKey: len(s.Key) == 0}
	return sel.start(in, conf.Text, conf.Text)
}

type selector struct {
	stage
	spec       conf.FieldSelection
	joint      string // goes between key and value
	valueIsKey bool

	separator []byte
	pattern   *regexp.Regexp // nil if the separator stands for itself
	listed    int            // the last field in spec's lists, or -1

	line   []byte
	fields [][]byte // as far as listed
	rest   []byte   // the fields from spec.Rest on, each behind a separator
}

func (s *selector) start(in frame.Source, key, value conf.Type) (_ frame.Source, err error) {
	s.separator = []byte(s.spec.Separator)
	if regexp.QuoteMeta(s.spec.Separator) != s.spec.Separator {
		if s.pattern, err = regexp.Compile(s.spec.Separator); err != nil {
			return nil, fmt.Errorf("mapreduce.fieldsel.data.field.separator is read as a regular expression: %w", err)
		}
	}
	s.listed = slices.Max(slices.Concat(s.spec.Key, s.spec.Value, []int{-1}))
	s.stage = newStage(in, key, value, s.selectRecords)
	return s, nil
}

func (s *selector) selectRecords() error {
	for ; !s.full(); s.next++ {
		if err := s.refill(); err != nil {
			return err
		}
		line, err := s.currentLine()
		if err != nil {
			return err
		}
		s.split(line)
		if err := s.appendRecord(); err != nil {
			return err
		}
	}
	return nil
}

// currentLine returns the text whose fields are selected.
func (s *selector) currentLine() (line []byte, err error) {
	if s.spec.IgnoreKey && s.in.ValueType == conf.Text {
		return s.in.Value(s.next), nil
	}
	line = s.line[:0]
	if !s.spec.IgnoreKey {
		if line, err = frame.AppendText(line, s.in.KeyType, s.in.Key(s.next)); err != nil {
			return nil, err
		}
		line = append(line, s.joint...)
	}
	s.line, err = frame.AppendText(line, s.in.ValueType, s.in.Value(s.next))
	return s.line, err
}

// split cuts a line as Java's String.split does, and keeps the fields that are wanted.
func (s *selector) split(line []byte) {
	s.fields, s.rest = s.fields[:0], s.rest[:0]
	number, restEnd := 0, 0
	keep := func(field []byte) (more bool) {
		if number <= s.listed {
			s.fields = append(s.fields, field)
		}
		if s.spec.Rest >= 0 && number >= s.spec.Rest {
			s.rest = append(append(s.rest, s.separator...), field...)
			if len(field) > 0 {
				restEnd = len(s.rest)
			}
		}
		number++
		return s.spec.Rest >= 0 || number <= s.listed
	}
	if s.pattern == nil {
		for field := range bytes.SplitSeq(line, s.separator) {
			if !keep(field) {
				break
			}
		}
	} else {
		from := 0
		for _, match := range s.pattern.FindAllIndex(line, -1) {
			if match[1] > 0 { // An empty match at the front makes no field.
				keep(line[from:match[0]])
				from = match[1]
			}
		}
		keep(line[from:])
	}
	s.rest = s.rest[:restEnd] // Trailing empty fields are dropped.
}

func (s *selector) appendRecord() error {
	start := len(s.out.Data)
	data := s.appendListed(s.out.Data, s.spec.Key)
	middle := len(data)
	data = s.appendListed(data, s.spec.Value)
	if len(s.spec.Value) > 0 {
		data = append(data, s.rest...)
	} else {
		data = append(data, bytes.TrimPrefix(s.rest, s.separator)...)
	}
	if len(data) > math.MaxInt32 {
		return errors.New("the fields that are selected from one record take over 2 GiB")
	}
	if s.valueIsKey {
		middle = len(data)
	}
	s.out.Data = data
	s.out.Pairs = append(s.out.Pairs, frame.Pair{
		KeyStart: uint32(start), KeyEnd: uint32(middle), ValueStart: uint32(middle), ValueEnd: uint32(len(data)),
	})
	return nil
}

func (s *selector) appendListed(dst []byte, numbers []int) []byte {
	for i, number := range numbers {
		if i > 0 {
			dst = append(dst, s.separator...)
		}
		if number < len(s.fields) {
			dst = append(dst, s.fields[number]...)
		}
	}
	return dst
}
