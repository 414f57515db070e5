package streaming

import (
	"context"
	"errors"
	"io"

	"gomr/conf"
	"gomr/conf/urlpath"
	"gomr/streaming/frame"
	"gomr/streaming/input"
)

// replay runs one split or partition of an attempt again and again, on subsets
// of its records, and keeps nothing of what it writes.
type replay struct {
	ctx     context.Context
	step    Step
	attempt Attempt
	host    Host

	runs int
	// onRun, unless nil, is called before each.
	onRun func(runs int)
	// failure is the latest of the kind that is being searched for. err is
	// anything that is no fault of the program's, and ends the replay.
	failure *Failure
	err     error
}

func newReplay(ctx context.Context, step *Step, attempt Attempt, index int, host Host) *replay {
	r := &replay{ctx: ctx, step: *step, attempt: attempt, host: host}
	if r.step.Trace = false; step.Output.SplitBy == 0 { // else writing may be what fails
		r.step.Output.Format = conf.NoOutput
	}
	if attempt.Phase == Map {
		r.attempt.Splits = attempt.Splits[index-attempt.Index:][:1]
	}
	r.attempt.Index, r.attempt.OutputDir = index, urlpath.Join(attempt.OutputDir, "replay")
	return r
}

type unobserved struct{}

func (unobserved) Progress(float64)  {}
func (unobserved) Status(string)     {}
func (unobserved) Stderr([]byte)     {}
func (unobserved) Piece(input.Piece) {}

func (r *replay) task(records subset) *task {
	t := newTask(r.ctx, &r.step, r.attempt, r.host, unobserved{})
	t.trial, t.subsets = true, map[int]subset{t.index: records}
	return t
}

// failsAnyhow runs the program on some records. If it fails, that is the kind
// of failure that fails looks for from then on.
func (r *replay) failsAnyhow(records subset) bool {
	r.failure = nil
	return r.fails(records)
}

// fails says whether the program fails on some records as it did before. Few
// records may well fail it in another way, as for want of their header.
func (r *replay) fails(records subset) bool {
	if r.err != nil {
		return false
	}
	if r.runs++; r.onRun != nil {
		r.onRun(r.runs)
	}
	t := r.task(records)
	failure := t.run()
	t.removeOutput()
	switch {
	case failure == nil:
	case !failure.Replayable || r.ctx.Err() != nil:
		r.err = failure
	case r.failure == nil || r.failure.kind == failure.kind:
		r.failure = failure
		return true
	}
	return false
}

// read passes some records to each, as the program would read them.
func (r *replay) read(records subset, each func(*frame.Frames) error) error {
	in, err := r.task(records).openRecords()
	if err != nil {
		return err
	}
	defer in.close()
	for r.ctx.Err() == nil {
		frames, err := in.nextFrames()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := each(frames); err != nil {
			return err
		}
	}
	return r.ctx.Err()
}

func (r *replay) write(records subset, to io.Writer) (count int64, err error) {
	err = r.read(records, func(frames *frame.Frames) error {
		count += int64(len(frames.Ends))
		_, err := to.Write(frames.Data)
		return err
	})
	return count, err
}

// count returns how many records there are to choose from.
func (r *replay) count() (int64, error) {
	count, err := r.write(subset{everything}, io.Discard)
	return max(count-r.task(nil).headers(), 0), err
}

// records is a program's input, record by record.
type records interface {
	nextFrames() (*frame.Frames, error)
	close()
}

func (t *task) openRecords() (records, error) {
	if t.attempt.Phase == Map {
		return t.openSplit(t.attempt.Splits[0])
	}
	merged, err := t.openPartition()
	if err != nil {
		return nil, err
	}
	return t.filterMerge(merged), nil
}

// filteredMerge is a subset of what a reducer reads.
type filteredMerge struct {
	*merge
	decoder *frame.Decoder
	filter  filter
	encoder frame.Encoder
}

func (t *task) filterMerge(merged *merge) *filteredMerge {
	framing := t.step.Reduce.Stdin
	if framing.Protocol == conf.Lines || framing.Protocol == conf.KeyLines {
		framing.Protocol = conf.ValueLines
	}
	// A frame is longer than its record by a separator or a few lengths.
	decoder := frame.NewDecoder(merged, framing, t.step.RecordLimit+len(framing.Separator)+16)
	return &filteredMerge{merged, decoder, filter{source: decoder, keep: t.subsets[t.index]}, frame.NewEncoder(framing)}
}

func (f *filteredMerge) nextFrames() (*frame.Frames, error) {
	batch, err := f.filter.Next()
	if err != nil {
		return nil, err
	}
	return f.encoder.Encode(batch)
}

func (f *filteredMerge) nextBlock() ([]byte, error) {
	frames, err := f.nextFrames()
	if err != nil {
		return nil, err
	}
	return frames.Data, nil
}

func (f *filteredMerge) close() {
	f.decoder.Close()
	f.merge.close()
}
