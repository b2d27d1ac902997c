//go:build interop && linux

package permissions

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// withToolchains lets a world's own HOME find the toolchains that were installed in the real one.
func withToolchains(w *harness.World) {
	goCache, _ := exec.Command("go", "env", "GOCACHE").Output()
	w.Env = append(w.Env, "GOCACHE="+strings.TrimSpace(string(goCache)), "GOTOOLCHAIN=local",
		"PYENV_ROOT="+os.Getenv("PYENV_ROOT"))
}

type recordedTask struct {
	Kind, Prompt, Setup, Verify string
	Replies                     []json.RawMessage // a text, or a list of calls
}

func (task recordedTask) script(r llmtest.Request) (reply llmtest.Reply) {
	step := 0
	for _, message := range r.Messages {
		if message.Role == "assistant" {
			step++
		}
	}
	if next := task.Replies[min(step, len(task.Replies)-1)]; json.Unmarshal(next, &reply.Text) != nil {
		json.Unmarshal(next, &reply.Calls)
	}
	return reply
}

func TestInteropRecordedTasks(t *testing.T) {
	for _, name := range []string{"make-build", "python-fix", "service-logs"} {
		t.Run(name, func(t *testing.T) {
			var task recordedTask
			loadRecorded(t, name, &task)
			w := harness.NewWorld(t, task.script)
			withToolchains(w)
			w.Sh(task.Setup)
			flags := []string{"--work", "--check", task.Verify}
			if task.Kind == "inspect" {
				flags = []string{"--look"}
			}
			if r := w.Stream(append(flags, "--strict", "-p", task.Prompt)...); r.Code != 0 {
				t.Errorf("%s\n%s", r.Stdout, r.Stderr)
			}
		})
	}
}

// The README's main command, through the real proxy, with a recorded task as the model's script.
func TestInteropWorkAndCheckThroughLiteLLM(t *testing.T) {
	var task recordedTask
	loadRecorded(t, "go-bug", &task)
	proxy := harness.StartLiteLLM(t)
	w := proxy.Use(t, func(llmtest.Request) llmtest.Reply { return llmtest.Text("All is well.") })
	withToolchains(w)
	w.Sh(task.Setup)
	command := []string{"--model", "gpt", "--work", "--check", "go test ./...", "-p", "make the tests pass"}
	w.Stream(command...).FailedWith("check_failed")
	proxy.Use(t, task.script)
	wantNoRefusal(t, w.Stream(command...))
	w.Sh(task.Verify)
}

func TestInteropToolchainsUnderWork(t *testing.T) {
	for name, lines := range map[string][]string{
		"go": {
			`go mod init a.test/a && git init -q && git config user.name A && git config user.email a@a.test`,
			`printf 'package main\nfunc main() {}\n' >main.go && gofmt -w . && git add -A && git commit -qm first && go build -o a . && ./a`,
			`printf 'package main\nimport ("net/http"; "net/http/httptest"; "testing")\nfunc TestA(t *testing.T) { if _, err := http.Get(httptest.NewServer(nil).URL); err != nil { t.Fatal(err) } }' >a_test.go`,
			`go mod tidy && go vet ./... && go test -count=1 ./...`,
		},
		"python": {
			`python3 -m venv --without-pip .venv && .venv/bin/python -c 'import tempfile, sqlite3; sqlite3.connect(tempfile.mkdtemp() + "/a").execute("create table a(b)")'`,
			`python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); socket.create_connection(s.getsockname())'`,
			`python3 -c 'import asyncio, subprocess; asyncio.run(asyncio.sleep(0)); subprocess.run(["true"], check=True)'`,
		},
		"node": {
			`mkdir lib && echo '{"name": "lib", "version": "1.0.0"}' >lib/package.json && npm init -y && npm pack ./lib && npm install ./lib-1.0.0.tgz && npm ci`,
			`echo 'const s = require("http").createServer((q, r) => r.end()).listen(0, () => fetch("http://localhost:" + s.address().port).then(() => process.exit(0)))' >a.test.js`,
			`npm pkg set scripts.test='node --test' && npm test`,
		},
		"cargo": {
			`cargo init --lib --name a && echo '#[test] fn listens() { let l = std::net::TcpListener::bind("127.0.0.1:0").unwrap(); std::net::TcpStream::connect(l.local_addr().unwrap()).unwrap(); }' >>src/lib.rs`,
			`cargo build && cargo test`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t, runLines(&lines))
			withToolchains(w)
			if name == "cargo" {
				w.Env = append(w.Env, "PATH="+harness.Peer(t, "rust/bin")+":"+os.Getenv("PATH"))
			}
			wantAllSucceed(t, w.Stream("--work", "-p", "x"), lines)
		})
	}
}
