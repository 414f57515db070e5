package streaming

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"gomr/conf"
	"gomr/streaming/frame"
	"gomr/streaming/input"
)

// splitReader is one split's records, to be taken by Next or, as the mapper
// reads them, by nextBlock.
type splitReader struct {
	task     *task
	split    input.Split
	reader   *input.Reader
	progress func(storedBytes int64)
	// keep and filter are nil if all records are wanted.
	keep   subset
	filter *filter

	encoder frame.Encoder
	records int64
}

// headers returns how many of a split's first records go to every mapper, and are no input of its own.
func (t *task) headers() int64 {
	if t.attempt.Phase == Map && t.source.Input.Header == conf.RepeatHeader {
		return 1
	}
	return 0
}

func (t *task) openSplit(split input.Split) (*splitReader, error) {
	reader, err := input.Open(t.ctx, t.host.Files, t.source.Input, split, t.step.RecordLimit)
	r := &splitReader{task: t, split: split, reader: reader}
	if wanted, some := t.subsets[t.index]; some {
		r.keep = subset{{0, t.headers()}}
		for _, sp := range wanted {
			r.keep = append(r.keep, span{sp.first + t.headers(), sp.end + t.headers()})
		}
		r.filter = &filter{source: reader, keep: r.keep}
	}
	return r, err
}

func (r *splitReader) close() { _ = r.reader.Close() }

func (r *splitReader) advance(records int) {
	if r.records += int64(records); r.progress != nil {
		r.progress(r.reader.Stats().StoredBytes)
	}
}

func (r *splitReader) Next() (*frame.Batch, error) {
	var source frame.Source = r.reader
	if r.filter != nil {
		source = r.filter
	}
	batch, err := source.Next()
	if err == nil {
		r.advance(len(batch.Pairs))
	}
	return batch, err
}

// inBlocks says whether the mapper reads just what the input's NextValues gives.
func (r *splitReader) inBlocks() bool {
	source := r.task.source
	protocol := source.Map.Stdin.Protocol
	if source.Input.Format == conf.MsgpackInput {
		return r.filter == nil && protocol == conf.Msgpack
	}
	return r.filter == nil && (protocol == conf.Verbatim || protocol == conf.ValueLines)
}

func (r *splitReader) origin() (fd int, offset int64, ok bool) {
	if !r.inBlocks() {
		return 0, 0, false
	}
	return r.reader.Origin()
}

func (r *splitReader) nextValues() ([]byte, error) {
	block, records, err := r.reader.NextValues()
	r.advance(records)
	return block, err
}

func (r *splitReader) nextBlock() ([]byte, error) {
	if r.inBlocks() {
		return r.nextValues()
	}
	frames, err := r.nextFrames()
	if err != nil {
		return nil, err
	}
	return frames.Data, nil
}

func (r *splitReader) nextFrames() (*frame.Frames, error) {
	batch, err := r.Next()
	if err != nil {
		return nil, err
	}
	if r.encoder == nil {
		switch source := r.task.source; {
		case source.Map.Kind != conf.Command:
			r.encoder = frame.NewEncoder(conf.Framing{Protocol: conf.ValueLines})
		case source.Map.Stdin.Protocol == conf.Verbatim:
			r.encoder = &delimitedEncoder{delimiter: source.Input.Delimiter}
		default:
			r.encoder = frame.NewEncoder(source.Map.Stdin)
		}
	}
	return r.encoder.Encode(batch)
}

// delimitedEncoder puts records back as they stood in their file.
type delimitedEncoder struct {
	delimiter string
	frames    frame.Frames
}

func (e *delimitedEncoder) Encode(batch *frame.Batch) (*frame.Frames, error) {
	f := &e.frames
	f.Data, f.Ends = f.Data[:0], f.Ends[:0]
	for i := range batch.Pairs {
		f.Data = append(append(f.Data, batch.Value(i)...), e.delimiter...)
		f.Ends = append(f.Ends, uint32(len(f.Data)))
	}
	return f, nil
}

// placeOf says where a split's record is, counted from 0, with a word such as
// "before" in front of its line.
func (t *task) placeOf(split input.Split, record int64, qualifier string) (string, input.Place) {
	place := input.Locate(t.ctx, t.host.Files, t.source.Input, split, record+1)
	if t.source.Input.Format == conf.PathInput {
		return t.showPath(place.Name), place
	}
	if place.Line > 0 {
		return fmt.Sprintf("%s, %sline %s", t.showPath(place.Name), qualifier, humanize.Comma(place.Line)), place
	}
	return fmt.Sprintf("%s, %srecord %s of the split from byte %s",
		t.showPath(place.Name), qualifier, humanize.Comma(record+1), humanize.Comma(split.Pieces[0].Start)), place
}

// blameRecord gives its place to an error about a record that no mapper changed.
// So many records came before that record's batch.
func (r *splitReader) blameRecord(err error, before int64) error {
	index, ok := refusedRecord(err)
	if !ok {
		return err
	}
	failure := &Failure{Cause: err.Error(), Permanent: true, Replayable: true}
	if !r.task.trial {
		failure.Input, _ = r.task.placeOf(r.split, r.keep.nth(before+int64(index)), "")
	}
	return failure
}

// locate reads the split again, up to the last byte that a failed mapper read.
func (r *splitReader) locate(failure *Failure, _ program, consumed int64) {
	t := r.task
	failure.Input = t.showSplit()
	if t.source.Input.Format == conf.WholeFileInput {
		failure.Replayable = false // it has no records to choose from
		return
	}
	record, err := r.recordAt(max(consumed-1, 0))
	if err != nil {
		return
	}
	where, place := t.placeOf(r.split, r.keep.nth(record), "at or before ")
	if consumed == 0 {
		failure.Input += ", of which it read nothing"
	} else {
		failure.Input = where
	}
	failure.Replay = t.oneLiner(r.split, place)
}

// recordAt returns the number, from 0, of the record that holds the mapper's byte at offset.
func (r *splitReader) recordAt(offset int64) (int64, error) {
	again, err := r.task.openSplit(r.split)
	if err != nil {
		return 0, err
	}
	defer again.close()
	for r.task.ctx.Err() == nil {
		before := again.records
		frames, err := again.nextFrames()
		if err != nil {
			return 0, err
		}
		if offset < int64(len(frames.Data)) {
			index, _ := slices.BinarySearch(frames.Ends, uint32(offset)+1)
			return before + int64(index), nil
		}
		offset -= int64(len(frames.Data))
	}
	return 0, r.task.ctx.Err()
}
