package frame

import (
	"encoding/binary"

	"gomr/conf"
)

// lengthSize is the size of a length in rawbytes, typedbytes and Writables.
const lengthSize = 4

// readLength reads a length as Java does: signed.
func readLength(b []byte) int64 { return int64(int32(binary.BigEndian.Uint32(b))) }

// appendSized appends value with its length in front.
func appendSized(dst, value []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
}

// appendRaw appends one key or value in rawbytes.
func appendRaw(dst []byte, t conf.Type, value []byte) []byte {
	if t == conf.Bytes || t == conf.Typed || t == conf.Packed {
		return appendSized(dst, value)
	}
	at := len(dst)
	dst = AppendWritable(append(dst, 0, 0, 0, 0), t, value)
	binary.BigEndian.PutUint32(dst[at:], uint32(len(dst)-at-lengthSize))
	return dst
}

// rawScanner reads rawbytes.
type rawScanner struct {
	limit int
}

func (s rawScanner) scan(b *Batch, data []byte, final bool) (used int, err error) {
	b.KeyType, b.ValueType = conf.Bytes, conf.Bytes
	for used < len(data) && len(b.Pairs) < batchRecords {
		keyEnd, err := s.skip(data, used, s.limit)
		if err != nil {
			return used, err
		}
		keyStart := used + lengthSize
		end, err := s.skip(data, keyEnd, s.limit-(keyEnd-keyStart))
		if err != nil {
			return used, err
		}
		if end > len(data) {
			if final {
				return used, badStream("rawbytes", data, used, cutRecord(len(data)-used, end-used))
			}
			break
		}
		b.Pairs = append(b.Pairs, Pair{uint32(keyStart), uint32(keyEnd), uint32(keyEnd + lengthSize), uint32(end)})
		used = end
	}
	return used, nil
}

// skip returns the end of the key or value at data[at], which may have room
// bytes. An end beyond data is the earliest that it can be.
func (s rawScanner) skip(data []byte, at, room int) (int, error) {
	if at+lengthSize > len(data) {
		return at + lengthSize, nil
	}
	length := readLength(data[at:])
	if length < 0 || length > int64(room) {
		return 0, badStream("rawbytes", data, at, badLength(length, s.limit))
	}
	return at + lengthSize + int(length), nil
}
