package mcp

import (
	"os/exec"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

func TestAServersFormWaitsForTheNextTerminal(t *testing.T) {
	t.Parallel()
	w := guardedWorld(t, harness.CallsInOrder(
		`mcp__vault__ask {"message":"Order?","requestedSchema":{"properties":{"drink":{"type":"string"},"size":{"type":"string"}}}}`))
	logInOverSSH(t, w)
	w.Env = append(w.Env, "SSH_CONNECTION=a b c d")
	term := w.REPL("--auto-approve")
	term.Enter("go")
	term.Answer("y\r")
	term.Await("drink: ")
	fillIn(term, "tea")
	term.Await("size: ")
	term.HangUp()
	term.Cmd.Process.Kill()
	term.Wait()
	harness.Contains(t, w.Run("attach").Stdout, " question ")

	term = harness.StartOnTerminal(t, w.Command("attach"), 80, 24)
	term.Await("The MCP server vault asks:", "drink: tea", "size: ")
	fillIn(term, "large")
	term.Await("Send these answers?")
	term.Answer("y\r")
	term.AwaitPrompt()
	harness.Contains(t, w.LastRequest().Last().Content, `{"action":"accept","content":{"drink":"tea","size":"large"}}`)
	term.Enter("/exit")
	term.Wait()
}

func TestTheREPLTakesServersFromAFileButNotFromAPipe(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Write("servers.json", w.MCPSettings())
	harness.Contains(t, w.REPL("--mcp-config", "servers.json").Run("/mcp"), "notes")

	cmd := exec.Command("sh", "-c", `cat servers.json | "$0" --mcp-config /dev/fd/5 5<&0 </dev/tty`, w.Binary)
	cmd.Dir, cmd.Env = w.Project, w.Env
	harness.StartOnTerminal(t, cmd, 80, 24).Await("cannot take --mcp-config from a pipe")
}
