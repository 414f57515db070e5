package cli

import (
	"context"
	"net"
	"os"

	"gomr/agent"
	"gomr/agent/guard"
	"gomr/conf"
	"gomr/coordinator"
	"gomr/coordinator/fleet"
	"gomr/coordinator/launch"
	"gomr/dfs/local"
)

func isRemote(settings conf.Settings) bool { return len(settings.Hosts) > 0 }

// onFleet lends work a coordinator whose tasks run where the settings say. Agents
// outlive an interrupt, so that the coordinator can close the job.
func onFleet[T any](ctx context.Context, settings conf.Settings, display *display, work func(*coordinator.Coordinator) (T, error)) (result T, err error) {
	start := startHere
	if isRemote(settings) {
		start = startOnHosts
	}
	agents, stop, err := start(ctx, settings, display)
	defer stop()
	if err != nil {
		return result, err
	}
	return work(&coordinator.Coordinator{Fleet: agents, Files: local.FileSystem{}, Home: settings.Home, Scratch: settings.Scratch})
}

// startHere starts an agent in this process, at the other end of a pipe. Call stop even after an error.
func startHere(ctx context.Context, settings conf.Settings, display *display) (agents *fleet.Fleet, stop func(), err error) {
	ctx = context.WithoutCancel(ctx)
	near, far := net.Pipe()
	served := make(chan error, 1)
	go func() {
		served <- agent.Serve(ctx, far, settings, false)
		_ = far.Close()
	}()
	agents, err = fleet.Here(ctx, near)
	return agents, func() {
		if agents != nil {
			agents.Close()
		}
		_ = near.Close()
		if err := <-served; err != nil {
			display.Warning(err.Error())
		}
	}, err
}

// startOnHosts is startHere for other machines. After stop no question is on the terminal.
func startOnHosts(ctx context.Context, settings conf.Settings, display *display) (agents *fleet.Fleet, stop func(), err error) {
	var asker launch.Asker
	stopAsking := func() {}
	if terminal := guard.TerminalOf(ctx); terminal != nil {
		asker, stopAsking = newAsker(ctx, terminal.Ask, display)
	}
	launcher, err := launch.New(settings.Launcher, os.Environ(), asker)
	if err != nil {
		return nil, stopAsking, err
	}
	agents = fleet.Launch(context.WithoutCancel(ctx), launcher, settings.Hosts)
	return agents, func() {
		stopAsking()
		agents.Close()
	}, nil
}
