package cli

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"gomr/conf"
	"gomr/coordinator"
)

// describePlan words what a job has been resolved to, for -verbose. Variables
// appear by name alone, as their values may be secrets.
func describePlan(job *conf.Step, plan coordinator.Plan) string {
	var p page
	p.line(strings.TrimSpace(fmt.Sprintf("Plan of job_%s %s", plan.ID, escape(job.Name))))
	p.row("input", escape(strings.Join(job.Input.Patterns, ", ")),
		fmt.Sprintf("%s, %s, read as %s", count(plan.Input.Files, "file"), showBytes(plan.Input.Bytes), inputFormatName(job.Input.Format)),
		fmt.Sprintf("%s in %s", count(len(plan.Input.Splits), "split"), count(plan.MapTasks, "group")))
	p.row("map", describeStage(job.Map)...)
	if job.Reducers > 0 {
		p.row("combine", describeStage(job.Combine)...)
		p.row("shuffle", fmt.Sprintf("%s keys into %s by %s, sorted by %s", job.Shuffle.KeyType, count(job.Reducers, "partition"),
			describeKeyFields(job.Shuffle.PartitionBy), describeKeyFields(job.Shuffle.SortBy)))
		p.row("reduce", describeStage(job.Reduce)...)
	}
	p.row("output", showPath(job.Dir, job.Output.Path)+", "+describeOutput(job.Output), "staged in "+showPath(job.Dir, plan.Staging))

	var shipped, variables []string
	for _, file := range job.Files {
		verb := "as"
		if file.Unpack {
			verb = "unpacked into"
		}
		shipped = append(shipped, fmt.Sprintf("%s %s %s", showPath(job.Dir, file.Path), verb, escape(file.Name)))
	}
	p.row("files", shipped...)
	for _, variable := range job.ForcedEnv {
		name, _, _ := strings.Cut(variable, "=")
		variables = append(variables, escape(name))
	}
	if len(variables) > 0 {
		p.row("env", strings.Join(variables, ", "))
	}
	if job.Timeout > 0 {
		p.row("timeout", showDuration(job.Timeout)+" without a sign of life")
	}
	p.row("host", fmt.Sprintf("%s: %s, %s for programs", escape(plan.Agent.Host), count(plan.Agent.Slots, "slot"), showBytes(plan.Agent.Memory)))
	p.row("scratch", showPath(job.Dir, plan.Agent.Scratch))
	if plan.Logs != "" {
		p.row("logs", showPath(job.Dir, plan.Logs))
	}
	return p.String()
}

func describeStage(stage conf.Stage) []string {
	switch stage.Kind {
	case conf.Absent:
		return nil
	case conf.Identity:
		return []string{"built in: records pass unchanged"}
	case conf.Aggregate:
		return []string{"built in: aggregate"}
	case conf.SelectField:
		return []string{"built in: field selection"}
	default:
		details := "reads " + describeFraming(stage.Stdin) + "; writes " + describeFraming(stage.Stdout)
		if stage.Stdout.Protocol == conf.Lines && stage.Stdout.KeyFields > 1 {
			details += fmt.Sprintf(", with %d fields in the key", stage.Stdout.KeyFields)
		}
		if stage.Memory > 0 {
			details += "; needs " + showBytes(stage.Memory)
		}
		return []string{escapeCommand(shellescape.QuoteCommand(stage.Argv)), details}
	}
}

func describeFraming(framing conf.Framing) string {
	return [...]string{
		conf.Lines:      "lines of key `" + escape(framing.Separator) + "` value",
		conf.KeyLines:   "lines of keys",
		conf.ValueLines: "lines",
		conf.TypedBytes: "typedbytes",
		conf.RawBytes:   "rawbytes",
	}[framing.Protocol]
}

// describeKeyFields spells fields as sort's -k does.
func describeKeyFields(fields []conf.KeyField) string {
	if len(fields) == 0 {
		return "the whole key"
	}
	var specs []string
	for _, field := range fields {
		spec := fmt.Sprintf("-k%d", field.Field)
		if field.Char > 1 {
			spec += fmt.Sprintf(".%d", field.Char)
		}
		if field.EndField > 0 {
			spec += fmt.Sprintf(",%d", field.EndField)
		}
		if field.EndChar > 0 {
			spec += fmt.Sprintf(".%d", field.EndChar)
		}
		if field.Numeric {
			spec += "n"
		}
		if field.Reverse {
			spec += "r"
		}
		specs = append(specs, spec)
	}
	return strings.Join(specs, " ")
}

func inputFormatName(format conf.InputFormat) string {
	return [...]string{
		conf.TextInput:           "lines",
		conf.KeyValueInput:       "lines of key and value",
		conf.NLineInput:          "a fixed number of lines for each mapper",
		conf.CombineTextInput:    "lines, with many files for each mapper",
		conf.SequenceInput:       "SequenceFiles",
		conf.SequenceAsTextInput: "the text of SequenceFiles",
		conf.XMLInput:            "XML records",
	}[format]
}

func describeOutput(output conf.Output) string {
	format := [...]string{conf.TextOutput: "text", conf.SequenceOutput: "SequenceFiles", conf.NoOutput: "no parts"}[output.Format]
	return format + [...]string{
		conf.Uncompressed: "",
		conf.Deflate:      " in deflate",
		conf.Gzip:         " in gzip",
		conf.Bzip2:        " in bzip2",
		conf.Zstd:         " in zstd",
	}[output.Codec]
}
