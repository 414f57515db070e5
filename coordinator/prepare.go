package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gomr/conf"
	"gomr/coordinator/schedule"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
	"gomr/streaming/input"
	"gomr/streaming/shuffle"
)

// prepareMaps gives a step what the steps that it reads have left, and returns its tasks.
func (r *run) prepareMaps(ctx context.Context, s *step) ([]schedule.Work, error) {
	changed := !s.report.Divided
	s.stamps = map[string]string{}
	for number := range s.spec.Files {
		if file := &s.spec.Files[number]; file.Step != "" {
			s.shipParts(file, r.find(file.Step))
			changed = true
		}
	}
	if !s.report.Divided {
		for _, src := range s.sources {
			if err := r.completeSource(ctx, s, src); err != nil {
				return nil, err
			}
		}
		s.divide()
	}
	if changed {
		planned, err := rpc.Call[proto.Opened](ctx, r.Agent, proto.CallPlanStep, proto.PlanStep{StepID: s.id, Step: s.spec})
		if err != nil {
			return nil, err
		}
		if planned.Failure != nil {
			return nil, &StartError{Failure: planned.Failure, Step: s.shown.spec.Name, Host: r.agent.Host, Late: true}
		}
	}
	work := make([]schedule.Work, len(s.maps))
	for number, task := range s.maps {
		work[number] = workOf(&s.spec.Sources[task.source].Map, task.bytes)
	}
	return work, nil
}

func workOf(stage *conf.Stage, size int64) schedule.Work {
	return schedule.Work{Size: size, Attempts: stage.Attempts, Memory: stage.Memory, CPUs: stage.CPUs}
}

func (s *step) shipParts(file *conf.File, producer *step) {
	file.Parts = nil
	for w := range producer.eachWinner {
		for _, part := range w.parts {
			file.Parts = append(file.Parts, part.Path)
		}
		if len(w.parts) > 0 {
			s.fileStamps = append(s.fileStamps, w.stamp)
		}
	}
}

// completeSource finds and cuts the files of a source that had to wait.
func (r *run) completeSource(ctx context.Context, s *step, src *source) error {
	switch {
	case src.isCut:
		return nil
	case src.Stdin:
		spooled, err := r.spoolStdin(ctx)
		if err != nil {
			return err
		}
		src.found = []input.File{spooled}
		s.count(src.found)
	case src.producer != nil:
		if err := r.findParts(ctx, s, src); err != nil {
			return err
		}
	}
	if src.expanders != nil {
		s.useExpansions(src)
	}
	return src.cut(ctx, r.files)
}

func (r *run) findParts(ctx context.Context, s *step, src *source) error {
	for w := range src.producer.eachWinner {
		for _, part := range w.parts {
			info, err := r.files.Stat(ctx, part.Path)
			if err != nil {
				return err
			}
			name := fmt.Sprintf("step:%s/%s", src.producer.spec.Name, part.Name)
			src.found = append(src.found, input.File{Path: part.Path, Name: name, Size: info.Size, ModTime: info.ModTime, Cuts: part.Cuts})
			s.stamps[part.Path] = w.stamp
		}
	}
	if src.reader != nil {
		var worthIt []input.File
		for _, place := range input.WorthExpanding(*src.reader, src.found) {
			worthIt = append(worthIt, src.found[place])
		}
		src.found = worthIt
	}
	s.count(src.found)
	return nil
}

// useExpansions puts a chunk in the place of each file that has been decompressed for a source.
func (s *step) useExpansions(src *source) {
	chunks := map[string]streaming.OutputFile{}
	for _, expander := range src.expanders {
		for number, task := range expander.maps {
			if expander.sources[task.source].Sample != src.Sample {
				continue
			}
			w := &expander.winners[streaming.Map][number]
			for place, part := range w.parts {
				chunks[task.splits[place].Pieces[0].Path], s.stamps[part.Path] = part, w.stamp
			}
		}
	}
	for _, place := range input.WorthExpanding(src.Input, src.found) {
		file := &src.found[place]
		if part, expanded := chunks[file.Path]; expanded {
			*file = input.File{Path: part.Path, Name: cmp.Or(file.Name, file.Path), Size: part.Size}
			if src.producer != nil {
				s.report.Expanded++
			}
		}
	}
}

// prepareReduces tells the agent what a step's reducers read, and returns their tasks.
func (r *run) prepareReduces(ctx context.Context, s *step) ([]schedule.Work, error) {
	var samples []shuffle.Samples
	for number := range s.winners[streaming.Map] {
		w := &s.winners[streaming.Map][number]
		s.shuffled.MapOutputs, samples = append(s.shuffled.MapOutputs, w.chunk), append(samples, w.samples)
		w.samples = shuffle.Samples{}
	}
	if s.spec.Shuffle.Partitioner == conf.Ranges {
		s.shuffled.Cuts = streaming.ChooseCuts(samples, s.spec.Reducers)
	}
	s.report.Partitions = make([]int64, s.spec.Reducers)
	_, err := rpc.Call[proto.Done](ctx, r.Agent, proto.CallShuffle, proto.Shuffle{StepID: s.id, Shuffled: s.shuffled})
	return slices.Repeat([]schedule.Work{workOf(&s.spec.Reduce, 0)}, s.spec.Reducers), err
}
