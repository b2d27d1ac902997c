//go:build interop

package mcp

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestInteropConformance runs the official suite's client scenarios against TestConformanceDriver.
func TestInteropConformance(t *testing.T) {
	prefix := filepath.Join(os.Getenv("CRUCIBLE_PEERS"), "node")
	self, _ := os.Executable()
	for _, run := range [][2]string{
		{"initialize", newestHandshake},
		{"tools_call", newestHandshake},
		{"tools_call", stateless},
		{"sse-retry", newestHandshake},
		{"json-schema-2020-12-preservation", newestHandshake},
		{"json-schema-2020-12-preservation", stateless},
		{"request-metadata", stateless},
		{"http-standard-headers", stateless},
		{"http-custom-headers", stateless},
		{"http-invalid-tool-headers", stateless},
		{"json-schema-ref-no-deref", stateless},
	} {
		t.Run(run[0]+"@"+run[1], func(t *testing.T) {
			results := t.TempDir()
			suite := exec.Command(prefix+"/bin/node", prefix+"/peers/node_modules/.bin/conformance", "client",
				"--command", self+" -test.run=TestConformanceDriver", "--scenario", run[0], "--spec-version", run[1], "-o", results)
			if output, err := suite.CombinedOutput(); err != nil {
				t.Fatalf("%v (make peers installs the suite)\n%s", err, output)
			}
			// The suite also exits 0 for a scenario that it skips, so its checks are counted.
			files, _ := filepath.Glob(results + "/*/checks.json")
			passed := 0
			for _, file := range files {
				data, _ := os.ReadFile(file)
				for _, check := range decodeAs[[]struct{ ID, Status, ErrorMessage string }](data) {
					if check.Status == "SUCCESS" {
						passed++
					} else if check.Status == "FAILURE" || check.Status == "WARNING" {
						t.Errorf("%v", check)
					} else if check.Status == "SKIPPED" {
						t.Logf("%v", check)
					}
				}
			}
			if t.Logf("%d checks passed", passed); passed == 0 {
				t.Fail()
			}
		})
	}
}

// TestConformanceDriver is the client that the suite starts. It is told nothing of the revision.
func TestConformanceDriver(t *testing.T) {
	scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO")
	if scenario == "" {
		t.Skip("only the conformance suite runs this")
	}
	h := tryAll(t, map[string]Server{"fake": {URL: os.Args[len(os.Args)-1]}}, Options{Version: "1.5.0"})
	if status := h.Status()[0]; status.State != Connected {
		t.Fatal(status)
	}
	succeeds := func(text string) {
		t.Helper()
		if strings.HasPrefix(text, "error: ") {
			t.Error(text)
		}
	}
	switch scenario {
	case "tools_call":
		contains(t, h.call("add_numbers", `{"a":2,"b":3}`), "5")
	case "sse-retry":
		succeeds(h.call("test_reconnection", "{}"))
	case "json-schema-2020-12-preservation":
		// The scenario is about the schema as it was listed. The model gets a flattened copy.
		entries, err := h.servers[0].list(t.Context(), "tools/list")
		equal(t, err, nil)
		for _, tool := range entries {
			if tool.Name == "json_schema_2020_12_tool" {
				succeeds(h.call("json_schema_echo", `{"schema":`+string(tool.InputSchema)+`}`))
			}
		}
	case "http-custom-headers":
		type call struct {
			Name      string
			Arguments json.RawMessage
		}
		for _, call := range decodeAs[struct{ ToolCalls []call }]([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT"))).ToolCalls {
			succeeds(h.call(call.Name, string(call.Arguments)))
		}
	case "http-standard-headers", "http-invalid-tool-headers":
		for _, tool := range h.Tools() {
			succeeds(h.call(tool.Remote, `{"region":"north"}`))
		}
		for _, uri := range h.Status()[0].Resources {
			succeeds(outcome(h.ReadResource(t.Context(), "fake", uri)))
		}
		for _, prompt := range h.Prompts() {
			h.GetPrompt(t.Context(), prompt, "") // the suite's prompts are empty, which is an error
		}
	}
}
