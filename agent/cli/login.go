package cli

import (
	"bufio"
	"context"
	"os"
	"strings"

	"crucible/agent/proc"
)

// loginMCP is crucible mcp login.
func (c call) loginMCP(ctx context.Context) error {
	err := c.agent.LoginMCP(ctx, c.arg(0), func(ctx context.Context, address string) (string, error) {
		say("Open this address to log in. If the browser ends on a page that does not load, paste the address of that page here.\n" + address)
		proc.Browse(address)
		pasted := make(chan string, 1)
		go func() {
			for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
				if strings.TrimSpace(lines.Text()) != "" {
					pasted <- lines.Text()
					return
				}
			}
		}()
		select {
		case line := <-pasted:
			return line, nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
	if err == nil {
		say("Logged in to " + c.arg(0) + ".")
	}
	return err
}
