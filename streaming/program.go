package streaming

import (
	"errors"
	"io"

	"gomr/conf"
	"gomr/streaming/frame"
	"gomr/streaming/proc"
)

// program is one run of a stage.
type program struct {
	stage *conf.Stage
	role  string
	input programInput
	// origin, unless nil, is the [proc.Spec.Origin] of input's blocks.
	origin func() (fd int, offset int64, ok bool)
	// idle marks a reducer with no input. Its counters are thrown away with
	// its output, since common reducers print a junk line when they read nothing.
	idle bool
}

type programInput interface {
	// nextBlock returns bytes for stdin that are valid until its next call.
	nextBlock() ([]byte, error)
	// locate says in a failure where in the input the program stopped reading.
	locate(failure *Failure, p program, consumed int64)
}

// runProgram runs a user's command, and returns the number of records that it wrote.
func (t *task) runProgram(p program, to sink) (int64, error) {
	command := t.job.command(p.stage, t.dirs, t.host.Environ, t.variables())
	stderr := newReporter(t)
	inputFailed := false
	stdin := func() ([]byte, error) {
		block, err := p.input.nextBlock()
		inputFailed = err != nil && !errors.Is(err, io.EOF)
		return block, err
	}
	process, err := proc.Start(t.ctx, proc.Spec{
		Command:    command,
		Stdin:      stdin,
		Origin:     p.origin,
		Stderr:     stderr.write,
		Timeout:    t.job.Timeout,
		IgnoreExit: t.job.IgnoreExit,
		UnreadOK:   t.job.UnreadOK,
		Groups:     t.host.Groups,
	})
	if err != nil {
		if isProgramFault(err) {
			err = t.job.programFailure(p.role, &command, err, "")
		}
		return 0, err
	}
	defer process.Close()

	decoder := frame.NewDecoder(process, p.stage.Stdout, t.job.RecordLimit)
	defer decoder.Close()
	records, err := t.pour(decoder, to)
	process.Close()
	stderr.end()
	if err != nil && !inputFailed && isProgramFault(err) {
		failure := t.job.programFailure(p.role, &command, err, stderr.lastLines())
		p.input.locate(failure, p, process.Consumed())
		return 0, failure
	}
	if !p.idle {
		stderr.addCounters(t.result.Counters)
	}
	return records, err
}

// Check returns why one of a job's programs could not start in a fresh folder, or nil.
func Check(job *Job, dirs Dirs, environ []string) *Failure {
	for i, stage := range []*conf.Stage{&job.Map, &job.Combine, &job.Reduce} {
		if stage.Kind != conf.Command {
			continue
		}
		command := job.command(stage, dirs, environ, nil)
		if err := command.Check(); err != nil {
			return job.programFailure([]string{"mapper", "combiner", "reducer"}[i], &command, err, "")
		}
	}
	return nil
}
