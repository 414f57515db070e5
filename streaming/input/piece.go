package input

import (
	"bytes"
	"context"
	"math"

	"gomr/conf"
	"gomr/dfs"
	"gomr/streaming/codec"
	"gomr/streaming/frame"
	"gomr/streaming/seqfile"
)

// usualRatio is a guess at how much compressed text expands.
const usualRatio = 4

// batchReader replaces a batch's records with at least one more, or returns an
// error: [io.EOF] after the last.
type batchReader interface {
	Read(b *frame.Batch) error
}

// pieceReader is an open piece.
type pieceReader struct {
	file    *storedFile
	records batchReader // one of the next three

	lines    *lineScanner
	xml      *xmlScanner
	sequence *seqfile.Reader

	w            *window // nil for a SequenceFile
	decompressor *codec.Reader
	warning      string
}

func openPiece(ctx context.Context, files dfs.FileSystem, in conf.Input, piece Piece, limit int) (*pieceReader, error) {
	file, err := openStored(ctx, files, piece)
	if err != nil {
		return nil, err
	}
	p := &pieceReader{file: file}
	if isSequence(in) {
		p.sequence, err = seqfile.NewReader(file, piece.Size, piece.Start, piece.Start+piece.Length, limit)
		p.records = p.sequence
	} else {
		err = p.openText(in, limit)
	}
	if err != nil {
		_ = p.close()
		return nil, err
	}
	return p, nil
}

func (p *pieceReader) openText(in conf.Input, limit int) (err error) {
	piece := p.file.piece
	start, end := piece.Start, piece.Start+piece.Length
	switch c := codec.ForPath(piece.Path); {
	case c != conf.Uncompressed:
		p.decompressor = codec.NewReader(c, p.file)
		p.w, end = &window{source: p.decompressor, until: usualRatio * piece.Size}, math.MaxInt64
	case start > 0 && cutsAnywhere(in):
		p.w = p.file.window(start-1, end)
	default:
		p.w = p.file.window(start, end)
	}
	p.w.most = limit
	if err := p.w.fill(); err != nil {
		return err
	}
	if start == 0 {
		p.warning = warnOfEncoding(piece.Path, p.w.data)
	}
	if in.Format == conf.XMLInput {
		p.xml = newXMLScanner(p.w, in, end, limit)
		p.records = p.xml
		return nil
	}
	p.lines, err = newLineScanner(p.w, in, start, end, limit)
	p.records = p.lines
	return err
}

// warnOfEncoding says why a file that starts so is unlikely to be the text
// that the job expects. Hadoop passes such bytes on, and so does gomr.
func warnOfEncoding(path string, start []byte) string {
	switch {
	case bytes.HasPrefix(start, []byte("\xff\xfe")), bytes.HasPrefix(start, []byte("\xfe\xff")):
		return "input " + path + " starts with a UTF-16 byte order mark, and mappers get its bytes unconverted; " +
			"convert it with iconv -f UTF-16 -t UTF-8"
	case bytes.HasPrefix(start, []byte("\x1f\x8b\x08")) && codec.ForPath(path) == conf.Uncompressed:
		return "input " + path + " holds gzip data, and mappers get it still compressed; give it a name that ends in .gz"
	default:
		return ""
	}
}

// storedBytes returns how much of the piece has been read.
func (p *pieceReader) storedBytes() int64 {
	reached := p.file.next
	if p.sequence != nil {
		reached = p.sequence.Offset()
	}
	return min(max(reached-p.file.piece.Start, 0), p.file.piece.Length)
}

func (p *pieceReader) dropped() int64 {
	if p.lines == nil {
		return 0
	}
	return p.lines.dropped
}

func (p *pieceReader) close() error {
	if p.sequence != nil {
		p.sequence.Release()
	}
	if p.decompressor != nil {
		p.decompressor.Release()
	}
	if p.w != nil {
		p.w.release()
	}
	return p.file.Close()
}
