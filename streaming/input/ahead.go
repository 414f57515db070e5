package input

import (
	"bytes"
	"io"

	"gomr/streaming/codec"
)

// blocksAhead is how far decompressing may get ahead, which evens out the waits for a chunk's writes.
const blocksAhead = 4

// textAhead decompresses a file on a goroutine of its own, so that finding and
// storing its records takes no time from that.
type textAhead struct {
	full, free chan []byte
	stopped    chan struct{}
	// err is what ended the text, once full is closed.
	err error
}

// decompressAhead starts on at most so many bytes of a file's text. The file is its own until stop.
func decompressAhead(file *storedFile, most int64, progress func(share float64)) *textAhead {
	t := &textAhead{full: make(chan []byte, blocksAhead), free: make(chan []byte, blocksAhead), stopped: make(chan struct{})}
	for range blocksAhead {
		t.free <- nil
	}
	go func() {
		defer close(t.full)
		decompressor := codec.NewReader(codec.ForPath(file.piece.Path), file)
		defer decompressor.Release()
		for text := io.LimitReader(decompressor, most); t.err == nil; {
			select {
			case block := <-t.free:
				block, t.err = readBlock(text, block)
				progress(float64(file.next) / float64(max(file.piece.Size, 1)))
				t.full <- block
			case <-t.stopped:
				return
			}
		}
	}()
	return t
}

// readBlock fills a block, which it makes if it is nil, unless an error comes first.
func readBlock(from io.Reader, block []byte) (_ []byte, err error) {
	if block == nil {
		block = make([]byte, blockSize)
	}
	n := 0
	for n < len(block) && err == nil {
		var more int
		more, err = from.Read(block[n:])
		n += more
	}
	return block[:n], err
}

// addTo appends the next block to a buffer, or returns an error: [io.EOF] after the last.
func (t *textAhead) addTo(buffer *bytes.Buffer) error {
	block, more := <-t.full
	if !more {
		return t.err
	}
	buffer.Write(block)
	t.free <- block
	return nil
}

// stop returns once the file is no longer being read.
func (t *textAhead) stop() {
	close(t.stopped)
	for more := true; more; {
		_, more = <-t.full
	}
}
