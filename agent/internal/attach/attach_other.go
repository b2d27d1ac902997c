//go:build !linux

package attach

import (
	"context"

	"crucible/agent"
	"crucible/agent/repl"
)

// Run runs the REPL in this process, as only Linux has a host.
func Run(ctx context.Context, options agent.Options, start repl.Start, _ string) error {
	return repl.Run(ctx, options, start)
}
