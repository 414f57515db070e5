package kept

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"gomr/conf"
	"gomr/dfs/chunk"
	"gomr/streaming"
	"gomr/streaming/input"
)

// digest is the start of a SHA-256.
type digest [16]byte

// digestOf hashes plain data with all of its exported fields, as a message to an agent holds them.
func digestOf(values ...any) digest {
	data, err := msgpack.Marshal(values)
	if err != nil {
		panic(fmt.Sprintf("a fingerprint holds what is not plain data: %v", err))
	}
	sum := sha256.Sum256(data)
	return digest(sum[:])
}

// part is one thing that a task's result depends on.
type part struct {
	// Name is what users know it as.
	Name string
	Sum  digest
}

// recipe is the parts that all tasks of a stage share: files, programs and variables.
type recipe struct {
	ID    digest
	Parts []part
}

// fingerprint stands for all that a task's result depends on. Each part is the
// encoding of whole values from which only what cannot matter has been blanked,
// so a field that is added to one of them counts until it is blanked here.
type fingerprint struct {
	recipe recipe
	parts  []part
}

// The names of the parts that every task has.
const (
	settingsPart = "the step's settings"
	splitsPart   = "the split of the input"
	producerPart = "an earlier step's output"
	shufflePart  = "the maps' output"
)

// changeSince names the first part that is not as it was, or returns "".
func (now fingerprint) changeSince(then fingerprint) string {
	// Another command often brings other files, and is then the better explanation.
	if !slices.Contains(then.parts, now.parts[0]) {
		return now.parts[0].Name + " changed"
	}
	if now.recipe.ID != then.recipe.ID {
		return changeOfRecipe(now.recipe.Parts, then.recipe.Parts)
	}
	if slices.Equal(now.parts, then.parts) {
		return ""
	}
	was := sumsByName(then.parts)
	for _, p := range now.parts {
		if sum, known := was[p.Name]; known && sum != p.Sum {
			return p.Name + " changed"
		}
	}
	return splitsPart + " changed"
}

func changeOfRecipe(now, then []part) string {
	is, was := sumsByName(now), sumsByName(then)
	for _, p := range now {
		if sum, known := was[p.Name]; !known {
			return p.Name + " is new"
		} else if sum != is[p.Name] {
			return p.Name + " changed"
		}
	}
	for _, p := range then {
		if _, known := is[p.Name]; !known {
			return p.Name + " is gone"
		}
	}
	return "the step's files changed"
}

func sumsByName(parts []part) map[string]digest {
	sums := make(map[string]digest, len(parts))
	for _, p := range parts {
		sums[p.Name] = p.Sum
	}
	return sums
}

func (f *Folder) fingerprint(task Task) fingerprint {
	step := bearingOn(task)
	var parts []part
	add := func(name string, values ...any) { parts = append(parts, part{name, digestOf(values...)}) }

	// The settings cover these too. They are here to be named.
	if task.Attempt.Phase == streaming.Map {
		add("the map command", step.Sources[task.Attempt.Source].Map)
		add("the combine command", step.Combine)
		add("the number of reducers", step.Reducers)
	} else {
		add("the reduce command", step.Reduce)
	}

	var stepFiles []any
	for _, file := range task.Step.Files {
		if file.Step != "" && runsCommand(stagesOf(&task.Step.Step, task.key().Stage)) {
			for _, path := range file.Parts {
				identity, _ := f.identify(path)
				stepFiles = append(stepFiles, identity)
			}
			file.Parts = nil
			stepFiles = append(stepFiles, file)
		}
	}

	attempt := task.Attempt
	attempt.Try, attempt.OutputDir = 0, ""
	attempt.Splits = slices.Clone(attempt.Splits)
	var identities []digest
	for i := range attempt.Splits {
		pieces := slices.Clone(attempt.Splits[i].Pieces)
		for j := range pieces {
			identity, name := f.identifyPiece(&pieces[j], step.Dir)
			if identities = append(identities, identity); name != "" {
				parts = append(parts, part{name, identity})
			}
		}
		attempt.Splits[i].Pieces = pieces
	}
	add(settingsPart, step)
	add(producerPart, task.Producers, stepFiles)
	add(shufflePart, task.Shuffled)
	add(splitsPart, attempt, identities)
	return fingerprint{recipe: f.toolkitOf(task).recipe, parts: parts}
}

// identifyPiece returns the identity of a piece's file, and its name if it is
// the user's. It blanks what differs between runs for a file of gomr's own.
func (f *Folder) identifyPiece(piece *input.Piece, dir string) (identity digest, name string) {
	identity, own := f.identify(piece.Path)
	if !own {
		if relative, err := filepath.Rel(dir, piece.Path); err == nil && filepath.IsLocal(relative) {
			return identity, relative
		}
		return identity, piece.Path
	}
	if piece.Path == f.path(stdinName) {
		name = stdinName
	}
	piece.Path, piece.ModTime = "", time.Time{}
	return identity, name
}

// identify returns what stands for a file's bytes, and whether gomr made the file.
func (f *Folder) identify(path string) (identity digest, own bool) {
	if _, isChunk := chunk.IDOf(path); isChunk {
		return digestOf(path), true // a chunk never changes, and keeps its id when it is reused
	}
	f.mutex.Lock()
	part, staged := f.staged[path]
	stdin := f.stdin
	f.mutex.Unlock()
	switch {
	case staged:
		return digestOf(part.task.Stamp, part.index), true
	case path == f.path(stdinName):
		return stdin, true
	default:
		return digestOf(stateOf(path)), false
	}
}

// bearingOn returns a copy of a task's step without what cannot change the task's bytes.
func bearingOn(task Task) streaming.Step {
	step := *task.Step
	step.JobID, step.Timeout = "", 0
	step.Shuffle.BufferSize, step.Shuffle.FanIn = 0, 0
	step.SkipBadRecords = 0 // Reuse holds the result to it
	step.Files = nil        // the recipe has those that count
	// Hadoop's tasks are told the number of splits, and it sets how many keys a map gives to choose ranges by.
	if step.Dialect == conf.Native && step.Shuffle.Partitioner != conf.Ranges {
		step.Splits = 0
	}
	step.Combine, step.Reduce = withoutLimits(step.Combine), withoutLimits(step.Reduce)
	if step.Output.Path != "" {
		step.Output.Path = "/" // files, not chunks
	}
	step.Output.Overwrite, step.Output.MarkSuccess = false, false

	if task.Attempt.Phase == streaming.Reduce {
		// What these did is in the maps' chunks.
		step.Sources, step.Combine = nil, conf.Stage{}
		return step
	}
	own := step.Sources[task.Attempt.Source]
	own.Map, own.Input.Patterns = withoutLimits(own.Map), nil
	step.Sources = make([]conf.Source, len(step.Sources))
	step.Sources[task.Attempt.Source] = own
	// A map frames its records as the reducer reads them, or else as the output stores them.
	if step.Reduce.Kind == conf.Command {
		step.Reduce.Argv, step.Reduce.Script, step.Reduce.Stdout = nil, nil, conf.Framing{}
		step.Output = conf.Output{}
	}
	return step
}

func withoutLimits(stage conf.Stage) conf.Stage {
	stage.Attempts, stage.Memory, stage.CPUs = 0, 0, 0
	return stage
}
