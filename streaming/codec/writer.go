package codec

import (
	"io"
	"sync"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"gomr/conf"
)

const zstdWindow = 2 << 20

type encoder interface {
	io.WriteCloser
	Reset(io.Writer)
}

// Writer compresses one member. Its bytes depend only on the bytes written,
// not on how they were divided among calls.
type Writer struct {
	codec   conf.Codec
	encoder encoder
}

var writers [len(formats)]sync.Pool

// NewWriter returns a writer to target. The codec is not Uncompressed.
func NewWriter(c conf.Codec, target io.Writer) (*Writer, error) {
	w, ok := writers[c].Get().(*Writer)
	if !ok {
		made, err := newEncoder(c)
		if err != nil {
			return nil, err
		}
		w = &Writer{codec: c, encoder: made}
	}
	w.Reset(target)
	return w, nil
}

func newEncoder(c conf.Codec) (encoder, error) {
	switch c {
	case conf.Gzip:
		return gzip.NewWriter(nil), nil
	case conf.Deflate:
		return zlib.NewWriter(nil), nil
	case conf.Bzip2:
		made, err := bzip2.NewWriter(nil, &bzip2.WriterConfig{Level: bzip2.BestCompression})
		return bzip2Encoder{made}, err
	default:
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindow), zstd.WithZeroFrames(true))
	}
}

// Write implements [io.Writer].
func (w *Writer) Write(p []byte) (int, error) { return w.encoder.Write(p) }

// Finish ends the member, which is valid even if nothing was written.
func (w *Writer) Finish() error { return w.encoder.Close() }

// Reset starts a new member.
func (w *Writer) Reset(target io.Writer) { w.encoder.Reset(target) }

// Release gives the writer up for reuse, finished or not.
func (w *Writer) Release() { writers[w.codec].Put(w) }

type bzip2Encoder struct{ *bzip2.Writer }

// Reset drops a result that the library never sets.
func (e bzip2Encoder) Reset(target io.Writer) { _ = e.Writer.Reset(target) }
