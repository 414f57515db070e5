package output

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"gomr/dfs"
)

const (
	backlogMemory = 4 << 20

	// In memory, each record follows the offset of its queue's next record and
	// its own size. In the file, each segment follows its queue's number and its
	// own size. Both are two little-endian uint32s.
	labelSize = 8
	// noQueue is the number that ends a run.
	noQueue = math.MaxUint32
)

// backlog keeps numbered queues of records in bounded memory and one file.
// Whenever the memory is full it becomes a run of the file: a segment for each
// queue that has records, in order of number.
type backlog struct {
	ctx    context.Context
	files  dfs.FileSystem
	path   string
	budget int

	memory []byte
	queues []queue

	runs   []run
	writer *bufferedFile
	reader dfs.File
}

// queue is a chain of records in memory, unless its size is 0.
type queue struct{ first, last, size uint32 }

// run stands at the next segment of a run, of which it has read the label.
type run struct {
	offset      int64
	queue, size uint32
}

func appendLabel(dst []byte, first, second uint32) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, first), second)
}

func parseLabel(label []byte) (first, second uint32) {
	return binary.LittleEndian.Uint32(label), binary.LittleEndian.Uint32(label[4:])
}

// add appends a record, which is not empty, to a queue that is known or the next in number.
func (b *backlog) add(number int, record []byte) error {
	if len(b.memory) > 0 && len(b.memory)+labelSize+len(record) > b.budget {
		if err := b.spill(); err != nil {
			return err
		}
	}
	if number == len(b.queues) {
		b.queues = append(b.queues, queue{})
	}
	q, at := &b.queues[number], uint32(len(b.memory))
	if q.size == 0 {
		q.first = at
	} else {
		binary.LittleEndian.PutUint32(b.memory[q.last:], at)
	}
	q.last, q.size = at, q.size+uint32(len(record))
	if b.memory == nil {
		b.memory = make([]byte, 0, b.budget) // its pages cost nothing until they are used
	}
	b.memory = append(appendLabel(b.memory, 0, uint32(len(record))), record...)
	return nil
}

// drainMemory empties a queue's chain into write.
func (b *backlog) drainMemory(q *queue, write func([]byte) error) error {
	for q.size > 0 {
		next, size := parseLabel(b.memory[q.first:])
		if err := write(b.memory[q.first+labelSize:][:size]); err != nil {
			return err
		}
		q.first, q.size = next, q.size-size
	}
	return nil
}

func (b *backlog) spill() error {
	if b.writer == nil {
		file, err := b.files.Create(b.ctx, b.path)
		if err != nil {
			return err
		}
		b.writer = newBufferedFile(file)
	}
	write := func(data []byte) error {
		_, err := b.writer.Write(data)
		return err
	}
	b.runs = append(b.runs, run{offset: b.writer.size})
	label := make([]byte, 0, labelSize)
	for number := range b.queues {
		q := &b.queues[number]
		if q.size == 0 {
			continue
		}
		if err := write(appendLabel(label, uint32(number), q.size)); err != nil {
			return err
		}
		if err := b.drainMemory(q, write); err != nil {
			return err
		}
	}
	b.memory = b.memory[:0]
	return write(appendLabel(label, noQueue, 0))
}

// drain gives a queue's records to write, in order and perhaps several at a time.
// It is called for each queue in turn, once nothing more is added.
func (b *backlog) drain(number int, write func([]byte) error) error {
	if len(b.runs) == 0 {
		return b.drainMemory(&b.queues[number], write)
	}
	if b.reader == nil {
		if err := b.startReading(); err != nil {
			return err
		}
	}
	for i := range b.runs {
		if b.runs[i].queue != uint32(number) {
			continue
		}
		segment, err := b.readSegment(&b.runs[i])
		if err != nil {
			return err
		}
		if err := write(segment); err != nil {
			return err
		}
	}
	return nil
}

// startReading moves the last records to the file, which frees the memory to read it into.
func (b *backlog) startReading() error {
	if err := b.spill(); err != nil {
		return err
	}
	if err := b.writer.commit(); err != nil {
		return err
	}
	reader, err := b.files.Open(b.ctx, b.path)
	if err != nil {
		return err
	}
	b.reader = reader
	for i := range b.runs {
		if _, err := b.readSegment(&b.runs[i]); err != nil { // an empty one, for the label
			return err
		}
	}
	return nil
}

// readSegment returns a run's next segment, and reads the label after it in the same call.
func (b *backlog) readSegment(r *run) ([]byte, error) {
	size := int(r.size)
	b.memory = slices.Grow(b.memory[:0], size+labelSize)[:size+labelSize]
	if n, err := b.reader.ReadAt(b.memory, r.offset); n < len(b.memory) {
		if errors.Is(err, io.EOF) {
			err = errors.New("the temporary file " + b.path + " is cut short")
		}
		return nil, err
	}
	r.offset += int64(len(b.memory))
	r.queue, r.size = parseLabel(b.memory[size:])
	return b.memory[:size], nil
}

func (b *backlog) discard() {
	if b.reader != nil {
		_ = b.reader.Close()
	}
	if b.writer != nil {
		b.writer.discard()
		_ = b.files.RemoveAll(context.WithoutCancel(b.ctx), b.path) // else it goes with the attempt's folder
	}
	*b = backlog{}
}
