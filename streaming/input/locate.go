package input

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"gomr/conf"
	"gomr/dfs"
)

// noLimit admits any record that a job can have read.
const noLimit = math.MaxInt32 - 2*blockSize

// Place is where a record lies.
type Place struct {
	// Path is where the bytes are, and Name is what users know the file as.
	Path, Name string
	// Line is the line of the whole file on which the record starts, counted
	// from 1, or 0 if that is unknown.
	Line int64
	// Start and End are the offsets of the bytes from the piece's first record
	// through this one, in the plain text file at Path. Otherwise both are 0.
	Start, End int64
}

// Locate finds a split's Nth record, counted from 1, or as much as can be told
// of it. It counts as a [Reader] does, where a repeated header is the first. It
// may read the file from its start, so it is for failures only.
func Locate(ctx context.Context, files dfs.FileSystem, in conf.Input, split Split, record int64) Place {
	if in.Header == conf.RepeatHeader && !isPerFile(in) {
		if record == 1 {
			in.Header, in.Sample, split = conf.NoHeader, 0, split.wholeFiles()
		} else {
			record--
		}
	}
	var place Place
	for _, piece := range split.Pieces {
		place = Place{Path: piece.Path, Name: piece.Shown()}
		if record < 1 || isSequence(in) {
			break
		}
		if isPerFile(in) {
			record--
			if record == 0 {
				break
			}
			continue
		}
		found, err := findRecord(ctx, files, in, piece, record)
		if errors.Is(err, io.EOF) {
			record -= found.count
			continue
		}
		if err == nil && in.Format != conf.MsgpackInput {
			place.Line = lineAt(ctx, files, in, piece, found.start)
			if codecOf(in, piece.Path) == conf.Uncompressed {
				place.Start, place.End = found.first, found.end
			}
		}
		break
	}
	return place
}

// wholeFiles returns a split of all of each piece's file.
func (s Split) wholeFiles() Split {
	pieces := slices.Clone(s.Pieces)
	for i := range pieces {
		pieces[i] = pieces[i].whole()
	}
	return Split{Pieces: pieces}
}

// span describes the first records of a piece.
type span struct {
	count      int64
	first      int64 // the offset of the first record
	start, end int64 // the offsets of the last
}

// findRecord passes a piece's first n records, or returns [io.EOF] if it has fewer.
func findRecord(ctx context.Context, files dfs.FileSystem, in conf.Input, piece Piece, n int64) (span, error) {
	p, err := openPiece(ctx, files, in, piece, noLimit, nil)
	if err != nil {
		return span{}, err
	}
	defer func() { _ = p.close() }()
	var s span
	for p.msgpack != nil && s.count < n {
		batch, err := p.msgpack.next(batchRecords)
		if err != nil {
			return s, err
		}
		s.count += int64(len(batch.Pairs))
	}
	for ; s.count < n; s.count++ {
		if s.start, err = p.passRecord(); err != nil {
			return s, err
		}
		if s.count == 0 {
			s.first = s.start
		}
	}
	s.end = p.w.offset
	return s, nil
}

// passRecord moves past one record of text, and returns where it started.
func (p *pieceReader) passRecord() (int64, error) {
	if p.xml != nil {
		record, err := p.xml.next()
		return p.w.offset - int64(len(record)), err
	}
	_, offset, err := p.lines.next()
	return offset, err
}

// lineAt returns the number of the line that holds a byte of the file's text, or 0.
func lineAt(ctx context.Context, files dfs.FileSystem, in conf.Input, piece Piece, offset int64) int64 {
	var lines conf.Input
	if isNative(in) {
		lines = conf.Input{Format: conf.DelimitedInput, Delimiter: "\n"}
	}
	// The lines that start at or before the byte are the records of a piece that ends with it.
	if !piece.Expanded || offset < piece.Start {
		piece = piece.whole()
		piece.Length = offset + 1
	}
	p, err := openPiece(ctx, files, lines, piece, noLimit, nil)
	if err != nil {
		return 0
	}
	defer func() { _ = p.close() }()
	p.lines.end = offset + 1
	line := piece.Lines
	for p.w.offset <= offset {
		if _, count := p.lines.takeBlock(); count > 0 {
			line += int64(count)
			continue
		}
		before := p.w.offset
		if p.lines.skipLine(offset+1) != nil || p.w.offset == before {
			return 0
		}
		line++
	}
	return line
}
