package streaming

import (
	"errors"
	"fmt"
	"io"

	"gomr/streaming/frame"
)

// careful says whether each split is tried again by itself. It is so once a
// task of several splits has failed, or they would all share one task's tries.
func (t *task) careful() bool { return t.attempt.Failures > 0 && len(t.attempt.Splits) > 1 }

// retrySplit runs a split until it succeeds or has had its tries. Only its last
// run's counters count.
func (t *task) retrySplit(run func() error) error {
	// Each attempt has try numbers of its own, as another may follow it or run beside it.
	first := t.attempt.Try + (t.attempt.Try-1)*(t.source.Map.Attempts-1)
	for runs := 0; ; runs++ {
		t.try = first + runs
		counters, traces := t.result.Counters, t.result.Traces
		t.result.Counters = Counters{}
		err := run()
		if err == nil {
			counters.Merge(t.result.Counters)
		}
		t.result.Counters = counters
		failure, ok := errors.AsType[*Failure](err)
		if !ok || failure.Permanent || t.ctx.Err() != nil {
			return err
		}
		if t.attempt.Failures+runs+1 >= t.source.Map.Attempts {
			failure.Permanent = true
			return failure
		}
		t.result.Traces = traces
		t.warn(fmt.Sprintf("map %d was tried again: %s", t.index, failure.Cause))
	}
}

// allOrNothing gives a sink what fill writes, once fill has succeeded.
func (t *task) allOrNothing(fill func(sink) error, to sink) error {
	w, err := t.host.Chunks.Create()
	if err != nil {
		return err
	}
	defer w.Discard()
	if err := fill(encodingSink{frame.NewPairEncoder(), w}); err != nil {
		return err
	}
	id, err := w.Commit()
	if err != nil {
		return err
	}
	defer func() { _ = t.host.Chunks.Remove(id) }() // or else it goes with the job's scratch
	c, err := t.host.Chunks.Open(id)
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	stored, err := c.Range(0, c.Size())
	if err != nil {
		return err
	}
	decoder := frame.NewPairDecoder(stored)
	defer decoder.Close()
	_, err = t.pour(decoder, to)
	return err
}

type encodingSink struct {
	encoder frame.Encoder
	to      io.Writer
}

func (s encodingSink) WriteBatch(batch *frame.Batch) error {
	frames, err := s.encoder.Encode(batch)
	if err == nil {
		_, err = s.to.Write(frames.Data)
	}
	return err
}
