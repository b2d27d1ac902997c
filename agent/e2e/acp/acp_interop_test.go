//go:build interop

package acp

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func acpValidate(t *testing.T, sent, received string) (report string, err error) {
	dir := t.TempDir()
	os.WriteFile(dir+"/sent", []byte(sent), 0o600)
	os.WriteFile(dir+"/received", []byte(received), 0o600)
	output, err := exec.Command(harness.Peer(t, "node/bin/node"), "testdata/validate.mjs", harness.Peer(t, "node/peers"), dir+"/sent", dir+"/received").CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func acpCheckSchema(t *testing.T, sent, received string) {
	report, err := acpValidate(t, sent, received)
	if t.Log(report); err != nil || sent == "" {
		t.Errorf("the messages do not fit the schema: %v", err)
	}
}

func TestInteropACPSchema(t *testing.T) {
	for _, wrong := range []string{
		`{"jsonrpc":"2.0","id":1,"result":{"stopReason":"max_steps"}}`,
		`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call_update","toolCallId":"c","status":"cancelled"}}}`,
	} {
		report, _ := acpValidate(t, wrong, `{"id":1,"method":"session/prompt"}`)
		harness.Contains(t, report, "not a valid")
	}
	acpSuite{check: acpCheckSchema}.run(t)
}

// An acpx runs that client on the built binary, and records what each agent process hears and says.
type acpx struct {
	*harness.World
	argv []string
}

func newAcpx(t *testing.T, script func(llmtest.Request) llmtest.Reply) acpx {
	w := harness.NewWorld(t, script)
	recorder := w.Tmp + "/agent.sh"
	w.Write(recorder, fmt.Sprintf(`trap : TERM; tee "$0.$$.received" | '%s' agent stdio | tee "$0.$$.sent"; : >"$0.$$.ended"`, w.Binary))
	a := acpx{w, harness.NodePeer(t, "acpx", "--agent", "sh "+recorder, "--cwd", w.Project, "--format", "json", "--timeout", "60", "--ttl", "1")}
	t.Cleanup(func() {
		for i, sent := range a.recorded("sent") {
			acpCheckSchema(t, sent, a.recorded("received")[i])
		}
	})
	return a
}

func (a acpx) begin(args ...string) (wait func() harness.Run) {
	cmd := exec.Command(a.argv[0], append(a.argv[1:len(a.argv):len(a.argv)], args...)...)
	cmd.Dir, cmd.Env = a.Project, a.Env
	return a.Start(cmd)
}

// recorded returns one kind of record for each agent process, always in the same order.
func (a acpx) recorded(kind string) (all []string) {
	files, _ := filepath.Glob(a.Tmp + "/agent.sh.*." + kind)
	for _, file := range files {
		all = append(all, a.Read(file))
	}
	return all
}

func TestInteropAcpxEdits(t *testing.T) {
	a := newAcpx(t, harness.CallsInOrder(acpEdit))
	a.Write("src/a.txt", "old\n")
	refused := a.begin("--deny-all", "exec", "edit")()
	harness.Contains(t, refused.Stdout, "session/request_permission", `"optionId":"reject_once"}`, `"status":"failed"`, "end_turn")
	if a.Read("src/a.txt") != "old\n" || refused.Code != 5 {
		t.Errorf("after a refusal: exit status %d, file %q", refused.Code, a.Read("src/a.txt"))
	}
	harness.Contains(t, a.begin("--approve-all", "exec", "edit")().Succeeded().Stdout, `"type":"diff"`, `"status":"completed"`, "finished", "end_turn")
	harness.Contains(t, a.Read("src/a.txt"), "new")
}

func TestInteropAcpxPassesMCPServers(t *testing.T) {
	a := newAcpx(t, harness.CallsInOrder(`mcp__all__echo {"message":"hi"}`))
	a.Write("servers.json", `{"mcpServers":[{"type":"http","name":"all","headers":[],`+harness.MCPEverythingOverHTTP(t, "streamableHttp", "/mcp")[1:]+`]}`)
	harness.Contains(t, a.begin("--approve-all", "--mcp-config", a.Path("servers.json"), "exec", "go")().Succeeded().Stdout, "Echo: hi")
}

func TestInteropAcpxCancelAndLoad(t *testing.T) {
	a := newAcpx(t, llmtest.Sequence(llmtest.Reply{Text: "stalling", Hang: true}, llmtest.Text("it is teal")))
	a.begin("sessions", "new")().Succeeded()
	defer func() { a.begin("sessions", "close")().Succeeded() }()
	stalled := a.begin("prompt", "my colour is teal")
	harness.Eventually(t, "the first prompt", func() bool { return len(a.Server.Requests()) == 1 })
	a.begin("cancel")().Succeeded()
	harness.Contains(t, stalled().Stdout, `"stopReason":"cancelled"`)

	// acpx keeps an idle agent for a second, and refuses a prompt while it is letting go of one.
	harness.Eventually(t, "the agent to exit", func() bool { return len(a.recorded("ended")) == len(a.recorded("sent")) })
	var answer harness.Run
	harness.Eventually(t, "acpx to take a prompt", func() bool {
		answer = a.begin("prompt", "which colour?")()
		return !strings.Contains(answer.Stdout, `"origin":"queue","retryable":true`)
	})
	harness.Contains(t, answer.Succeeded().Stdout, "it is teal", "end_turn")
	harness.Contains(t, string(a.Server.Requests()[1].Body), "my colour is teal", "which colour?")
	received := a.recorded("received")
	last := slices.IndexFunc(received, func(text string) bool { return strings.Contains(text, "which colour?") })
	harness.Contains(t, received[last], `"initialize"`, `"session/load"`)
	harness.Lacks(t, received[last], `"session/new"`, "my colour is teal")
	harness.Contains(t, a.recorded("sent")[last], "user_message_chunk", "my colour is teal")
}
