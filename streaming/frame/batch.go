// Package frame converts between records and the bytes that cross a program's
// stdin and stdout.
//
// Records move in batches, so that no allocation, channel send or interface
// call is paid per record.
package frame

import "gomr/conf"

// Pair locates one record's key and value in its batch's Data.
type Pair struct {
	KeyStart, KeyEnd, ValueStart, ValueEnd uint32
}

// Batch is some consecutive records that have the same types.
type Batch struct {
	Data               []byte
	Pairs              []Pair
	KeyType, ValueType conf.Type
	// LineSeparator, unless empty, promises that Data is exactly these records
	// in order, each as key, LineSeparator, value, LF. An encoder that wants
	// the same then has nothing to copy.
	LineSeparator string
	// Framed promises likewise that Data is exactly these records in order:
	// Packed pairs each as its msgpack array, and others each as value, LF.
	Framed bool
}

// Key returns the key of record i.
func (b *Batch) Key(i int) []byte { return b.Data[b.Pairs[i].KeyStart:b.Pairs[i].KeyEnd] }

// Value returns the value of record i.
func (b *Batch) Value(i int) []byte { return b.Data[b.Pairs[i].ValueStart:b.Pairs[i].ValueEnd] }

// Reset empties a batch that owns its Data, for records of the given types.
func (b *Batch) Reset(key, value conf.Type) {
	*b = Batch{Data: b.Data[:0], Pairs: b.Pairs[:0], KeyType: key, ValueType: value}
}

// Append copies a record to the end of a batch that owns its Data.
func (b *Batch) Append(key, value []byte) {
	start := len(b.Data)
	b.Data = append(append(b.Data, key...), value...)
	middle := uint32(start + len(key))
	b.Pairs = append(b.Pairs, Pair{uint32(start), middle, middle, uint32(len(b.Data))})
}

// Source is a stream of records.
type Source interface {
	// Next returns at least one record, or an error: [io.EOF] after the last.
	// The batch is the source's own, and is valid until the next call.
	Next() (*Batch, error)
}

// Frames is a batch in encoded form: record i ends at Data[Ends[i]], where
// record i+1 starts.
type Frames struct {
	Data []byte
	Ends []uint32
	// KeyFirst promises that each frame starts with its key's own bytes.
	KeyFirst bool
}

// Frame returns the frame of record i.
func (f *Frames) Frame(i int) []byte {
	if i == 0 {
		return f.Data[:f.Ends[0]]
	}
	return f.Data[f.Ends[i-1]:f.Ends[i]]
}

// Encoder frames records.
type Encoder interface {
	// Encode returns frames that are valid until the next call, and no longer
	// than the batch is.
	Encode(b *Batch) (*Frames, error)
}
