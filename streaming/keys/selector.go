package keys

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"gomr/conf"
	"gomr/streaming/frame"
	"gomr/streaming/frame/packed"
)

// Selector makes each record's key from its fields. The keys compare as bytes in
// the order of the shuffle's [conf.Fields], and are equal where that order ties.
// A Selector is not safe for concurrent use.
type Selector struct {
	layout   layout
	fields   conf.Fields
	source   int
	reducers int
	named    []int    // the fields that are named, in rising order
	wanted   int      // the last of them
	suspect  [][]byte // see [conf.Fields.Suspect]

	// The current record is the splitter's line, or else these msgpack values.
	isPacked bool
	splitter *Splitter
	values   [][]byte
	ranker   valueRanker

	// widest is the most fields, up to wanted, that a record has had.
	widest int
	data   []byte
	out    frame.Batch
}

// NewSelector returns the selector for the records of one of a step's sources.
// The shuffle has Fields.
func NewSelector(s conf.Shuffle, source, reducers int) *Selector {
	f := *s.Fields
	if f.WholeKey {
		f.GroupBy = []int{1} // which is a line's key
	}
	sel := &Selector{
		layout: layoutOf(s), fields: f, source: source, reducers: reducers,
		splitter: NewSplitter(f.Separator, source < len(f.Quoted) && f.Quoted[source]),
		out:      frame.Batch{KeyType: conf.Text, ValueType: conf.Null},
	}
	sel.named = slices.Clone(f.GroupBy)
	for _, term := range f.SortBy {
		sel.named = append(sel.named, term.Field)
	}
	if sel.layout.numbered {
		sel.named = append(sel.named, f.PartitionField)
	}
	if slices.Sort(sel.named); len(sel.named) > 0 {
		sel.wanted = sel.named[len(sel.named)-1]
	}
	if source < len(f.Suspect) {
		for _, separator := range f.Suspect[source] {
			sel.suspect = append(sel.suspect, []byte(separator))
		}
	}
	return sel
}

// AbsentField returns the lowest named field past the first that none of the
// records so far has had. It is 0 if there is none, or no record.
func (s *Selector) AbsentField() int {
	if i, _ := slices.BinarySearch(s.named, s.widest+1); s.widest > 0 && i < len(s.named) {
		return s.named[i]
	}
	return 0
}

// KeyFirst reports whether each key of the last batch is the very start of its line.
func (s *Selector) KeyFirst() bool {
	return s.inPlace() && s.wanted == 1 && s.fields.Separator != ""
}

// inPlace reports whether each key is some of its line's bytes.
func (s *Selector) inPlace() bool {
	return s.layout.bare && !s.isPacked && !s.splitter.quoted && s.suspect == nil
}

// Select returns the same records with only their keys, valid until the next
// call and no longer than b. A record is a Packed pair, or else its value is a
// line. The first that lacks a number, or seems to be CSV still, is a [FieldError].
func (s *Selector) Select(b *frame.Batch) (*frame.Batch, error) {
	s.isPacked = b.KeyType == conf.Packed
	s.out.Pairs = slices.Grow(s.out.Pairs[:0], len(b.Pairs))[:len(b.Pairs)]
	if s.inPlace() {
		s.locate(b)
	} else if err := s.build(b); err != nil {
		return nil, err
	}
	return &s.out, nil
}

// locate makes keys that are in b's own Data.
func (s *Selector) locate(b *frame.Batch) {
	i := 0
	if s.wanted == 1 && len(s.fields.Separator) == 1 {
		i = firstFields(s.out.Pairs, b.Pairs, b.Data, s.fields.Separator[0])
	}
	for ; i < len(b.Pairs); i++ {
		var field span
		if s.splitter.split(b.Value(i), s.wanted); len(s.splitter.spans) == s.wanted {
			field = s.splitter.spans[s.wanted-1]
		}
		s.widest = max(s.widest, len(s.splitter.spans))
		start := int(b.Pairs[i].ValueStart)
		s.out.Pairs[i] = keyAt(start+field.start, start+field.end)
	}
	s.out.Data = b.Data
}

func keyAt(start, end int) frame.Pair {
	return frame.Pair{KeyStart: uint32(start), KeyEnd: uint32(end), ValueStart: uint32(end), ValueEnd: uint32(end)}
}

// build makes the keys in the selector's own memory.
func (s *Selector) build(b *frame.Batch) (err error) {
	data := s.data[:0]
	// Under these, a key that is a string is all that counts.
	stringsSuffice := s.isPacked && s.layout.bare && s.wanted == 1
	for i := range b.Pairs {
		start := len(data)
		if text, ok := packed.ShortString(b.Key(i)); stringsSuffice && ok {
			data = append(append(data, tagString), text...)
		} else if data, err = s.appendKey(data, b.Key(i), b.Value(i)); err != nil {
			return s.explain(b, i, err)
		}
		s.out.Pairs[i] = keyAt(start, len(data))
	}
	if uint64(len(data)) > math.MaxUint32 {
		return errors.New("the fields that order a record take over 4 GiB")
	}
	s.data, s.out.Data = data, data
	return nil
}

func (s *Selector) appendKey(dst, key, value []byte) (_ []byte, err error) {
	if !s.isPacked {
		if err = s.checkSeparator(value); err != nil {
			return dst, err
		}
		s.splitter.split(value, s.wanted)
		s.widest = max(s.widest, len(s.splitter.spans))
	} else {
		if err = s.splitPacked(key, value); err != nil {
			return dst, err
		}
		s.widest = max(s.widest, len(s.values))
	}
	if dst, err = s.appendGroup(dst, key); err != nil {
		return dst, err
	}
	if s.layout.sorted && s.layout.groupTerms > 0 {
		dst = appendCount(dst, uint64(s.source))
	}
	for _, term := range s.fields.SortBy {
		from := len(dst)
		if term.Numeric {
			dst, err = s.appendNumeric(dst, term.Field)
		} else {
			dst, err = s.appendField(dst, term.Field)
		}
		if err != nil {
			return dst, err
		}
		if term.Descending {
			invert(dst[from:])
		}
	}
	if s.layout.numbered {
		return s.appendPartition(dst)
	}
	return dst, nil
}

// splitPacked finds the wanted fields of a msgpack record.
func (s *Selector) splitPacked(key, value []byte) error {
	s.values = s.values[:0]
	h, _, rest, err := packed.Next(key)
	if h.Kind != packed.Array {
		s.values = append(s.values, key, value)
		return err
	}
	for n := min(h.N, uint64(s.wanted)); n > 0 && err == nil; n-- {
		var element []byte
		element, rest, err = packed.Cut(rest)
		s.values = append(s.values, element)
	}
	if len(s.values) < s.wanted {
		s.values = append(s.values, value)
	}
	return err
}

// emptyString stands for a field that a msgpack record lacks.
var emptyString = [...]byte{0xa0}

func (s *Selector) packedField(n int) []byte {
	if n > len(s.values) {
		return emptyString[:]
	}
	return s.values[n-1]
}

func (s *Selector) appendGroup(dst, key []byte) (_ []byte, err error) {
	for _, n := range s.fields.GroupBy {
		switch {
		case s.isPacked && s.fields.WholeKey:
			dst, err = s.appendPackedGroup(dst, key)
		case s.isPacked:
			dst, err = s.appendPackedGroup(dst, s.packedField(n))
		case s.layout.bare:
			text, _ := s.splitter.value(n)
			dst = append(dst, text...)
		default:
			dst, err = s.appendField(dst, n)
		}
		if err != nil {
			break
		}
	}
	return dst, err
}

func (s *Selector) appendPackedGroup(dst, value []byte) ([]byte, error) {
	if s.layout.bare {
		if h, text, _, err := packed.Next(value); h.Kind == packed.String {
			return append(append(dst, tagString), text...), err
		}
	}
	from := len(dst)
	dst, _, err := s.ranker.appendTerm(dst, value, 0)
	if s.layout.bare {
		dst = append(dst, spread(dst[from:]))
	}
	return dst, err
}

func (s *Selector) appendField(dst []byte, n int) (_ []byte, err error) {
	if s.isPacked {
		dst, _, err = s.ranker.appendTerm(dst, s.packedField(n), 0)
		return dst, err
	}
	text, _ := s.splitter.value(n)
	return appendString(dst, text), nil
}

// numberText returns a field as the text in which to read a number.
func (s *Selector) numberText(n int) []byte {
	if !s.isPacked {
		text, _ := s.splitter.value(n)
		return text
	}
	h, content, _, _ := packed.Next(s.packedField(n))
	if h.Kind == packed.String {
		return content
	}
	return s.ranker.numberText(h)
}

func (s *Selector) appendNumeric(dst []byte, n int) ([]byte, error) {
	var d decimal
	err := d.parse(s.numberText(n))
	if err == nil {
		return d.appendTerm(dst), nil
	}
	if s.isPacked {
		if h := packed.ReadHead(s.packedField(n)); (h.Kind == packed.Float32 || h.Kind == packed.Float64) && math.IsInf(h.Float(), 0) {
			return s.ranker.appendNumber(dst, h), nil
		}
	}
	return dst, &badField{n, "`sort_by` takes it as `numeric`", err}
}

func (s *Selector) appendPartition(dst []byte) ([]byte, error) {
	var d decimal
	field := s.fields.PartitionField
	if d.parse(s.numberText(field)) == nil {
		if n, ok := d.index(s.reducers); ok {
			return binary.BigEndian.AppendUint32(dst, uint32(n)), nil
		}
	}
	return dst, badPartition(field, s.reducers)
}
