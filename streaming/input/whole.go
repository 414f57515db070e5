package input

import (
	"errors"
	"io"
	"strings"

	"gomr/conf"
	"gomr/streaming/frame"
)

// wholeFile gives a file as one record, in blocks.
type wholeFile struct {
	w     *window
	begun bool
}

// readBlock returns the next bytes, and counts the record with the first, even if there are none.
func (f *wholeFile) readBlock() (block []byte, records int, err error) {
	w := f.w
	if err := w.require(1); err != nil {
		return nil, 0, err
	}
	block = w.data
	w.advance(len(block))
	switch {
	case !f.begun:
		f.begun = true
		return block, 1, nil
	case len(block) == 0:
		return nil, 0, io.EOF
	default:
		return block, 0, nil
	}
}

// Read implements batchReader.
func (*wholeFile) Read(*frame.Batch) error {
	return errors.New("with `records: file` it can only go to the stdin of a `map` command that reads text")
}

// readPaths fills a batch with the paths of the first pieces, and returns the other pieces.
func readPaths(b *frame.Batch, pieces []Piece) ([]Piece, error) {
	if len(pieces) == 0 {
		return nil, io.EOF
	}
	b.Reset(conf.Long, conf.Text)
	var zero [8]byte
	for ; len(pieces) > 0 && len(b.Pairs) < batchRecords; pieces = pieces[1:] {
		if strings.Contains(pieces[0].Path, "\n") {
			return nil, fileError(strings.ReplaceAll(pieces[0].Shown(), "\n", `\n`),
				errors.New("its path holds a line end, so with `records: paths` it would read as two; rename it"))
		}
		b.Append(zero[:], []byte(pieces[0].Path))
	}
	return pieces, nil
}
