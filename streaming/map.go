package streaming

import (
	"gomr/conf"
	"gomr/dfs/chunk"
	"gomr/streaming/builtin"
	"gomr/streaming/frame"
	"gomr/streaming/input"
	"gomr/streaming/shuffle"
)

func (t *task) runMap() error {
	if t.job.Reducers == 0 {
		return t.eachSplit(t.mapToPart)
	}
	sorted, err := t.newSorter(&t.job.Reduce, t.job.Reducers)
	if err != nil {
		return err
	}
	defer sorted.Discard()
	err = t.eachSplit(func(split *splitReader) error {
		if t.job.Combine.Kind != conf.Absent {
			return t.mapAndCombine(split, sorted)
		}
		return t.mapSplit(split, sorted)
	})
	if err != nil {
		return err
	}
	var size int64
	t.result.Chunk, size, err = sorted.Commit()
	t.count(FrameworkGroup, MapOutputStoredBytes, size)
	return err
}

// eachSplit gives each split a fresh folder, and keeps the side files of each.
func (t *task) eachSplit(work func(*splitReader) error) error {
	var done, total int64
	for _, split := range t.attempt.Splits {
		total += split.Length()
	}
	for i, split := range t.attempt.Splits {
		t.index = t.attempt.Index + i
		if err := t.freshFolder(&t.job.Map, &t.job.Combine); err != nil {
			return err
		}
		reader, err := t.openSplit(split)
		if err != nil {
			return err
		}
		reader.progress = func(stored int64) { t.observer.Progress(min(1, float64(done+stored)/float64(max(total, 1)))) }
		err = work(reader)
		stats := reader.reader.Stats()
		if reader.close(); err != nil {
			return err
		}
		done += split.Length()
		t.countInput(reader.records, stats)
		if err := t.keepSideFiles(); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) countInput(records int64, stats input.Stats) {
	t.count(FrameworkGroup, MapInputRecords, records)
	t.count(InputGroup, BytesRead, stats.StoredBytes)
	if stats.LongLinesDropped > 0 {
		t.count(FrameworkGroup, LongLinesDropped, stats.LongLinesDropped)
	}
	for _, warning := range stats.Warnings {
		t.warn(warning)
	}
}

func (t *task) mapSplit(split *splitReader, to sink) (err error) {
	var records int64
	var source frame.Source = split
	switch stage := &t.job.Map; stage.Kind {
	case conf.Command:
		records, err = t.runProgram(program{stage: stage, role: "mapper", input: split, origin: split.reader.Origin}, to)
		if err == nil {
			err = split.split.Check(t.ctx, t.host.Files)
		}
	case conf.SelectField:
		if source, err = builtin.SelectMapFields(source, stage.Selection); err != nil {
			return err
		}
		fallthrough
	default:
		records, err = t.pour(source, to)
	}
	t.count(FrameworkGroup, MapOutputRecords, records)
	return err
}

func (t *task) mapToPart(split *splitReader) error {
	return t.writePart(func(p *part) error { return t.mapSplit(split, p) })
}

// mapAndCombine runs the combiner once over each partition of a whole split,
// however often the sort spilled, so that memory cannot change what it is given.
func (t *task) mapAndCombine(split *splitReader, to *sorter) error {
	stage := &t.job.Combine
	partitions := t.job.Reducers
	if stage.Kind != conf.Command {
		partitions = 1 // no one can tell, and equal keys still meet
	}
	uncombined, err := t.newSorter(stage, partitions)
	if err != nil {
		return err
	}
	defer uncombined.Discard()
	if err := t.mapSplit(split, uncombined); err != nil {
		return err
	}
	id, _, err := uncombined.Commit()
	if err != nil {
		return err
	}
	for _, partition := range uncombined.Partitions() {
		if err := t.combine(id, partition, to); err != nil {
			return err
		}
	}
	return t.host.Chunks.Remove(id)
}

func (t *task) combine(id chunk.ID, partition int, to *sorter) error {
	merged, err := t.openMerge([]chunk.ID{id}, partition)
	if err != nil {
		return err
	}
	defer merged.close()
	records, err := t.runSorted(program{stage: &t.job.Combine, role: "combiner"}, merged, to)
	t.count(FrameworkGroup, CombineInputRecords, merged.Records)
	t.count(FrameworkGroup, CombineOutputRecords, records)
	return err
}

// sorter is a sink that frames records for the stage that will read them.
type sorter struct {
	*shuffle.Sorter
	task    *task
	encoder frame.Encoder
	// first is set if it takes the mapper's own records.
	first bool
}

func (t *task) newSorter(reader *conf.Stage, partitions int) (*sorter, error) {
	s := &sorter{task: t, first: reader == &t.job.Combine || t.job.Combine.Kind == conf.Absent}
	switch {
	case reader.Kind == conf.Command:
		s.encoder = frame.NewEncoder(reader.Stdin)
	case reader == &t.job.Reduce && t.mergeIsOutput():
		s.encoder = frame.NewTextFileEncoder(t.job.Output.Separator)
	default:
		s.encoder = frame.NewPairEncoder()
	}
	var err error
	s.Sorter, err = shuffle.NewSorter(t.host.Chunks, t.job.Shuffle, partitions, t.shuffleLimits())
	return s, err
}

func (s *sorter) WriteBatch(batch *frame.Batch) error {
	if want := s.task.job.Shuffle.KeyType; batch.KeyType != want {
		return &Failure{
			Cause:     "type mismatch in key from map: expected " + want.String() + ", received " + batch.KeyType.String(),
			Hints:     []string{"Set -D mapreduce.map.output.key.class to the class that was received, or give -mapper a command."},
			Permanent: true,
		}
	}
	frames, err := s.encoder.Encode(batch)
	if err != nil {
		return err
	}
	if s.first {
		s.task.count(FrameworkGroup, MapOutputBytes, int64(len(frames.Data)))
	}
	return s.Add(batch, frames)
}
