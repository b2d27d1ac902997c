//go:build interop

package models

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"crucible/agent/e2e/internal/harness"
)

// A localServer is a real server with the tiny model, a 4,096-token window and a template that demands alternating roles.
type localServer struct {
	url     string
	setting string // that enlarges the window
}

func TestInteropLlamaCpp(t *testing.T) {
	dir, port := modelFolder(t), freePort(t)
	s := localServer{"http://127.0.0.1:" + port, "--ctx-size"}
	cmd := exec.Command(harness.Peer(t, "llama/bin/llama-server"), "--model", "tiny.gguf", "--alias", "tiny", "--jinja",
		"--host", "127.0.0.1", "--port", port, "--ctx-size", "4096", "--parallel", "1", "--threads", "1")
	startServer(t, cmd, dir, s.url+"/health")
	s.test(t)

	t.Run("a pattern in a schema", func(t *testing.T) {
		w := s.world(t)
		w.Write("server.sh", patternServer)
		w.Config(fmt.Sprintf(`{"mcpServers": {"ids": {"command": "sh", "args": [%q]}}}`, w.Path("server.sh")))
		r := w.Run("--strict", "-p", task).Succeeded()
		harness.Contains(t, r.Stdout, taskKept)
		harness.Lacks(t, w.Read(filepath.Join(dir, "log")), "parsing grammar")
	})
}

func TestInteropOllama(t *testing.T) {
	dir := modelFolder(t)
	s := localServer{"http://127.0.0.1:" + freePort(t), "OLLAMA_CONTEXT_LENGTH"}
	ollama := func(args ...string) *exec.Cmd {
		cmd := exec.Command(harness.Peer(t, "ollama/bin/ollama"), args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "OLLAMA_HOST=" + s.url, "OLLAMA_NO_CLOUD=1", "OLLAMA_CONTEXT_LENGTH=4096"}
		return cmd
	}
	startServer(t, ollama("serve"), dir, s.url+"/api/version")
	if output, err := ollama("create", "tiny").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	s.test(t)

	t.Run("behind a gateway that hides the window", func(t *testing.T) {
		w := s.world(t)
		w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+onlyTheAPI(t, s.url))
		harness.Contains(t, w.Stream("-p", task+filler(700)).FailedWith("context").Message, "cut the prompt", s.setting)
	})
}

const task = marker + ": read the notes."

func filler(lines int) string {
	return strings.Repeat("\nThese words are here to fill the window.", lines)
}

func (s localServer) world(t *testing.T) *harness.World {
	w := harness.NewWorld(t, nil)
	w.Env = append(w.Env, "CRUCIBLE_BASE_URL="+s.url)
	w.Write("notes.txt", "Buy milk.\n")
	return w
}

func (s localServer) test(t *testing.T) {
	for _, api := range []string{"chat", "responses"} {
		t.Run("a round trip with no model named, by "+api, func(t *testing.T) {
			w := s.world(t)
			w.Config(`{"api": "` + api + `"}`)
			r := w.Stream("--effort", "low", "-p", task).Succeeded()
			harness.WantResults(t, r, "Buy milk.")
			harness.Contains(t, r.Result().Text, taskKept)
			harness.Contains(t, r.Result().Line, `"costUsd":null`)
		})
	}
	t.Run("the model can tell a lost task", func(t *testing.T) {
		harness.Contains(t, s.world(t).Run("-p", "read the notes").Succeeded().Stdout, taskLost)
	})
	t.Run("a task too long for the window", func(t *testing.T) {
		w := s.world(t)
		harness.Contains(t, w.Stream("-p", task+filler(400)).FailedWith("context").Message, "4096", s.setting)
		harness.Contains(t, w.Run("--continue", "-p", task).Succeeded().Stdout, taskKept)
	})
	for name, notes := range map[string]string{"prose": filler(600), "numbers": strings.Repeat("17,4.5;\n", 500)} {
		t.Run("too much "+name+" in a result", func(t *testing.T) {
			w := s.world(t)
			w.Write("notes.txt", notes)
			for range 3 {
				r := w.Run("--continue", "-p", task).Succeeded()
				harness.Contains(t, r.Stdout, taskKept)
				harness.Contains(t, r.Stderr, "compacted")
			}
		})
	}
	t.Run("roles alternate", func(t *testing.T) {
		w := s.world(t)
		w.Config(`{"model": "tiny"}`)
		w.Stream("--timeout", "1ms", "-p", "cancelled")
		// The last word follows a tool result, and the tiny model has none.
		harness.WantResults(t, w.Stream("--continue", "--max-turns", "1", "-p", task), "Buy milk.")
		harness.Contains(t, w.Run("--continue", "-p", "go on").Succeeded().Stdout, taskKept)
	})
	t.Run("an image", func(t *testing.T) {
		w := s.world(t)
		w.Write("notes.txt", pixel)
		harness.Contains(t, w.Run("-p", task).Succeeded().Stdout, taskKept)
	})
}

// patternServer is an MCP server whose tool has patterns that llama.cpp cannot make a grammar of.
const patternServer = `while read -r line; do
	id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) body='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"ids","version":"1"}}' ;;
	*tools/list*) body='"result":{"tools":[{"name":"find","inputSchema":{"type":"object","properties":{"a":{"type":"string","pattern":"a+"},"b":{"type":"string","pattern":"^\\d$"}}}}]}' ;;
	*) body='"error":{"code":-32601,"message":"unknown"}' ;;
	esac
	[ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$body"
done
`

func modelFolder(t *testing.T) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	template, err := os.ReadFile("testdata/alternating.jinja")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "tiny.gguf"), tinyModel(string(template)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// startServer runs cmd in dir until the test ends, and waits until ready answers.
func startServer(t *testing.T, cmd *exec.Cmd, dir, ready string) {
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() { cmd.Wait(); close(exited) }()
	t.Cleanup(func() { cmd.Process.Signal(syscall.SIGTERM); <-exited })
	for deadline := time.After(2 * time.Minute); ; {
		if response, err := http.Get(ready); err == nil {
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return
			}
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		output, _ := os.ReadFile(log.Name())
		t.Fatalf("%s did not start:\n%s", cmd.Path, output)
	}
}

// onlyTheAPI starts a gateway that passes on /v1 and nothing else.
func onlyTheAPI(t *testing.T, server string) string {
	target, _ := url.Parse(server)
	routes := http.NewServeMux()
	routes.Handle("/v1/", httputil.NewSingleHostReverseProxy(target))
	gateway := httptest.NewServer(routes)
	t.Cleanup(gateway.Close)
	return gateway.URL
}
