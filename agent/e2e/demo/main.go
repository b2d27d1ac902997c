// Demo opens the real REPL on a scratch repository, against a script that stands in for a model.
// It needs no key and no network, and removes its files at the end.
//
// Usage: demo PATH-TO-CRUCIBLE [FLAGS]
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"crucible/agent/proc"
	"crucible/llm/llmtest"
)

const banner = `This is the real crucible, but the model is a SCRIPT: whatever you type, it works
on one bug. The project is a scratch repository, removed when you leave.

Type "fix the failing test" and answer each question with y and Enter.
Then type / for the commands, and try /diff, /output 1, /rewind and /exit.
`

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PATH-TO-CRUCIBLE [FLAGS]")
		os.Exit(1)
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(binary string, flags []string) error {
	// Crucible decides when to stop. The demo outlives it, to clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP)
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "crucible-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	project := filepath.Join(scratch, "shop")
	server := llmtest.Start(func(request llmtest.Request) llmtest.Reply { return script(project, request) })
	defer server.Close()
	server.SetCatalogue(llmtest.Catalogue{Models: []llmtest.Model{{ID: model, Window: 128_000, Mode: "chat"}}})

	for name, content := range map[string]string{
		"home/config.json": fmt.Sprintf(`{"baseUrl": %q, "model": %q}`, server.URL, model),
		"shop/total.sh":    totalScript,
		"shop/test.sh":     testScript,
	} {
		path := filepath.Join(scratch, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "CRUCIBLE_") || strings.HasPrefix(name, "GIT_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("CRUCIBLE_HOME", filepath.Join(scratch, "home"))
	os.Setenv("CRUCIBLE_NO_UPDATE_CHECK", "1")
	for _, args := range []string{"init", "add .", "-c user.name=Demo -c user.email=demo@example.com -c commit.gpgsign=false commit -m Start"} {
		proc.Command(context.Background(), project, nil, strings.Fields("git "+args)...).Run() // git is optional
	}
	fmt.Print(banner + "\n")
	return proc.Interactive(project, append([]string{binary}, flags...)...)
}
