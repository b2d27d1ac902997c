package harness

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// MCPScript returns the path of the test server, and of the file in which it leaves its mark.
func (w *World) MCPScript() (script, mark string) {
	script = filepath.Join(Checkout(), "agent/e2e/internal/harness/testdata/mcp/server.sh")
	return script, filepath.Join(w.Project, ".mark")
}

// MCPEntry is the test server's entry in mcpServers. env holds more variables, as JSON members.
func (w *World) MCPEntry(env ...string) string {
	script, mark := w.MCPScript()
	env = append(env, fmt.Sprintf(`"MARK": %q`, mark))
	return fmt.Sprintf(`{"command": "sh", "args": [%q], "env": {%s}}`, script, strings.Join(env, ","))
}

// MCPSettings returns settings that have the test server under the name "notes".
func (w *World) MCPSettings(env ...string) string {
	return `{"mcpServers": {"notes": ` + w.MCPEntry(env...) + `}}`
}

// WantMCPServersGone fails the test if a test server that this world started still runs.
func WantMCPServersGone(t *testing.T, w *World) {
	t.Helper()
	for word := range strings.FieldsSeq(w.Read(".mark")) {
		if pid, _ := strconv.Atoi(word); syscall.Kill(pid, 0) == nil {
			t.Errorf("the server %d has outlived crucible", pid)
		}
	}
}
