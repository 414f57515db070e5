package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gomr/conf"
	"gomr/coordinator/commit"
	"gomr/dfs"
	"gomr/dfs/chunk"
	"gomr/internal/proto"
	"gomr/streaming"
	"gomr/streaming/codec"
	"gomr/streaming/input"
	"gomr/streaming/shuffle"
)

const (
	// AutoReducers gives one reducer for each reducerBytes of input, up to
	// maxAutoReducers. A compressed byte counts for compressionRatio.
	reducerBytes     = 64 << 20
	maxAutoReducers  = 1024
	compressionRatio = 4

	// maxHead is how many records of a trace are kept: as many as one task gives, so that none is left out between them.
	maxHead = 5
)

// step is one of the job's steps, or one that expands another's compressed input.
//
// While one of its phases is being prepared, the goroutine that does so owns it,
// but for progress and tally. At other times the job's goroutine does. Once it
// has finished, later steps read its spec and winners.
type step struct {
	id   proto.StepID
	spec streaming.Step
	// shown is the step that users know it as: itself, or the one that it expands files for.
	shown   *step
	needs   []*step
	sources []*source
	// staging holds its attempts' files. It is its own if it publishes an output.
	staging *commit.Staging

	maps []mapTask
	// weight is the maps' work, as progress counts it.
	weight   int64
	shuffled streaming.Shuffled
	// stamps has that of the winner that wrote each part which the step reads, by
	// path, and fileStamps those of all that wrote its shipped files.
	stamps     map[string]string
	fileStamps []string

	// winners is indexed by phase, and then by task.
	winners    [2][]winner
	phaseBegan time.Time
	report     StepReport

	tally                   *tally
	goodRecords, badRecords int64
	progress                StepProgress
}

// source is an input on its way to splits.
type source struct {
	conf.Input
	// producer is the step whose parts it is, if any.
	producer *step
	// reader, in an expansion of a step's parts, is the input that decides which are worth it.
	reader *conf.Input
	// expanders are the steps that decompress some of its files.
	expanders []*step

	found  []input.File
	splits []input.Split
	isCut  bool
}

// winner is what is needed of a task's result until the job ends.
type winner struct {
	chunk        chunk.ID
	samples      shuffle.Samples
	parts, files []streaming.OutputFile
	traces       [3]streaming.Trace
	// stamp is new whenever the task really ran, in a job that keeps its work.
	stamp string
}

func (s *step) isExpansion() bool { return s.shown != s }

// blame marks an error as this step's.
func (s *step) blame(err error) error { return &Error{Step: s.shown.spec.Name, Err: err} }

func (s *step) count(files []input.File) {
	s.report.Files += len(files)
	for _, file := range files {
		s.report.Bytes += file.Size
	}
}

func (s *source) cut(ctx context.Context, files dfs.FileSystem) (err error) {
	s.splits, err = input.Cut(ctx, files, s.Input, s.found)
	s.isCut = true
	return err
}

// divide makes tasks of the sources' splits, and settles the number of reducers.
func (s *step) divide() {
	var volume int64
	for number, src := range s.sources {
		for _, task := range groupSmallSplits(src.splits, src.Format) {
			task.source, task.first = number, s.spec.Splits+task.first
			s.maps = append(s.maps, task)
			s.weight += task.weight()
		}
		s.spec.Splits += len(src.splits)
		volume += volumeOf(src.splits)
	}
	if s.spec.AutoReducers {
		s.spec.Reducers = int(min(max((volume+reducerBytes/2)/reducerBytes, 1), maxAutoReducers))
	}
	plan := &s.report.StepPlan
	plan.Divided, plan.Splits, plan.MapTasks, plan.Reducers = true, s.spec.Splits, len(s.maps), s.spec.Reducers
}

// volumeOf guesses how many bytes of records the splits hold.
func volumeOf(splits []input.Split) (bytes int64) {
	for _, split := range splits {
		for _, piece := range split.Pieces {
			if codec.ForPath(piece.Path) == conf.Uncompressed {
				bytes += piece.Length
			} else {
				bytes += piece.Length * compressionRatio
			}
		}
	}
	return bytes
}

// attempt returns a try at one of the step's tasks.
func (s *step) attempt(phase streaming.Phase, number, try int) *attempt {
	a := &attempt{step: s, number: number, work: streaming.Attempt{Phase: phase, Index: number, Try: try}, units: 1}
	if phase == streaming.Map {
		task := s.maps[number]
		a.work.Index, a.work.Source, a.work.Splits, a.units = task.first, task.source, task.splits, len(task.splits)
		a.weight = float64(task.weight()) / float64(s.weight)
	} else {
		a.weight = 1 / float64(s.spec.Reducers)
	}
	a.name = fmt.Sprintf("%s-%05d-%d", phase, a.work.Index, try)
	if s.spec.Name != "" {
		a.name = s.spec.Name + "-" + a.name
	}
	a.work.OutputDir = s.staging.AttemptDir(a.name)
	return a
}

// eachWinner gives the winners in order of task, the maps first.
func (s *step) eachWinner(yield func(*winner) bool) {
	for _, phase := range s.winners {
		for number := range phase {
			if !yield(&phase[number]) {
				return
			}
		}
	}
}

// parts returns a finished step's output, in order.
func (s *step) parts() (parts []streaming.OutputFile) {
	for w := range s.eachWinner {
		parts = append(parts, w.parts...)
	}
	return parts
}

// accept takes in a task's result.
func (s *step) accept(a *attempt, result *streaming.Result, stamp string) error {
	s.winners[a.work.Phase][a.number] = winner{
		chunk: result.Chunk, samples: result.Samples, parts: result.Parts, files: result.Files, traces: result.Traces, stamp: stamp,
	}
	a.advance(1)
	a.progress().Done += a.units
	if s.isExpansion() {
		s.shown.tally.warn(result.Warnings)
		return nil
	}
	s.tally.add(result)
	counters := result.Counters[streaming.FrameworkGroup]
	if a.work.Phase == streaming.Reduce {
		s.report.Partitions[a.number] = counters[streaming.ReduceInputRecords]
	}
	s.badRecords += counters[streaming.BadRecordsSkipped]
	s.goodRecords += counters[streaming.MapInputRecords]
	// Where none may be set aside, the counter can only be a program's own.
	if limit := int64(s.spec.SkipBadRecords); limit > 0 && s.badRecords > limit {
		return s.blame(&BadRecordsError{Step: s.spec.Name, Found: s.badRecords, Limit: limit})
	}
	if maps := s.progress.Phases[streaming.Map]; s.spec.SkipBadRecords > 0 && s.badRecords > 0 && s.goodRecords == 0 && maps.Done == maps.Total {
		return s.blame(errors.New("every record fails the mapper, so none was set aside; without skip_bad_records the job shows why"))
	}
	return nil
}

// sumUp completes the report of a step that has finished.
func (s *step) sumUp() {
	s.tally.fill(&s.report)
	for w := range s.eachWinner {
		s.report.OutputFiles += len(w.parts) + len(w.files)
		for role, trace := range w.traces {
			total := &s.report.Traces[role]
			total.Records += trace.Records
			total.Digest += trace.Digest
			total.Head = append(total.Head, trace.Head[:min(len(trace.Head), maxHead-len(total.Head))]...)
		}
	}
}
