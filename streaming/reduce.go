package streaming

import (
	"errors"
	"io"

	"gomr/conf"
	"gomr/streaming/builtin"
	"gomr/streaming/frame"
)

func (t *task) runReduce() error {
	if err := t.freshFolder(&t.job.Reduce); err != nil {
		return err
	}
	merged, err := t.openMerge(t.host.MapOutputs, t.index)
	if err != nil {
		return err
	}
	defer merged.close()
	merged.progress = t.observer.Progress

	var records int64
	err = t.writePart(func(p *part) (err error) {
		reducer := program{stage: &t.job.Reduce, role: "reducer", idle: merged.Records == 0}
		switch {
		case t.mergeIsOutput():
			records, err = merged.Records, t.copyMerge(merged, p)
		case reducer.idle:
			_, err = t.runSorted(reducer, merged, discard{})
		default:
			records, err = t.runSorted(reducer, merged, p)
		}
		return err
	})
	if err != nil {
		return err
	}
	groups := merged.Groups()
	t.count(FrameworkGroup, ReduceInputGroups, groups.Count)
	t.count(FrameworkGroup, ReduceInputRecords, merged.Records)
	t.count(FrameworkGroup, ReduceShuffleBytes, merged.StoredBytes)
	t.count(FrameworkGroup, ReduceOutputRecords, records)
	for _, group := range groups.Heaviest {
		t.result.HeavyKeys = append(t.result.HeavyKeys, KeyCount{t.showKey(group.Key), group.Records})
	}
	return t.keepSideFiles()
}

// mergeIsOutput says whether the maps frame their records as the part files hold them.
func (t *task) mergeIsOutput() bool {
	return t.job.Reduce.Kind == conf.Identity && t.job.Output.Format == conf.TextOutput
}

func (t *task) copyMerge(merged *merge, to *part) error {
	for t.ctx.Err() == nil {
		block, err := merged.nextBlock()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := to.WriteText(block); err != nil {
			return err
		}
	}
	return t.ctx.Err()
}

// runSorted runs a combiner or a reducer, and returns the number of records that it gave.
func (t *task) runSorted(p program, merged *merge, to sink) (records int64, err error) {
	if p.stage.Kind == conf.Command {
		p.input = merged
		return t.runProgram(p, to)
	}
	decoder := frame.NewPairDecoder(merged)
	defer decoder.Close()
	var source frame.Source = decoder
	switch {
	case p.stage.Kind == conf.Aggregate && p.stage == &t.job.Combine:
		source = builtin.CombineAggregates(source)
	case p.stage.Kind == conf.Aggregate:
		source = builtin.ReduceAggregates(source, p.stage.MaxUnique)
	case p.stage.Kind == conf.SelectField:
		if source, err = builtin.SelectFields(source, p.stage.Selection); err != nil {
			return 0, err
		}
	}
	return t.pour(source, to)
}

// showKey returns a key, which may have been cut short, as text.
func (t *task) showKey(key []byte) string {
	text, err := frame.AppendText(nil, t.job.Shuffle.KeyType, key)
	if err != nil {
		return string(key)
	}
	return string(text)
}
