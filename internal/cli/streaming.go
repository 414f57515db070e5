package cli

import (
	"context"
	"io"
	"net"
	"os"
	"time"

	"gomr/agent"
	"gomr/conf"
	"gomr/coordinator"
	"gomr/dfs/local"
	"gomr/internal/rpc"
)

// runStreaming runs a job from Hadoop Streaming's command line.
func runStreaming(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	dir, err := os.Getwd()
	if err != nil {
		say(stderr, describeError(err))
		return exitFailed
	}
	command, err := conf.ParseStreaming(args, dir, os.Environ())
	if err != nil {
		say(stderr, describeError(err))
		return exitFailed
	}
	if command.Job == nil {
		say(stdout, command.Help)
		return exitOK
	}

	display := newDisplay(stderr, command.Job, command.Verbose)
	for _, warning := range command.Warnings {
		display.Warning(warning)
	}
	report, err := runHere(ctx, command.Job, command.Settings, display)
	display.close()
	if err != nil {
		say(stderr, describeFailure(command.Job, err))
		return exitStatus(err)
	}
	say(stderr, summarize(command.Job, report)+hadoopEnding(command.Job, report.Counters, time.Now()))
	return exitOK
}

// runHere runs a job on a coordinator and an agent in this process, joined by a pipe.
func runHere(ctx context.Context, job *conf.Step, settings conf.Settings, observer coordinator.Observer) (*coordinator.Report, error) {
	near, far := net.Pipe()
	client, err := rpc.NewClient(near)
	if err != nil {
		return nil, err
	}
	served := make(chan error, 1)
	go func() {
		// The agent outlives an interrupt, so that the coordinator can close the job.
		served <- agent.Serve(context.WithoutCancel(ctx), far, settings)
		_ = far.Close()
	}()

	here := coordinator.Coordinator{Agent: client, Files: local.FileSystem{}, Home: settings.Home}
	report, err := here.Run(ctx, job, observer)
	_ = client.Close()
	if agentErr := <-served; agentErr != nil {
		observer.Warning(agentErr.Error())
	}
	return report, err
}
