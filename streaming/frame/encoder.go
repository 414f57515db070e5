package frame

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gomr/conf"
)

// NewEncoder returns the encoder for a program's stdin. In the text protocols
// Bytes and Typed values go as they are, a Null is "(null)", and the separator
// is always there. ValueLines gives a Packed pair as key, separator and value.
// Msgpack gives a keyless line as its first field and the rest.
func NewEncoder(f conf.Framing) Encoder {
	switch f.Protocol {
	case conf.Lines:
		return &lineEncoder{key: true, separator: f.Separator, value: true}
	case conf.KeyLines:
		return &lineEncoder{key: true}
	case conf.ValueLines:
		return &valueEncoder{separator: cmp.Or(f.Separator, "\t")}
	case conf.Msgpack:
		return &msgpackEncoder{separator: []byte(f.Separator)}
	case conf.TypedBytes:
		return &typedEncoder{}
	case conf.RawBytes:
		return &rawEncoder{}
	default:
		panic(fmt.Sprintf("frame: protocol %d cannot be written", f.Protocol))
	}
}

// NewTextFileEncoder returns the encoder for text output files. Every type is
// shown as by [AppendText], but a Null is left out with the separator, and a
// record of two Nulls has no line.
func NewTextFileEncoder(separator string) Encoder {
	return &fileEncoder{separator: separator}
}

// framer holds the memory that an encoder reuses.
type framer struct {
	data   []byte
	frames Frames
}

// begin returns empty data, and room for the end of each of a batch's records.
func (f *framer) begin(b *Batch) (data []byte, ends []uint32) {
	f.frames.Ends = slices.Grow(f.frames.Ends[:0], len(b.Pairs))[:len(b.Pairs)]
	return f.data[:0], f.frames.Ends
}

// finish returns the frames whose data and ends have been filled in.
func (f *framer) finish(data []byte, keyFirst bool) (*Frames, error) {
	if uint64(len(data)) > math.MaxUint32 {
		return nil, errors.New("a record takes over 4 GiB once it is converted")
	}
	f.data, f.frames.Data, f.frames.KeyFirst = data, data, keyFirst
	return &f.frames, nil
}

// alias returns a batch's own Data as its frames, each of which ends so many
// bytes after its value.
func (f *framer) alias(b *Batch, after uint32, keyFirst bool) *Frames {
	_, ends := f.begin(b)
	for i, p := range b.Pairs {
		ends[i] = p.ValueEnd + after
	}
	f.frames.Data, f.frames.KeyFirst = b.Data, keyFirst
	return &f.frames
}

// lineLayout says what a batch's lines hold: a key and a value, each shown as
// the given type unless it is left out, with the separator between them.
type lineLayout struct {
	key, value         bool
	keyType, valueType conf.Type
	separator          string
}

func (f *framer) lines(b *Batch, l lineLayout) (*Frames, error) {
	plainKey, plainValue := l.key && l.keyType == conf.Text, l.value && l.valueType == conf.Text
	if plainKey && plainValue && l.separator != "" && l.separator == b.LineSeparator {
		return f.alias(b, 1, true), nil
	}
	if !l.key && plainValue && b.Framed {
		return f.alias(b, 1, b.KeyType == conf.Null), nil
	}

	data, ends := f.begin(b)
	var err error
	for i, p := range b.Pairs {
		if key := b.Data[p.KeyStart:p.KeyEnd]; plainKey {
			data = append(data, key...)
		} else if l.key {
			if data, err = AppendText(data, l.keyType, key); err != nil {
				return nil, err
			}
		}
		if len(l.separator) == 1 {
			data = append(data, l.separator[0]) // It saves a call to copy one byte.
		} else {
			data = append(data, l.separator...)
		}
		if value := b.Data[p.ValueStart:p.ValueEnd]; plainValue {
			data = append(data, value...)
		} else if l.value {
			if data, err = AppendText(data, l.valueType, value); err != nil {
				return nil, err
			}
		}
		data = append(data, '\n')
		ends[i] = uint32(len(data))
	}
	return f.finish(data, plainKey || !l.key && b.KeyType == conf.Null)
}

type lineEncoder struct {
	framer
	key, value bool
	separator  string
}

func (e *lineEncoder) Encode(b *Batch) (*Frames, error) {
	return e.lines(b, lineLayout{e.key, e.value, pipedAs(b.KeyType), pipedAs(b.ValueType), e.separator})
}

type valueEncoder struct {
	framer
	separator string
}

func (e *valueEncoder) Encode(b *Batch) (*Frames, error) {
	if b.KeyType == conf.Packed {
		return e.lines(b, lineLayout{true, true, b.KeyType, b.ValueType, e.separator})
	}
	return e.lines(b, lineLayout{value: true, valueType: pipedAs(b.ValueType)})
}

// pipedAs returns the type as which a program that reads text is shown a value.
func pipedAs(t conf.Type) conf.Type {
	if t == conf.Bytes || t == conf.Typed {
		return conf.Text
	}
	return t
}

type fileEncoder struct {
	framer
	separator string
}

func (e *fileEncoder) Encode(b *Batch) (*Frames, error) {
	l := lineLayout{key: b.KeyType != conf.Null, value: b.ValueType != conf.Null, keyType: b.KeyType, valueType: b.ValueType}
	switch {
	case l.key && l.value:
		l.separator = e.separator
	case !l.key && !l.value:
		data, ends := e.begin(b)
		clear(ends)
		return e.finish(data, false)
	}
	return e.lines(b, l)
}

type typedEncoder struct{ framer }

func (e *typedEncoder) Encode(b *Batch) (*Frames, error) {
	data, ends := e.begin(b)
	for i := range b.Pairs {
		data = appendTyped(appendTyped(data, b.KeyType, b.Key(i)), b.ValueType, b.Value(i))
		ends[i] = uint32(len(data))
	}
	return e.finish(data, b.KeyType == conf.Typed)
}

type rawEncoder struct{ framer }

func (e *rawEncoder) Encode(b *Batch) (*Frames, error) {
	data, ends := e.begin(b)
	for i := range b.Pairs {
		data = appendRaw(appendRaw(data, b.KeyType, b.Key(i)), b.ValueType, b.Value(i))
		ends[i] = uint32(len(data))
	}
	return e.finish(data, false)
}
