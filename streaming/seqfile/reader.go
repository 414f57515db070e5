package seqfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"gomr/conf"
	"gomr/streaming/codec"
	"gomr/streaming/frame"
)

const (
	readSize     = 64 << 10
	batchRecords = 2048
	batchBytes   = 256 << 10
	// lengthsSize is the most by which a stored key and value outgrow their contents.
	lengthsSize = 2 * maxVLongSize
)

// The parts of a block, in stored order.
const (
	keySizes = iota
	keys
	valueSizes
	values
	blockParts
)

// Reader reads the records between two sync points.
type Reader struct {
	header    Header
	file      io.ReaderAt
	size, end int64
	limit     int
	stored    stream
	entry     int64 // the offset of the current record or block

	// A block's parts are decompressed side by side as its records are read,
	// so its size does not matter. Compressed records use only the values.
	decompressors [blockParts]*codec.Reader
	parts         [blockParts]stream
	pending       int // records left in the block

	storedValue io.LimitedReader
	value       bytes.Buffer
}

// NewReader returns a reader of a file of the given size, from start to end.
// Each of those is one of the file's two ends, or the offset of a sync point.
func NewReader(file io.ReaderAt, size, start, end int64, recordLimit int) (*Reader, error) {
	header, err := ReadHeader(file, size)
	if err != nil {
		return nil, err
	}
	r := &Reader{header: header, file: file, size: size, end: end, limit: recordLimit}
	r.stored.in = bufio.NewReaderSize(nil, int(min(readSize, size)))
	r.seek(max(start, header.Size))
	return r, nil
}

func (r *Reader) seek(offset int64) {
	r.stored.in.Reset(io.NewSectionReader(r.file, offset, r.size-offset))
	r.stored.offset = offset
}

// Offset returns how far into the file reading has come.
func (r *Reader) Offset() int64 { return r.stored.offset }

// Release gives up the reader's decompressors.
func (r *Reader) Release() {
	for i, decompressor := range r.decompressors {
		if decompressor != nil {
			decompressor.Release()
			r.decompressors[i] = nil
		}
	}
}

// Read replaces b's records with at least one more, or returns an error:
// [io.EOF] after the last.
func (r *Reader) Read(b *frame.Batch) error {
	b.Reset(r.header.KeyType, r.header.ValueType)
	for r.stored.err == nil && len(b.Pairs) < batchRecords && len(b.Data) < batchBytes {
		if r.pending > 0 {
			r.readFromBlock(b)
			continue
		}
		if r.stored.offset >= r.end {
			break
		}
		r.entry = r.stored.offset
		if r.header.Blocks {
			r.startBlock()
		} else {
			r.readRecord(b)
		}
		if r.stored.offset > r.end {
			r.stored.fail(fmt.Errorf("it runs over the sync marker at byte %d, where the file was split; unless the file is damaged, a split size above its own will read it", r.end))
		}
	}
	switch {
	case r.stored.err != nil:
		return fmt.Errorf("in the SequenceFile's entry at byte %d: %w", r.entry, r.stored.err)
	case len(b.Pairs) == 0:
		return io.EOF
	default:
		return nil
	}
}

// readSync reads a sync point, and reports whether there was one.
func (r *Reader) readSync() bool {
	next, err := r.stored.in.Peek(len(syncEscape))
	if err != nil {
		r.stored.fail(err)
	}
	if string(next) != syncEscape {
		return false
	}
	if !bytes.Equal(r.stored.take(syncSize), r.header.Sync) {
		r.stored.fail(errors.New("the sync marker differs from the header's"))
	}
	return true
}

func (r *Reader) readRecord(b *frame.Batch) {
	if r.readSync() {
		return
	}
	size, keySize := int64(r.stored.uint32()), int64(r.stored.uint32())
	if keySize > size || size > r.size-r.stored.offset {
		r.stored.fail(errCut)
		return
	}
	compressed := r.header.Codec != conf.Uncompressed
	if !r.admit(keySize) || !compressed && !r.admit(size) {
		return
	}
	start := len(b.Data)
	r.appendField(b, b.KeyType, r.stored.take(int(keySize)))
	middle := len(b.Data)
	if compressed {
		r.appendField(b, b.ValueType, r.decompressValue(size-keySize))
	} else {
		r.appendField(b, b.ValueType, r.stored.take(int(size-keySize)))
	}
	r.endRecord(b, start, middle)
}

func (r *Reader) decompressValue(size int64) []byte {
	r.storedValue = io.LimitedReader{R: r.stored.in, N: size}
	r.stored.offset += size
	r.value.Reset()
	expanded := io.LimitReader(r.decompress(values, &r.storedValue, size), int64(r.limit)+lengthsSize+1)
	if _, err := r.value.ReadFrom(expanded); err != nil {
		r.stored.fail(err)
	}
	r.admit(int64(r.value.Len()))
	return r.value.Bytes()
}

// decompress points one part's decompressor at size stored bytes.
func (r *Reader) decompress(part int, stored io.Reader, size int64) io.Reader {
	switch {
	case size == 0: // some of Hadoop's codecs store nothing for nothing
		return stored
	case r.decompressors[part] == nil:
		r.decompressors[part] = codec.NewReader(r.header.Codec, stored)
	default:
		r.decompressors[part].Reset(stored)
	}
	return r.decompressors[part]
}

func (r *Reader) startBlock() {
	if !r.readSync() {
		r.stored.fail(errors.New("a block lacks its sync marker"))
	}
	r.pending = r.stored.size()
	for i := range r.parts {
		size := int64(r.stored.size())
		if size > r.size-r.stored.offset {
			r.stored.fail(errCut)
			return
		}
		if r.parts[i].in == nil {
			r.parts[i].in = bufio.NewReader(nil)
		}
		r.parts[i].in.Reset(r.decompress(i, io.NewSectionReader(r.file, r.stored.offset, size), size))
		if size <= int64(r.stored.in.Buffered()) {
			r.stored.skip(int(size))
		} else {
			r.seek(r.stored.offset + size)
		}
	}
	r.checkBlock()
}

func (r *Reader) readFromBlock(b *frame.Batch) {
	keySize, valueSize := r.parts[keySizes].size(), r.parts[valueSizes].size()
	if !r.admit(int64(keySize) + int64(valueSize)) {
		return
	}
	key, value := r.parts[keys].take(keySize), r.parts[values].take(valueSize)
	r.adoptPartErrors()
	start := len(b.Data)
	r.appendField(b, b.KeyType, key)
	middle := len(b.Data)
	r.appendField(b, b.ValueType, value)
	r.endRecord(b, start, middle)
	r.pending--
	r.checkBlock()
}

// checkBlock makes sure that a block's parts end with its last record.
func (r *Reader) checkBlock() {
	if r.pending > 0 {
		return
	}
	for i := range r.parts {
		r.parts[i].expectEnd()
	}
	r.adoptPartErrors()
}

func (r *Reader) adoptPartErrors() {
	for i := range r.parts {
		if err := r.parts[i].err; err != nil {
			r.stored.fail(err)
		}
	}
}

// admit refuses a stored size that no record within the limit can have.
func (r *Reader) admit(size int64) bool {
	if size > int64(r.limit)+lengthsSize {
		r.stored.fail(&frame.RecordLimitError{Limit: r.limit})
	}
	return r.stored.err == nil
}

func (r *Reader) appendField(b *frame.Batch, t conf.Type, stored []byte) {
	if r.stored.err != nil {
		return
	}
	data, err := frame.ParseWritable(b.Data, t, stored)
	if err != nil {
		r.stored.fail(err)
		return
	}
	b.Data = data
}

func (r *Reader) endRecord(b *frame.Batch, start, middle int) {
	if len(b.Data)-start > r.limit {
		r.stored.fail(&frame.RecordLimitError{Limit: r.limit})
	}
	b.Pairs = append(b.Pairs, frame.Pair{
		KeyStart: uint32(start), KeyEnd: uint32(middle), ValueStart: uint32(middle), ValueEnd: uint32(len(b.Data)),
	})
}
