package kept

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gomr/conf"
	"gomr/streaming"
)

// toolkit is what the commands of one stage work with, as it was at Open.
type toolkit struct {
	recipe recipe
	// outside are the programs and files that tasks use where they are.
	outside []watched
	// unknown, unless empty, says why no task of the stage can be reused.
	unknown string
	// changeOfShipped looks at the shipped files once. By the time that a task has
	// finished they have been shipped, and all of the step's tasks see those copies.
	changeOfShipped func() string
}

// stagesOf returns the stages that the tasks with a key run.
func stagesOf(step *conf.Step, key stageKey) []*conf.Stage {
	if key.Phase == streaming.Reduce {
		return []*conf.Stage{&step.Reduce}
	}
	return []*conf.Stage{&step.Sources[key.Source].Map, &step.Combine}
}

func runsCommand(stages []*conf.Stage) bool {
	return slices.ContainsFunc(stages, func(stage *conf.Stage) bool { return stage.Kind == conf.Command })
}

func keysOf(step *conf.Step) []stageKey {
	keys := []stageKey{{Step: step.Name, Phase: streaming.Reduce}}
	for source := range step.Sources {
		keys = append(keys, stageKey{step.Name, streaming.Map, source})
	}
	return keys
}

// noCommand is the key of the toolkit of tasks that run only gomr's own code. No
// step has its name.
func noCommand() stageKey { return stageKey{Step: "/"} }

// takeToolkits returns the toolkit of each of a job's stages that runs a command.
func takeToolkits(job *conf.Job, keptDir string, own []string) map[stageKey]*toolkit {
	// Another build may frame or order the same records otherwise.
	executable, _ := os.Executable()
	build := stateOf(executable)
	gomr := part{"gomr itself", digestOf(build.Size, build.Modified)}
	toolkits := map[stageKey]*toolkit{noCommand(): newToolkit([]part{gomr}, nil, nil)}

	commands := map[stageKey]*commandText{}
	run := map[string]bool{}
	for i := range job.Steps {
		step := &job.Steps[i]
		for _, key := range keysOf(step) {
			if stages := stagesOf(step, key); runsCommand(stages) {
				commands[key] = readCommands(step, stages)
				commands[key].addRun(run, step.SearchPaths)
			}
		}
	}

	survey := newSurvey(filepath.Dir(keptDir), run)
	for i := range job.Steps {
		survey.list(job.Steps[i].Files)
	}
	survey.read()

	own = append(slices.Clone(own), filepath.Dir(keptDir))
	for i := range job.Steps {
		own = append(own, job.Steps[i].Output.Path)
	}
	trees := newTrees(own)

	for i := range job.Steps {
		step := &job.Steps[i]
		for _, key := range keysOf(step) {
			command := commands[key]
			if command == nil {
				continue
			}
			outside := append(command.outsideFiles(), programsOf(*step, key)...)
			slices.Sort(outside)
			outside = slices.Compact(outside)
			parts := append([]part{gomr}, variableParts(step)...)
			treeParts, unknown := trees.partsOf(command.places)
			toolkits[key] = newToolkit(append(parts, treeParts...), outside, survey.countingFor(step.Files, command, outside))
			toolkits[key].unknown = unknown
		}
	}
	return toolkits
}

// programsOf returns the programs that a stage's commands run without shipping them.
func programsOf(step conf.Step, key stageKey) (programs []string) {
	for _, stage := range stagesOf(&step, key) {
		programs = append(programs, streaming.Programs(&streaming.Step{Step: step}, stage, os.Environ())...)
	}
	return programs
}

func variableParts(step *conf.Step) []part {
	var parts []part
	for _, variable := range slices.Concat(step.Env, step.ForcedEnv) {
		name, value, _ := strings.Cut(variable, "=")
		parts = append(parts, part{"$" + name, digestOf(value)})
	}
	return parts
}

func newToolkit(parts []part, outside []string, shipped []*shippedFile) *toolkit {
	t := &toolkit{}
	for _, file := range shipped {
		parts = append(parts, file.part)
	}
	for _, path := range outside {
		program := watched{name: filepath.Clean(path), path: path, state: stateOf(path)}
		t.outside = append(t.outside, program)
		parts = append(parts, part{program.name, digestOf(program.state)})
	}
	t.recipe = recipe{ID: digestOf(parts), Parts: parts}
	t.changeOfShipped = sync.OnceValue(func() string {
		// A folder comes before what it holds, which is the better explanation.
		for _, file := range slices.Backward(shipped) {
			if file.changed() {
				return file.name + " changed"
			}
		}
		return ""
	})
	return t
}

func (f *Folder) toolkitOf(task Task) *toolkit {
	key := task.key().Stage
	if !runsCommand(stagesOf(&task.Step.Step, key)) {
		return f.toolkits[noCommand()]
	}
	if known := f.toolkits[key]; known != nil {
		return known
	}
	return &toolkit{changeOfShipped: func() string { return "the job's steps changed" }}
}

// changeSinceOpen names something that a task which has just finished may have
// found otherwise than the recipe says, or returns "".
func (t *toolkit) changeSinceOpen() string {
	for _, file := range t.outside {
		if file.changed() {
			return file.name + " changed"
		}
	}
	return t.changeOfShipped()
}
