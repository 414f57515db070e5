package streaming

import (
	"gomr/conf"
	"gomr/streaming/builtin"
	"gomr/streaming/frame"
	"gomr/streaming/keys"
	"gomr/streaming/output"
	"gomr/streaming/shuffle"
)

func (t *task) runReduce() error {
	if err := t.freshFolder(&t.step.Reduce); err != nil {
		return err
	}
	merged, err := t.openPartition()
	if err != nil {
		return err
	}
	defer merged.close()
	merged.progress = t.observer.Progress
	reducer := program{stage: &t.step.Reduce, role: Reducer, input: merged, idle: merged.Empty}
	if _, filtered := t.subsets[t.index]; filtered {
		some := t.filterMerge(merged)
		defer some.close()
		reducer.input = some
	}

	var records int64
	err = t.writePart(func(p *part) (err error) {
		switch {
		case t.mergeIsOutput():
			if err = t.copyBlocks(merged.nextBlock, p); err == nil {
				records = merged.RecordsRead()
			}
		case reducer.idle && !t.step.SkipIdleReducers:
			_, err = t.runSorted(reducer, merged, discard{})
		case !reducer.idle || t.step.Reducers == 1:
			reducer.idle = false
			records, err = t.runSorted(reducer, merged, t.traced(Reducer, p))
		}
		return err
	})
	if err != nil || t.trial {
		return err
	}
	groups := merged.Groups()
	t.count(FrameworkGroup, ReduceInputGroups, groups.Count)
	t.count(FrameworkGroup, ReduceInputRecords, merged.RecordsRead())
	t.count(FrameworkGroup, ReduceShuffleBytes, merged.StoredBytes)
	t.count(FrameworkGroup, ReduceOutputRecords, records)
	for _, group := range groups.Heaviest {
		t.result.HeavyKeys = append(t.result.HeavyKeys, KeyCount{t.showKey(group.Key), group.Records})
	}
	return t.keepSideFiles()
}

func (t *task) openPartition() (*merge, error) { return t.openMerge(t.partitionQuery()) }

func (t *task) partitionQuery() shuffle.Query {
	query := shuffle.Query{Chunks: t.host.Shuffled.MapOutputs, Holders: t.host.Holders, Fetch: t.host.Fetch, Partition: t.index}
	if t.step.byRanges() {
		query.Partition, query.Range = 0, shuffle.RangeOf(t.host.Shuffled.Cuts, t.index)
	}
	if t.step.Shuffle.Fields != nil {
		query.GroupOf = keys.GroupOf(t.step.Shuffle)
	}
	return query
}

// mergeIsOutput says whether the maps frame their records as the part files hold them.
func (t *task) mergeIsOutput() bool {
	return t.step.Reduce.Kind == conf.Identity && !t.step.Trace && output.NewEncoder(t.step.Output) != nil
}

// runSorted runs a combiner or a reducer, and returns the number of records that it gave.
func (t *task) runSorted(p program, merged *merge, to sink) (records int64, err error) {
	if p.stage.Kind == conf.Command {
		return t.runProgram(p, to)
	}
	decoder := frame.NewPairDecoder(merged)
	defer decoder.Close()
	var source frame.Source = decoder
	switch {
	case p.stage.Kind == conf.Aggregate && p.stage == &t.step.Combine:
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
	if t.step.Shuffle.Fields != nil {
		return keys.Show(t.step.Shuffle, key)
	}
	text, err := frame.AppendText(nil, t.step.Shuffle.KeyType, key)
	if err != nil {
		return string(key)
	}
	return string(text)
}
