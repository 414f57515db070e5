package frame

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sys/unix"

	"gomr/conf"
)

const (
	// bufferSize is the most that one read asks for, and batchRecords the most
	// records in a batch. Both keep a batch in the processor's cache.
	bufferSize   = 256 << 10
	batchRecords = 2048

	// growth is by how much the room for a long record grows. It can be steep
	// because pages cost nothing until bytes arrive in them.
	growth = 8
)

// A scanner finds one protocol's records.
type scanner interface {
	// scan adds to an empty batch up to batchRecords whole records from the
	// front of data, and returns how many bytes they take. The next call's data
	// starts with the rest, so a scanner may remember how far into it it got.
	//
	// A scanner that finds no record returns an error if data is final and not
	// empty, or is much longer than the record limit. Records that come with an
	// error precede the fault.
	scan(b *Batch, data []byte, final bool) (used int, err error)
}

// workspace is the memory that decoders hand on to each other.
type workspace struct {
	buffer []byte
	pairs  []Pair
}

var workspaces = sync.Pool{New: func() any {
	return &workspace{make([]byte, bufferSize), make([]Pair, 0, batchRecords)}
}}

// Decoder is a [Source] that cuts a stream of bytes into records. Its batches
// alias its buffer, and it hands on whole records without waiting for more.
type Decoder struct {
	r       io.Reader
	scanner scanner
	limit   int

	space      *workspace
	buffer     []byte // the workspace's, or a larger mapping
	start, end int    // the bytes of buffer that are read but not yet in a batch
	offset     int64  // where in the stream start is
	batch      Batch

	readErr error // what ended r
	err     error // what Next returns from now on
}

// NewDecoder returns a decoder of a program's stdout. A record whose key and
// value take more than recordLimit bytes is an error. Errors of r pass through
// unchanged. The caller must call [Decoder.Close].
func NewDecoder(r io.Reader, f conf.Framing, recordLimit int) *Decoder {
	var s scanner
	switch f.Protocol {
	case conf.Lines:
		s = &lineScanner{separator: f.Separator, keyFields: max(f.KeyFields, 1), limit: recordLimit}
	case conf.KeyLines:
		s = &lineScanner{limit: recordLimit}
	case conf.ValueLines:
		s = &lineScanner{exact: true, limit: recordLimit}
	case conf.Msgpack:
		s = &msgpackScanner{limit: recordLimit}
	case conf.TypedBytes:
		s = &typedScanner{limit: recordLimit}
	case conf.RawBytes:
		s = rawScanner{limit: recordLimit}
	default:
		panic(fmt.Sprintf("frame: protocol %d cannot be read", f.Protocol))
	}
	return newDecoder(r, s, recordLimit)
}

func newDecoder(r io.Reader, s scanner, limit int) *Decoder {
	space := workspaces.Get().(*workspace)
	return &Decoder{r: r, scanner: s, limit: limit, space: space, buffer: space.buffer}
}

// Next implements [Source].
func (d *Decoder) Next() (*Batch, error) {
	for d.err == nil {
		if d.start < d.end && d.scan() {
			return &d.batch, nil
		}
		if d.err == nil {
			d.err = d.fill()
		}
	}
	return nil, d.err
}

// scan makes a batch of the bytes at hand, and reports whether it has records.
func (d *Decoder) scan() bool {
	data := d.buffer[d.start:d.end]
	d.batch = Batch{Pairs: d.space.pairs}
	final := d.readErr == io.EOF //nolint:errorlint // A wrapped EOF is a failure, not an end.
	used, err := d.scanner.scan(&d.batch, data, final)
	if bad, ok := errors.AsType[*BadStreamError](err); ok {
		bad.Offset += d.offset
	}
	d.batch.Data = data[:used:used]
	d.start += used
	d.offset += int64(used)
	d.err = err
	return len(d.batch.Pairs) > 0
}

// fill moves the incomplete record to the front, and reads once behind it.
func (d *Decoder) fill() error {
	if d.readErr != nil {
		return d.readErr
	}
	if d.start > 0 {
		d.end = copy(d.buffer, d.buffer[d.start:d.end])
		d.start = 0
	}
	if d.end == len(d.buffer) {
		if err := d.grow(); err != nil {
			return err
		}
	}
	var n int
	n, d.readErr = d.r.Read(d.buffer[d.end:min(len(d.buffer), d.end+bufferSize)])
	d.end += n
	return nil
}

// grow makes room for a long record. The room is mapped outside Go's heap,
// where each outgrown buffer would stay until the next collection.
func (d *Decoder) grow() error {
	size := min(growth*len(d.buffer), d.limit+bufferSize)
	larger, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return fmt.Errorf("making room for a record of over %d bytes: %w", d.end, err)
	}
	copy(larger, d.buffer)
	d.unmap()
	d.buffer = larger
	return nil
}

func (d *Decoder) unmap() {
	if len(d.buffer) > bufferSize {
		_ = unix.Munmap(d.buffer) // It fails only for memory that is not a mapping.
	}
}

// Close gives up the decoder's memory, and leaves its reader open. Nothing may
// still be using the decoder, its last batch, or frames made from that batch.
// A second call does nothing.
func (d *Decoder) Close() {
	if d.space == nil {
		return
	}
	d.unmap()
	workspaces.Put(d.space)
	*d = Decoder{err: io.ErrClosedPipe}
}
