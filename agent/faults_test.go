package agent

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"crucible/llm/llmtest"
	"crucible/mcp"
)

// place makes a project and a home, and points the environment at a scripted endpoint.
func place(t *testing.T, script func(llmtest.Request) llmtest.Reply) (project, home string, server *llmtest.Server) {
	server = llmtest.Start(script)
	t.Cleanup(server.Close)
	home = t.TempDir()
	t.Setenv("CRUCIBLE_HOME", home)
	t.Setenv("CRUCIBLE_BASE_URL", server.URL)
	return t.TempDir(), home, server
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func started(t *testing.T, options Options) *Agent {
	t.Helper()
	a, err := New(options, Front{})
	must(t, err)
	t.Cleanup(a.Close)
	must(t, a.Start(""))
	return a
}

func turn(t *testing.T, a *Agent) {
	t.Helper()
	_, err := a.Turn(t.Context(), Prompt{Text: "go"})
	must(t, err)
}

func TestEachAgentOfAProcessHasTheKeyAndNoCommandDoes(t *testing.T) {
	const key = "sk-4f9c2a7e81d3b6054f9c"
	project, _, server := place(t, func(r llmtest.Request) llmtest.Reply {
		if r.Last().Role == "tool" {
			return llmtest.Text("ok")
		}
		return llmtest.Call("bash", `{"command": "env > seen"}`)
	})
	t.Setenv("CRUCIBLE_API_KEY", key)
	t.Setenv("COPY", "key="+key)
	for range 2 {
		turn(t, started(t, Options{Dir: project, ApproveAll: true}))
		requests := server.Requests()
		if got := requests[len(requests)-1].Header.Get("Authorization"); got != "Bearer "+key {
			t.Errorf("the request had %q", got)
		}
		if seen, _ := os.ReadFile(project + "/seen"); len(seen) == 0 || strings.Contains(string(seen), key) {
			t.Errorf("the command's environment: %s", seen)
		}
	}
}

func TestNoServerStartsAfterAbort(t *testing.T) {
	project, _, _ := place(t, nil)
	a, err := New(Options{Dir: project, Servers: map[string]mcp.Server{"s": {Command: "sh", Args: []string{"-c", "exec cat >/dev/null"}}}}, Front{})
	must(t, err)
	a.Abort()
	must(t, a.Start(""))
	a.Close()
	for _, server := range a.MCP() {
		if server.State == mcp.Starting || server.State == mcp.Connected {
			t.Errorf("after Close: %+v", server)
		}
	}
}

func TestRewindAfterClearDuringAPostWriteHook(t *testing.T) {
	project, home, _ := place(t, llmtest.Sequence(llmtest.Call("write_file", `{"path": "f", "content": "new"}`), llmtest.Text("ok")))
	const hook = `until [ -e go-on ]; do sleep 0.01; done; echo formatted >> $CRUCIBLE_FILE; rm go-on`
	must(t, os.WriteFile(home+"/config.json", []byte(`{"hooks": {"post-write": [{"command": "`+hook+`"}]}}`), 0o600))
	a := started(t, Options{Dir: project, ApproveAll: true})
	turn(t, a)
	id := a.Status().SessionID
	must(t, a.Clear())
	time.AfterFunc(20*time.Millisecond, func() { os.WriteFile(project+"/go-on", nil, 0o600) })
	must(t, a.Resume(id))
	_, err := a.Rewind(RewindOptions{Files: true})
	must(t, err)
	if left, _ := filepath.Glob(project + "/*"); left != nil {
		t.Errorf("the rewind left %q", left)
	}
}

func TestTheSummaryOfATurnNamesAnEditedCommandAsItRan(t *testing.T) {
	project, _, _ := place(t, func(r llmtest.Request) llmtest.Reply {
		if r.Last().Role == "tool" {
			return llmtest.Text("ok")
		}
		return llmtest.Call("bash", `{"command": "echo proposed"}`)
	})
	a, err := New(Options{Dir: project, Labels: true}, Front{Decide: func(_ context.Context, q Question) Reply {
		if q.Target == "echo proposed" {
			return Reply{Command: "echo edited"}
		}
		return Reply{Answer: Once}
	}})
	must(t, err)
	t.Cleanup(a.Close)
	must(t, a.Start(""))
	if outcome, err := a.Turn(t.Context(), Prompt{Text: "go"}); err != nil || outcome.Done != "ran `echo edited`" {
		t.Errorf("the summary is %q, and the error %v", outcome.Done, err)
	}
}
