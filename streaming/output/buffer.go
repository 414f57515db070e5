package output

import (
	"bufio"
	"sync"

	"gomr/dfs"
)

const (
	bufferSize = 128 << 10
	// directSize is the size from which a copy costs more than a call of its own.
	directSize = 32 << 10
)

var buffers sync.Pool

// bufferedFile gathers small writes, and passes large ones on uncopied. After
// a failure it refuses everything, so a file with a gap is never committed.
type bufferedFile struct {
	file   dfs.Writer
	buffer *bufio.Writer
	size   int64
	err    error
}

func newBufferedFile(file dfs.Writer) *bufferedFile {
	buffer, ok := buffers.Get().(*bufio.Writer)
	if !ok {
		buffer = bufio.NewWriterSize(nil, bufferSize)
	}
	buffer.Reset(file)
	return &bufferedFile{file: file, buffer: buffer}
}

func (f *bufferedFile) Write(data []byte) (n int, err error) {
	if f.err != nil {
		return 0, f.err
	}
	if len(data) < directSize {
		n, f.err = f.buffer.Write(data)
	} else if f.err = f.buffer.Flush(); f.err == nil {
		n, f.err = f.file.Write(data)
	}
	f.size += int64(n)
	return n, f.err
}

func (f *bufferedFile) commit() error {
	if f.err != nil {
		return f.err
	}
	if err := f.buffer.Flush(); err != nil {
		return err
	}
	return f.file.Commit()
}

// discard ends the use of f, and removes the file unless it was committed.
func (f *bufferedFile) discard() {
	f.file.Discard()
	f.buffer.Reset(nil)
	buffers.Put(f.buffer)
}
