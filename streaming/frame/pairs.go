package frame

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"gomr/conf"
)

// pairLimit is the size of the largest record in gomr's own framing. It is
// above any job's limit, since a built-in stage may lengthen a record.
const pairLimit = math.MaxInt32 - bufferSize

// NewPairEncoder returns the encoder for records that no program reads. It
// loses nothing, and each frame stands alone: a byte with the key's type in its
// high half and the value's in its low, two uvarint lengths, the key, the value.
func NewPairEncoder() Encoder { return &pairEncoder{} }

// NewPairDecoder returns a decoder of the frames of [NewPairEncoder], in any
// order. The caller must call [Decoder.Close].
func NewPairDecoder(r io.Reader) *Decoder { return newDecoder(r, pairScanner{}, pairLimit) }

type pairEncoder struct{ framer }

func (e *pairEncoder) Encode(b *Batch) (*Frames, error) {
	data, ends := e.begin(b)
	types := byte(b.KeyType<<4 | b.ValueType)
	for i := range b.Pairs {
		key, value := b.Key(i), b.Value(i)
		data = binary.AppendUvarint(append(data, types), uint64(len(key)))
		data = binary.AppendUvarint(data, uint64(len(value)))
		data = append(append(data, key...), value...)
		ends[i] = uint32(len(data))
	}
	return e.finish(data, false)
}

type pairScanner struct{}

func (pairScanner) scan(b *Batch, data []byte, final bool) (used int, err error) {
	const protocol = "shuffle data"
	types := data[0]
	b.KeyType, b.ValueType = conf.Type(types>>4), conf.Type(types&0xf)
	if b.KeyType > conf.Packed || b.ValueType > conf.Packed {
		return 0, badStream(protocol, data, 0, errors.New("it names an unknown type"))
	}
	for used < len(data) && data[used] == types && len(b.Pairs) < batchRecords {
		keyStart, keyEnd, end, ok := locatePair(data, used)
		if !ok {
			return used, badStream(protocol, data, used, errors.New("it declares an impossible length"))
		}
		if end > len(data) {
			if final {
				return used, badStream(protocol, data, used, cutRecord(len(data)-used, end-used))
			}
			break
		}
		b.Pairs = append(b.Pairs, Pair{uint32(keyStart), uint32(keyEnd), uint32(keyEnd), uint32(end)})
		used = end
	}
	return used, nil
}

// locatePair reads the lengths of the frame at data[start]. An end beyond data
// is the earliest that it can be.
func locatePair(data []byte, start int) (keyStart, keyEnd, end int, ok bool) {
	at := start + 1
	var lengths [2]uint64
	for i := range lengths {
		length, size := binary.Uvarint(data[at:])
		if size == 0 {
			return 0, 0, len(data) + 1, true
		}
		if size < 0 || length > pairLimit-lengths[0] {
			return 0, 0, 0, false
		}
		lengths[i] = length
		at += size
	}
	return at, at + int(lengths[0]), at + int(lengths[0]+lengths[1]), true
}
