package cli

import (
	"context"
	"os"
	"slices"

	"crucible/agent"
	"crucible/agent/headless"
	"crucible/agent/internal/remote"
	"crucible/agent/proc"
)

// runSSH is crucible ssh. Its arguments are not crucible's own, so they pass no parser here.
func runSSH(args []string, build Build) int {
	trip, line := remote.Trip{SSH: args}, &commandLine{}
	if end := slices.Index(args, "--"); end >= 0 {
		trip.SSH, trip.Args = args[:end], args[end+1:]
		line, _ = parse(trip.Args) // the server reports what is wrong
	}
	if trip.Terminal = line.talks(); trip.Terminal || !isTerminal(os.Stdin) { // otherwise the server would take the keyboard for a pipe
		trip.Stdin = os.Stdin
	}
	// With Inspect, the folder that the user is in has no say.
	options := agent.Options{Version: build.Version, DefaultURL: build.DefaultURL, Inspect: true}
	a, err := agent.New(options, agent.Front{Show: func(e agent.Event) { headless.Notice(e.Text) }})
	status := 1
	if err == nil {
		status, err = trip.Run(proc.UntilSignal(context.Background()), a)
	}
	if err != nil {
		headless.Fail(err, line.asJSON)
	}
	return status
}
