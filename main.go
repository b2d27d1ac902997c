// Crucible is a coding agent for the terminal. See README.md, or run crucible --help.
package main

import (
	"os"

	"crucible/agent/cli"
)

// A build can set these with -ldflags -X.
var (
	version    = "1.5.0"
	defaultURL string
	updateURL  string
)

func main() {
	os.Exit(cli.Main(os.Args, cli.Build{Version: version, DefaultURL: defaultURL, UpdateURL: updateURL}))
}
