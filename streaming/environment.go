package streaming

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gomr/conf"
	"gomr/conf/urlpath"
	"gomr/streaming/input"
	"gomr/streaming/proc"
)

// command returns a stage's command as it runs in dirs.
func (s *Step) command(stage *conf.Stage, dirs Dirs, inherited, variables []string) proc.Command {
	env := lastOfEach(slices.Concat(inherited, s.ownEnv(dirs, inherited, variables), []string{"TMPDIR=" + dirs.Temp, "PWD=" + dirs.Work}))
	// Hadoop looks only in the inherited PATH, so that comes first.
	path := lookup(inherited, "PATH")
	if own := lookup(env, "PATH"); path == "" {
		path = own
	} else if own != path {
		path += ":" + own
	}
	return proc.Command{Argv: stage.Argv, Script: stage.Script, Dir: dirs.Work, Path: path, Env: env}
}

// ownEnv returns the variables that the step sets, in order of rising strength.
func (s *Step) ownEnv(dirs Dirs, inherited, variables []string) []string {
	env := slices.Concat(s.Env, variables, s.ForcedEnv)
	for _, search := range s.SearchPaths {
		name, folder, _ := strings.Cut(search, "=")
		rest := cmp.Or(lookup(env, name), lookup(inherited, name))
		env = append(env, strings.TrimSuffix(name+"="+filepath.Join(dirs.Work, folder)+":"+rest, ":"))
	}
	return env
}

// lastOfEach keeps, in place, the last setting of each variable.
func lastOfEach(env []string) []string {
	places := make(map[string]int, len(env))
	kept := env[:0]
	for _, setting := range env {
		name, _, _ := strings.Cut(setting, "=")
		if at, seen := places[name]; seen {
			kept[at] = setting
		} else {
			places[name] = len(kept)
			kept = append(kept, setting)
		}
	}
	return kept
}

func lookup(env []string, name string) string {
	for _, setting := range slices.Backward(env) {
		if found, value, _ := strings.Cut(setting, "="); found == name {
			return value
		}
	}
	return ""
}

// variables returns what a task is told of itself.
func (t *task) variables() []string {
	if t.step.Dialect == conf.Hadoop {
		return t.hadoopVariables()
	}
	file := ""
	if piece, ok := t.onlyPiece(); ok {
		file = piece.Shown()
	}
	return []string{"GOMR_STEP=" + t.step.Name, "GOMR_TASK=" + strconv.Itoa(t.index), "GOMR_INPUT_FILE=" + file}
}

// onlyPiece returns what a mapper reads. One that reads several files is told of none.
func (t *task) onlyPiece() (piece input.Piece, ok bool) {
	if t.attempt.Phase != Map {
		return piece, false
	}
	pieces := t.attempt.Splits[t.index-t.attempt.Index].Pieces
	return pieces[0], len(pieces) == 1
}

// hadoopVariables gives each under its new and its old name.
func (t *task) hadoopVariables() []string {
	variables := []string{"mapreduce_job_maps=" + strconv.Itoa(t.step.Splits)}
	set := func(name, oldName, value string) {
		variables = append(variables, name+"="+value, oldName+"="+value)
	}
	id := fmt.Sprintf("%s_%c_%06d", t.step.JobID, t.attempt.Phase.String()[0], t.index)
	set("mapreduce_job_id", "mapred_job_id", "job_"+t.step.JobID)
	set("mapreduce_task_id", "mapred_tip_id", "task_"+id)
	set("mapreduce_task_attempt_id", "mapred_task_id", "attempt_"+id+"_"+strconv.Itoa(t.try))
	set("mapreduce_task_ismap", "mapred_task_is_map", strconv.FormatBool(t.attempt.Phase == Map))
	set("mapreduce_task_partition", "mapred_task_partition", strconv.Itoa(t.index))
	set("mapreduce_task_output_dir", "mapred_work_output_dir", "file:"+t.dirs.Side)
	if piece, ok := t.onlyPiece(); ok {
		set("mapreduce_map_input_file", "map_input_file", urlpath.URI(piece.Path))
		set("mapreduce_map_input_start", "map_input_start", strconv.FormatInt(piece.Start, 10))
		set("mapreduce_map_input_length", "map_input_length", strconv.FormatInt(piece.Length, 10))
	}
	return variables
}
