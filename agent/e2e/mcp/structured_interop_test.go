//go:build interop

package mcp

import (
	"fmt"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

// This server gives each result twice, the second time as structured content.
func TestInteropMCPStructuredContent(t *testing.T) {
	dir := t.TempDir()
	w := harness.NewWorld(t, harness.CallsInOrder(
		fmt.Sprintf(`mcp__fs__read_text_file {"path":%q}`, dir+"/a.txt"),
		fmt.Sprintf(`mcp__fs__read_media_file {"path":%q}`, dir+"/a.wav"),
	))
	w.Write(dir+"/a.txt", "said once")
	w.Write(dir+"/a.wav", strings.Repeat("\x00", 300))
	w.Run(append([]string{"mcp", "add", "fs"}, harness.NodePeer(t, "mcp-server-filesystem", dir)...)...).Succeeded()
	harness.WantResults(t, w.Stream("-p", "go", "--allow", "mcp(fs:*)"), "said once", "400 bytes of base64")
	if body := string(w.LastRequest().Body); strings.Count(body, "said once") != 1 || strings.Contains(body, "AAAAAAAA") {
		t.Errorf("the model was sent %s", body)
	}
}
