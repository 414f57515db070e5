package streaming

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"

	"gomr/conf"
	"gomr/streaming/shuffle"
)

const (
	mergeBlockSize = 256 << 10
	// blocksAhead is how far a merge runs ahead of its reader, on another core.
	blocksAhead = 8
)

var mergeBlocks = sync.Pool{New: func() any { return new([mergeBlockSize]byte) }}

// merge is one partition's sorted frames, to be taken by nextBlock or by Read.
// The Merger's own methods are for after the last of them.
type merge struct {
	*shuffle.Merger
	task     *task
	query    shuffle.Query
	progress func(share float64)

	ahead   chan mergeBlock // nil until the first block is asked for
	stop    chan struct{}
	current mergeBlock
	unread  []byte // of current, for Read
}

type mergeBlock struct {
	buffer  *[mergeBlockSize]byte
	size    int
	records int64 // up to its end
	err     error // follows its bytes
}

func (b *mergeBlock) release() {
	if b.buffer != nil {
		mergeBlocks.Put(b.buffer)
		b.buffer = nil
	}
}

func (t *task) openMerge(query shuffle.Query) (*merge, error) {
	merger, err := shuffle.Merge(t.ctx, t.host.Chunks, query, t.shuffleLimits())
	return &merge{Merger: merger, task: t, query: query}, err
}

func (m *merge) fillBlock() mergeBlock {
	block := mergeBlock{buffer: mergeBlocks.Get().(*[mergeBlockSize]byte)}
	block.size, block.err = m.Merger.Read(block.buffer[:])
	block.records = m.RecordsRead()
	return block
}

// nextBlock returns bytes that are valid until its next call.
func (m *merge) nextBlock() ([]byte, error) {
	switch m.current.release(); {
	case m.current.err != nil:
		return nil, m.current.err
	case m.ahead != nil:
		m.current = <-m.ahead
	default:
		// A partition that fits in one block is not worth a goroutine.
		if m.current = m.fillBlock(); m.current.err == nil {
			m.ahead, m.stop = make(chan mergeBlock, blocksAhead), make(chan struct{})
			go m.runAhead()
		}
	}
	if m.current.size == 0 {
		return nil, m.current.err
	}
	if m.progress != nil {
		m.progress(min(1, float64(m.current.records)/float64(max(m.Records, 1))))
	}
	return m.current.buffer[:m.current.size], nil
}

func (m *merge) runAhead() {
	defer close(m.ahead)
	for {
		block := m.fillBlock()
		select {
		case m.ahead <- block:
		case <-m.stop:
			return
		}
		if block.err != nil {
			return
		}
	}
}

func (m *merge) Read(p []byte) (n int, err error) {
	if len(m.unread) == 0 {
		if m.unread, err = m.nextBlock(); err != nil {
			return 0, err
		}
	}
	n = copy(p, m.unread)
	m.unread = m.unread[n:]
	return n, nil
}

// halt stops the merge where it is, and forgets its blocks.
func (m *merge) halt() {
	if m.ahead != nil {
		close(m.stop)
		for block := range m.ahead {
			block.release()
		}
		m.ahead = nil
	}
	m.current.release()
	m.current, m.unread = mergeBlock{}, nil
}

func (m *merge) close() {
	m.halt()
	m.Close()
}

// locate merges again, up to the last byte that a failed program read.
func (m *merge) locate(failure *Failure, p program, consumed int64) {
	m.halt()
	t := m.task
	failure.Input = "partition " + humanize.Comma(int64(t.index)) + " of the sorted map output"
	if p.role == Combiner {
		failure.Input = "partition " + humanize.Comma(int64(m.query.Partition)) + " of the mapper's sorted output for " + t.showSplit()
	}
	if m.Empty {
		failure.Input += ", which is empty"
		failure.Hints = append(failure.Hints, "A reducer must accept an empty input: it gets one when no key falls in its partition.")
	}
	stdin := p.stage.Stdin
	if consumed == 0 || !slices.Contains([]conf.Protocol{conf.Lines, conf.KeyLines, conf.ValueLines}, stdin.Protocol) {
		return
	}
	if m.progress = nil; m.Restart(t.ctx) != nil {
		return
	}
	defer m.halt()
	if number, line, err := lineAt(m, consumed-1); err == nil {
		failure.Input += ", at or before line " + humanize.Comma(number) + ": " + string(line)
	}
}

// lineAt returns the number and the start of the line that holds a stream's byte at offset.
func lineAt(m *merge, offset int64) (number int64, start []byte, err error) {
	for number = 1; m.task.ctx.Err() == nil; {
		block, err := m.nextBlock()
		if errors.Is(err, io.EOF) {
			return number, start, nil
		} else if err != nil {
			return 0, nil, err
		}
		before := block[:min(max(offset, 0), int64(len(block)))]
		offset -= int64(len(block))
		if end := bytes.LastIndexByte(before, '\n'); end >= 0 {
			number += int64(bytes.Count(before, []byte{'\n'}))
			start, block = nil, block[end+1:]
		}
		line, _, ended := bytes.Cut(block, []byte{'\n'})
		if start = append(start, line[:min(len(line), shuffle.ShownKeySize-len(start))]...); ended {
			return number, start, nil
		}
	}
	return 0, nil, m.task.ctx.Err()
}
