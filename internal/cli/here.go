package cli

import (
	"context"
	"net"

	"gomr/agent"
	"gomr/conf"
	"gomr/coordinator"
	"gomr/dfs/local"
	"gomr/internal/rpc"
)

// here lends work a coordinator and an agent in this process, joined by a pipe.
func here[T any](ctx context.Context, settings conf.Settings, observer coordinator.Observer, work func(*coordinator.Coordinator) (T, error)) (result T, err error) {
	near, far := net.Pipe()
	client, err := rpc.NewClient(near)
	if err != nil {
		return result, err
	}
	served := make(chan error, 1)
	go func() {
		// The agent outlives an interrupt, so that the coordinator can close the job.
		served <- agent.Serve(context.WithoutCancel(ctx), far, settings)
		_ = far.Close()
	}()

	result, err = work(&coordinator.Coordinator{Agent: client, Files: local.FileSystem{}, Home: settings.Home, Scratch: settings.Scratch})
	_ = client.Close()
	if agentErr := <-served; agentErr != nil {
		observer.Warning(agentErr.Error())
	}
	return result, err
}
