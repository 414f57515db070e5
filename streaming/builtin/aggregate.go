package builtin

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"

	"gomr/conf"
	"gomr/streaming/frame"
)

// CombineAggregates shortens each group of a sorted stream of "Type:id" records
// to ones that reduce to the same result, but for the rounding of doubles.
func CombineAggregates(in frame.Source) frame.Source { return newAggregator(in, true) }

// ReduceAggregates turns each group of a sorted stream of "Type:id" records
// into the id and its result. No UniqValueCount exceeds maxUnique, unless that is 0.
func ReduceAggregates(in frame.Source, maxUnique int64) frame.Source {
	a := newAggregator(in, false)
	a.maxUnique = cmp.Or(maxUnique, math.MaxInt64)
	return a
}

// aggregator streams each group through an accumulator.
type aggregator struct {
	stage
	combine   bool
	maxUnique int64

	key      []byte // of the current group
	prefix   int    // how much of key is "Type:"; 0 before the first group
	group    accumulator
	draining bool // the group has partial results left to give
	ended    bool // the source has
	value    []byte
}

func newAggregator(in frame.Source, combine bool) *aggregator {
	a := &aggregator{combine: combine}
	a.stage = newStage(in, conf.Text, conf.Text, a.aggregateGroups)
	return a
}

func (a *aggregator) aggregateGroups() (err error) {
	for !a.full() {
		if a.draining {
			a.value, a.draining = a.group.takePartial(a.value[:0])
			a.out.Append(a.key, a.value)
			continue
		}
		if err = a.readGroup(); err != nil {
			return err
		}
		if a.combine {
			a.draining = true
			continue
		}
		if a.value, err = a.group.appendResult(a.value[:0], a.maxUnique); err != nil {
			return a.blame(err)
		}
		a.out.Append(a.key[a.prefix:], a.value)
	}
	return nil
}

// readGroup accumulates the records that have the next key.
func (a *aggregator) readGroup() error {
	if a.ended {
		return io.EOF
	}
	if err := a.refillText(); err != nil {
		return err
	}
	if err := a.begin(a.in.Key(a.next)); err != nil {
		return a.blame(err)
	}
	for {
		for ; a.next < len(a.in.Pairs); a.next++ {
			if !bytes.Equal(a.in.Key(a.next), a.key) {
				return nil
			}
			if err := a.group.add(a.in.Value(a.next)); err != nil {
				return a.blame(err)
			}
		}
		err := a.refillText()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a failure, not an end.
			a.ended = true
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (a *aggregator) refillText() error {
	if err := a.refill(); err != nil {
		return err
	}
	if a.in.KeyType != conf.Text || a.in.ValueType != conf.Text {
		return fmt.Errorf("aggregate needs text keys and values, not %v and %v: have the mapper print Type:id, tab, value",
			a.in.KeyType, a.in.ValueType)
	}
	return nil
}

// begin starts a group. The keys are sorted, so its type is mostly the last one's.
func (a *aggregator) begin(key []byte) (err error) {
	kind, sameKind := a.group.kind, a.prefix > 0 && bytes.HasPrefix(key, a.key[:a.prefix])
	a.key = append(a.key[:0], key...)
	if !sameKind {
		if kind, a.prefix, err = parseKind(key); err != nil {
			return err
		}
	}
	a.group.reset(kind)
	return nil
}

func (a *aggregator) blame(err error) error {
	return fmt.Errorf("aggregate: key %s: %w", quote(a.key), err)
}

// quote shows the start of a user's text.
func quote(text []byte) string {
	const shown = 100
	if len(text) > shown {
		return fmt.Sprintf("%q...", text[:shown])
	}
	return fmt.Sprintf("%q", text)
}
