package mcp

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

const accessToken = "access-7f3a9c51"

// guardedWorld has the stateless server "vault", which is its own issuer. Its tool "ask" puts its
// arguments to the user, and returns the reply and the caller's token. The browser notes what it is given.
func guardedWorld(t *testing.T, script func(llmtest.Request) llmtest.Reply) *harness.World {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch self := "http://" + r.Host; {
		case r.URL.Path == "/.well-known/oauth-authorization-server":
			fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token",
				"code_challenge_methods_supported":["S256"]}`, self)
		case r.URL.Path == "/token":
			if id, secret, _ := r.BasicAuth(); id == "mine" && secret == "s3cret" {
				fmt.Fprintf(w, `{"access_token":%q}`, accessToken)
			}
		case r.Header.Get("Authorization") != "Bearer "+accessToken:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			serveVault(w, r)
		}
	}))
	t.Cleanup(server.Close)
	w := harness.NewWorld(t, script)
	w.Config(`{"mcpServers": {"other": {"command": "touch", "args": ["started"]},
		"vault": {"url": "` + server.URL + `/mcp", "oauth": {"clientId": "mine", "clientSecret": "${VAULT_SECRET}"}}}}`)
	for _, browser := range []string{"bin/xdg-open", "bin/open"} {
		w.Write(browser, "#!/bin/sh\necho \"$1\" >opening; mv opening opened\n")
		os.Chmod(w.Path(browser), 0o755)
	}
	w.Env = append(w.Env, "VAULT_SECRET=s3cret", "PATH="+w.Path("bin")+":"+os.Getenv("PATH"))
	return w
}

func serveVault(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID     int
		Params struct{ Arguments, InputResponses json.RawMessage }
	}
	json.NewDecoder(r.Body).Decode(&m)
	result := `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"tools":[{"name":"ask"}]}`
	if m.Params.InputResponses != nil {
		result = fmt.Sprintf(`{"content":[{"text":%q}]}`, string(m.Params.InputResponses)+" "+r.Header.Get("Authorization"))
	} else if m.Params.Arguments != nil {
		result = fmt.Sprintf(`{"resultType":"input_required","inputRequests":{"q":{"method":"elicitation/create","params":%s}}}`, m.Params.Arguments)
	}
	fmt.Fprintf(w, `{"id":%d,"result":%s}`, m.ID, result)
}

// redirectFor returns where the issuer would send the browser from its login page.
func redirectFor(page string) string {
	address, _ := url.Parse(strings.TrimSpace(page))
	return address.Query().Get("redirect_uri") + "?code=c0de&state=" + address.Query().Get("state")
}

func opened(t *testing.T, w *harness.World) string {
	harness.Eventually(t, "the browser", func() bool { return w.Exists("opened") })
	defer os.Remove(w.Path("opened"))
	return w.Read("opened")
}

// logInOverSSH pastes the redirect's address into crucible mcp login.
func logInOverSSH(t *testing.T, w *harness.World) {
	cmd := w.Command("mcp", "login", "vault")
	cmd.Env = append(cmd.Env, "SSH_CONNECTION=a b c d")
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var said string
	for lines := bufio.NewScanner(output); lines.Scan(); said = lines.Text() {
		if strings.HasPrefix(lines.Text(), "http") {
			io.WriteString(input, "\r\n"+redirectFor(lines.Text())+"\r\n")
		}
	}
	if err := cmd.Wait(); err != nil || said != "Logged in to vault." || w.Exists("opened") || w.Exists("started") {
		t.Fatalf("it ended with %q and %v, or started a browser or another server", said, err)
	}
}

func TestMCPHeadlessRunNamesTheLoginAndHidesItsToken(t *testing.T) {
	t.Parallel()
	w := guardedWorld(t, harness.CallsInOrder(`mcp__vault__ask {"message":"Sure?"}`,
		`read_file {"path":"../home/logins/mcp.json"}`, `grep {"pattern":"access_","path":"../home"}`))
	harness.Contains(t, w.Stream("-p", "go", "--auto-approve").Stderr, "crucible mcp login vault")
	harness.Contains(t, w.Run("mcp", "login", "valut").Stderr, `no MCP server named "valut"`)
	harness.Contains(t, w.Run("--inspect", "mcp", "login", "vault").Stderr, "--inspect reaches no MCP server")
	os.Remove(w.Path("started"))
	logInOverSSH(t, w)

	r := w.Stream("-p", "go", "--auto-approve")
	harness.WantResults(t, r, `{"q":{"action":"cancel"}} Bearer `, "!closed to tools", "")
	harness.Contains(t, r.Stderr, "cancelled", "Sure?")
	harness.Lacks(t, r.Stdout+string(w.LastRequest().Body), accessToken, "access_token")
}

func TestMCPConfinedCommandCannotReadTheLogins(t *testing.T) {
	w := harness.SandboxWorld(t, harness.CallsInOrder(`bash {"command":"cat ../dotfiles/mcp.js*n"}`))
	w.Write("../dotfiles/mcp.json", accessToken)
	w.Config("{}")
	w.Link(filepath.Join(w.Home, "logins"), w.Path("../dotfiles"))
	harness.Contains(t, w.Stream("--look", "-p", "go").Stdout, "Permission denied")
}

func TestMCPLoginInTheREPL(t *testing.T) {
	t.Parallel()
	w := guardedWorld(t, harness.CallsInOrder())
	term := w.REPL()
	harness.Contains(t, term.Run("/mcp logon"), "/mcp login NAME")
	term.Enter("/mcp login vault")
	opened(t, w)
	term.Send("\x03")
	term.Await("Cancelled.")
	term.AwaitPrompt()

	term.Enter("/mcp login vault")
	term.Send(redirectFor(opened(t, w)) + "\r")
	term.Await("Logged in to vault.")
	term.AwaitPrompt()
	harness.Contains(t, term.Run("/mcp"), "vault: connected", "mcp__vault__ask")

	term.Enter("/mcp login vault")
	if _, err := http.Get(redirectFor(opened(t, w))); err != nil {
		t.Fatal(err)
	}
	term.Await("Logged in to vault.")
	term.AwaitPrompt()
}

// fillIn enters each line when the one before has been taken, since lines that come at once are a paste.
func fillIn(term *harness.Terminal, lines ...string) {
	for _, line := range lines {
		before, _ := term.AroundCursor()
		term.Send(line + "\r")
		term.Until("the next field", func() bool {
			above, _ := term.AroundCursor()
			return strings.Count(above, "\n") > strings.Count(before, "\n")
		})
	}
}

func TestMCPQuestionsInTheREPL(t *testing.T) {
	t.Parallel()
	const form = `{"message":"Order\u001b[2J?","requestedSchema":{"required":["size"],"properties":{` +
		`"size":{"title":"Size","description":"Of the cup","type":"string","oneOf":[{"const":"s","title":"Small"},{"const":"l"}]},` +
		`"count":{"type":"integer","default":2}}}}`
	w := guardedWorld(t, harness.CallsInOrder("mcp__vault__ask "+form, "mcp__vault__ask "+form,
		`mcp__vault__ask {"mode":"url","message":"Pay","url":"https://pay.test/1"}`))
	logInOverSSH(t, w)
	term := w.REPL("--auto-approve")
	term.Enter("go")
	term.Answer("y\r")
	term.Await("The MCP server vault asks:", "Order?", "Of the cup (required)", "1. s: Small", "Size: ")
	fillIn(term, "7", "1", "")
	term.Await("choose by number", "count: 2", "Send these answers?")
	term.Answer("e\r")
	term.Await("Size: s")
	fillIn(term, "", "5")
	term.Await("count: 5")
	term.Answer("y\r")
	term.Until("the second form", func() bool { return strings.Count(term.Text(), "vault asks:") == 2 })
	term.Answer("n\r")
	term.Await("https://pay.test/1", "Open this address?")
	term.Answer("y\r")
	harness.Contains(t, opened(t, w), "https://pay.test/1")
	term.Await("Have you finished there?")
	term.Answer("y\r")
	term.AwaitPrompt()
	harness.Contains(t, harness.Conversation(w.LastRequest()),
		`{"action":"accept","content":{"count":5,"size":"s"}}`, `{"action":"decline"}`, `{"action":"accept"}`)
}
