package streaming

import (
	"bytes"
	"fmt"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"

	"gomr/conf"
	"gomr/streaming/codec"
	"gomr/streaming/frame"
	"gomr/streaming/input"
)

// splitReader is one split's records, to be taken by Next or, as the mapper
// reads them, by nextBlock.
type splitReader struct {
	task     *task
	split    input.Split
	reader   *input.Reader
	encoder  frame.Encoder
	progress func(storedBytes int64)

	records int64
	// ends, if known, are where the records of the latest block end.
	ends []uint32
}

func (t *task) openSplit(split input.Split) (*splitReader, error) {
	reader, err := input.Open(t.ctx, t.host.Files, t.job.Input, split, t.job.RecordLimit)
	return &splitReader{task: t, split: split, reader: reader}, err
}

func (r *splitReader) close() { _ = r.reader.Close() }

func (r *splitReader) advance(records int) {
	if r.records += int64(records); r.progress != nil {
		r.progress(r.reader.Stats().StoredBytes)
	}
}

func (r *splitReader) Next() (*frame.Batch, error) {
	batch, err := r.reader.Next()
	if err == nil {
		r.advance(len(batch.Pairs))
	}
	return batch, err
}

func (r *splitReader) nextBlock() ([]byte, error) {
	stdin := r.task.job.Map.Stdin
	if stdin.Protocol == conf.ValueLines {
		lines, records, err := r.reader.NextValues()
		r.advance(records)
		return lines, err
	}
	batch, err := r.Next()
	if err != nil {
		return nil, err
	}
	if r.encoder == nil {
		r.encoder = frame.NewEncoder(stdin)
	}
	frames, err := r.encoder.Encode(batch)
	if err != nil {
		return nil, err
	}
	r.ends = frames.Ends
	return frames.Data, nil
}

// locate reads the split again, up to the last byte that a failed mapper read.
func (r *splitReader) locate(failure *Failure, p program, consumed int64) {
	t := r.task
	failure.Input = t.showPath(r.split.Pieces[0].Path)
	record, err := r.recordAt(max(consumed-1, 0))
	if err != nil {
		return
	}
	place := input.Locate(t.ctx, t.host.Files, t.job.Input, r.split, record)
	switch failure.Input = t.showPath(place.Path); {
	case consumed == 0:
		failure.Input += ", of which it read nothing"
	case place.Line > 0:
		failure.Input += ", at or before line " + humanize.Comma(place.Line)
	default:
		failure.Input += fmt.Sprintf(", at or before record %s of the split from byte %s", humanize.Comma(record), humanize.Comma(r.split.Pieces[0].Start))
	}
	if lines := r.replayInput(place); lines != "" {
		failure.Replay = lines + " | " + t.replayCommand(p.stage.Argv)
	}
}

// recordAt returns the number, from 1, of the record that holds the mapper's
// byte at offset, or of a later one if records hold line ends.
func (r *splitReader) recordAt(offset int64) (int64, error) {
	again, err := r.task.openSplit(r.split)
	if err != nil {
		return 0, err
	}
	defer again.close()
	for r.task.ctx.Err() == nil {
		before := again.records
		block, err := again.nextBlock()
		switch {
		case err != nil:
			return 0, err
		case offset >= int64(len(block)):
			offset -= int64(len(block))
		case again.ends != nil:
			index, _ := slices.BinarySearch(again.ends, uint32(offset)+1)
			return before + int64(index) + 1, nil
		default:
			return min(before+int64(bytes.Count(block[:offset], []byte{'\n'}))+1, again.records), nil
		}
	}
	return 0, r.task.ctx.Err()
}

// replayInput returns a shell command that prints the split up to place, if there is a simple one.
func (r *splitReader) replayInput(place input.Place) string {
	job := r.task.job
	if job.Map.Stdin.Protocol != conf.ValueLines || job.Input.Delimiter != "" || len(r.split.Pieces) > 1 {
		return ""
	}
	path := shellescape.Quote(r.task.showPath(place.Path))
	if place.End > place.Start {
		return fmt.Sprintf("tail -c +%d <%s | head -c %d", place.Start+1, path, place.End-place.Start)
	}
	tool := map[conf.Codec]string{conf.Gzip: "gzip", conf.Bzip2: "bzip2", conf.Zstd: "zstd"}[codec.ForPath(place.Path)]
	if tool == "" || place.Line == 0 {
		return ""
	}
	return fmt.Sprintf("%s -dc <%s | head -n %d", tool, path, place.Line)
}
