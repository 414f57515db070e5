package streaming

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gomr/conf"
	"gomr/streaming/proc"
)

// command returns a stage's command as it runs in dirs.
func (j *Job) command(stage *conf.Stage, dirs Dirs, inherited, variables []string) proc.Command {
	env := lastOfEach(slices.Concat(inherited, j.Env, variables, j.ForcedEnv, []string{"TMPDIR=" + dirs.Temp, "PWD=" + dirs.Work}))
	// Hadoop looks only in the inherited PATH, so that comes first.
	path := lookup(inherited, "PATH")
	if own := lookup(env, "PATH"); path == "" {
		path = own
	} else if own != path {
		path += ":" + own
	}
	return proc.Command{Argv: stage.Argv, Dir: dirs.Work, Path: path, Env: env}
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
	for _, setting := range env {
		if found, value, _ := strings.Cut(setting, "="); found == name {
			return value
		}
	}
	return ""
}

// variables returns what Hadoop tells each task, under the new and the old names.
func (t *task) variables() []string {
	variables := []string{"mapreduce_job_maps=" + strconv.Itoa(t.job.Splits)}
	set := func(name, oldName, value string) {
		variables = append(variables, name+"="+value, oldName+"="+value)
	}
	id := fmt.Sprintf("%s_%c_%06d", t.job.ID, t.attempt.Phase.String()[0], t.index)
	set("mapreduce_job_id", "mapred_job_id", "job_"+t.job.ID)
	set("mapreduce_task_id", "mapred_tip_id", "task_"+id)
	set("mapreduce_task_attempt_id", "mapred_task_id", "attempt_"+id+"_"+strconv.Itoa(t.attempt.Try))
	set("mapreduce_task_ismap", "mapred_task_is_map", strconv.FormatBool(t.attempt.Phase == Map))
	set("mapreduce_task_partition", "mapred_task_partition", strconv.Itoa(t.index))
	set("mapreduce_task_output_dir", "mapred_work_output_dir", "file:"+t.dirs.Side)
	if t.attempt.Phase == Map {
		// A mapper that reads several files is told of none.
		if pieces := t.attempt.Splits[t.index-t.attempt.Index].Pieces; len(pieces) == 1 {
			set("mapreduce_map_input_file", "map_input_file", "file:"+pieces[0].Path)
			set("mapreduce_map_input_start", "map_input_start", strconv.FormatInt(pieces[0].Start, 10))
			set("mapreduce_map_input_length", "map_input_length", strconv.FormatInt(pieces[0].Length, 10))
		}
	}
	return variables
}
