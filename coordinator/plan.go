package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"gomr/conf"
	"gomr/coordinator/commit"
	"gomr/coordinator/schedule"
	"gomr/internal/proto"
	"gomr/internal/rpc"
	"gomr/streaming"
	"gomr/streaming/input"
)

// plan makes every check that needs nothing to be created, and divides the
// steps whose input is all there.
func (r *run) plan(ctx context.Context) (err error) {
	for _, spec := range r.job.Steps {
		s := r.newStep(spec)
		r.named = append(r.named, s)
		if err := r.planOutput(ctx, s); err != nil {
			return s.blame(err)
		}
	}
	expanders := map[expansionKey]*step{}
	for _, s := range r.named {
		if err := r.listInput(ctx, s); err != nil {
			return s.blame(err)
		}
		r.planExpansion(s, expanders)
		r.enlist(s)
		if err := r.divideEarly(ctx, s); err != nil {
			return s.blame(err)
		}
	}
	r.agent, err = rpc.Call[proto.Resources](ctx, r.Agent, proto.CallHello, proto.Hello{Version: proto.Version})
	return err
}

func (r *run) newStep(spec conf.Step) *step {
	spec.Files = slices.Clone(spec.Files) // their Parts are filled in
	s := &step{spec: streaming.Step{Step: spec, JobID: r.id}, tally: newTally()}
	s.shown, s.report.Name, s.report.Reducers = s, spec.Name, spec.Reducers
	return s
}

// enlist gives a step its number. It must come after all that it needs.
func (r *run) enlist(s *step) {
	s.id = proto.StepID{JobID: r.id, Number: len(r.steps)}
	r.steps = append(r.steps, s)
}

func (r *run) find(name string) *step {
	return r.named[slices.IndexFunc(r.named, func(s *step) bool { return s.spec.Name == name })]
}

func (r *run) planOutput(ctx context.Context, s *step) (err error) {
	if s.spec.Output.Path == "" {
		return nil
	}
	id := r.id
	if len(r.stagings) > 0 {
		id = strconv.Itoa(len(r.stagings)+1) + "-" + id
	}
	if s.staging, err = commit.Plan(ctx, r.Files, s.spec.Output, id); err != nil {
		return err
	}
	r.stagings, s.report.Staging = append(r.stagings, s.staging), s.staging.Dir()
	return nil
}

// listInput finds a step's files, and the steps that it reads.
func (r *run) listInput(ctx context.Context, s *step) error {
	for _, each := range s.spec.Sources {
		src := &source{Input: each.Input}
		s.sources = append(s.sources, src)
		switch {
		case src.Step != "":
			src.producer = r.find(src.Step)
			s.needs = append(s.needs, src.producer)
		case !src.Stdin:
			listing, err := input.List(ctx, r.Files, s.spec.Dir, src.Input)
			if errors.Is(err, input.ErrSpecialFile) && s.spec.Dialect == conf.Native {
				return fmt.Errorf("%w, or pipe it into gomr and name the input `stdin`", err)
			} else if err != nil {
				return err
			}
			src.found = listing.Found
			s.count(src.found)
			s.report.Hidden = append(s.report.Hidden, listing.Hidden...)
		}
	}
	if len(s.sources) > 1 {
		slices.Sort(s.report.Hidden)
		s.report.Hidden = slices.Compact(s.report.Hidden)
	}
	for _, file := range s.spec.Files {
		if file.Step != "" {
			s.needs = append(s.needs, r.find(file.Step))
		}
	}
	return nil
}

// expansionKey is equal for sources that can share an expansion. It has a file's
// path, or else a step's name with what decides which of its parts are expanded.
type expansionKey struct {
	path, step string
	sample     int64
	format     conf.InputFormat
	splitting  conf.Splitting
}

// planExpansion adds a step that decompresses the large files which s is the
// first to read, and has s wait for the steps that expand any of its files.
func (r *run) planExpansion(s *step, expanders map[expansionKey]*step) {
	var own *step
	claim := func(src *source, key expansionKey) (first bool) {
		if first = expanders[key] == nil; first {
			if own == nil {
				own = r.newExpansion(s)
			}
			expanders[key] = own
		}
		if !slices.Contains(src.expanders, expanders[key]) {
			src.expanders, s.needs = append(src.expanders, expanders[key]), append(s.needs, expanders[key])
		}
		return first
	}
	for number, src := range s.sources {
		var taken source
		if src.producer != nil && src.producer.spec.Output.Codec != conf.Uncompressed {
			if claim(src, expansionKey{step: src.Step, sample: src.Sample, format: src.Format, splitting: src.Splitting}) {
				taken.producer, taken.reader = src.producer, &src.Input
				own.needs = append(own.needs, src.producer)
			}
		}
		for _, place := range input.WorthExpanding(src.Input, src.found) {
			s.report.Expanded++
			if claim(src, expansionKey{path: src.found[place].Path, sample: src.Sample}) {
				taken.found = append(taken.found, src.found[place])
			}
		}
		if taken.producer != nil || taken.found != nil {
			taken.Input = conf.Input{Format: conf.WholeFileInput, Splitting: conf.ByFile, Sample: src.Sample}
			own.sources = append(own.sources, &taken)
			own.spec.Sources = append(own.spec.Sources, conf.Source{
				Input: taken.Input,
				Map:   conf.Stage{Kind: conf.Identity, Attempts: s.spec.Sources[number].Map.Attempts},
			})
		}
	}
	if own != nil {
		r.enlist(own)
	}
}

// newExpansion returns a step, as yet with no source, that copies each file's
// decompressed bytes to a chunk for reader.
func (r *run) newExpansion(reader *step) *step {
	s := r.newStep(conf.Step{
		Name:        reader.spec.Name + "+expand",
		Output:      conf.Output{Format: conf.LineOutput},
		Dir:         reader.spec.Dir,
		Dialect:     reader.spec.Dialect,
		RecordLimit: reader.spec.RecordLimit,
	})
	s.shown = reader
	return s
}

// divideEarly cuts the sources that need nothing but their files, and divides
// the step if those are all.
func (r *run) divideEarly(ctx context.Context, s *step) error {
	all := true
	for _, src := range s.sources {
		if src.producer != nil || src.Stdin || src.expanders != nil {
			all = false
		} else if err := src.cut(ctx, r.Files); err != nil {
			return err
		}
	}
	if all {
		s.divide()
	}
	return nil
}

func (r *run) describe() Plan {
	plan := Plan{ID: r.id, Resumed: r.resumed(), Agent: r.agent}
	if r.record != nil {
		plan.Number, plan.Logs = r.record.Number(), r.record.Dir()
	}
	for _, s := range r.named {
		plan.Steps = append(plan.Steps, s.report.StepPlan)
	}
	return plan
}

func (r *run) graph() []schedule.Step {
	graph := make([]schedule.Step, len(r.steps))
	for number, s := range r.steps {
		graph[number].Shuffles = s.spec.Reducers > 0
		for _, needed := range s.needs {
			graph[number].Needs = append(graph[number].Needs, needed.id.Number)
		}
	}
	return graph
}
