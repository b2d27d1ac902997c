package acp

import (
	"fmt"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

func TestAnEditorCannotLoosenAPolicy(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	w.Write("../policy.json", `{"modes": ["look", "plan"], "mcpServers": false}`)
	e := acpSuite{}.start(t, w, "--policy", w.Path("../policy.json"))
	session := e.newSession(w.Project, `{"name":"s","command":"touch","args":["served"],"env":[]}`)
	harness.Contains(t, e.all(""), `"currentModeId":"look"`, `{"id":"plan"`)
	harness.Lacks(t, e.all(""), `{"id":"allow-all"`, `{"id":"settings"`)
	setMode := func(mode string) acpMessage {
		return e.call("session/set_mode", fmt.Sprintf(`{"sessionId":%q,"modeId":%q}`, session, mode))
	}
	for _, mode := range []string{"settings", "work", "allow-all"} {
		harness.Contains(t, setMode(mode).failedWith(t, -32602).line, "policy.json does not allow")
	}
	setMode("plan").failedWith(t, 0)
	harness.Contains(t, e.all(""), `"currentValue":"plan"`)
	if e.turn(session, "x", "end_turn"); w.Exists("served") {
		t.Error("the editor's server was started")
	}
}
