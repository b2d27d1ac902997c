//go:build interop

package mcp

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"crucible/store"
)

// conformanceRuns lists every scenario that the suite requires of a client, with its revision, and one more.
func conformanceRuns() (runs [][2]string) {
	const both = `tools_call json-schema-2020-12-preservation auth/metadata-default auth/metadata-var1 auth/metadata-var2
		auth/metadata-var3 auth/basic-cimd auth/pre-registration auth/scope-from-www-authenticate auth/scope-from-scopes-supported
		auth/scope-omitted-when-undefined auth/scope-step-up auth/scope-retry-limit auth/token-endpoint-auth-basic
		auth/token-endpoint-auth-post auth/token-endpoint-auth-none `
	for revision, own := range map[string]string{
		newestHandshake: "initialize sse-retry elicitation-sep1034-client-defaults",
		stateless: `request-metadata sep-2322-client-request-state http-standard-headers http-custom-headers http-invalid-tool-headers
			json-schema-ref-no-deref auth/resource-mismatch auth/offline-access-scope auth/offline-access-not-supported
			auth/authorization-server-migration auth/metadata-issuer-mismatch auth/iss-supported auth/iss-not-advertised
			auth/iss-supported-missing auth/iss-wrong-issuer auth/iss-unexpected auth/iss-normalized`,
	} {
		for scenario := range strings.FieldsSeq(both + own) {
			runs = append(runs, [2]string{scenario, revision})
		}
	}
	return runs
}

// TestInteropConformance runs the official suite's client scenarios against TestConformanceDriver.
func TestInteropConformance(t *testing.T) {
	prefix := filepath.Join(os.Getenv("CRUCIBLE_PEERS"), "node")
	self, _ := os.Executable()
	for _, run := range conformanceRuns() {
		t.Run(run[0]+"@"+run[1], func(t *testing.T) {
			results := t.TempDir()
			suite := exec.Command(prefix+"/bin/node", prefix+"/peers/node_modules/.bin/conformance", "client",
				"--command", self+" -test.run=TestConformanceDriver", "--scenario", run[0], "--spec-version", run[1], "-o", results)
			if output, err := suite.CombinedOutput(); err != nil {
				t.Fatalf("%v (make peers installs the suite)\n%s", err, output)
			}
			// The suite also exits 0 for a scenario that it skips, so its checks are counted.
			files, _ := filepath.Glob(filepath.Join(results, filepath.Dir(run[0]), "*", "checks.json"))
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
	given := decodeAs[struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}]([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")))
	server := Server{URL: os.Args[len(os.Args)-1], OAuth: store.OAuth{ClientID: given.ID, ClientSecret: given.Secret}}
	if scenario == "auth/basic-cimd" {
		server.OAuth.ClientID = "https://conformance-test.local/client-metadata.json"
	}
	h := tryAll(t, map[string]Server{"fake": server}, Options{Version: "1.5.0", Logins: store.Home(t.TempDir()).Logins(), Elicit: confirmAll})
	if strings.HasPrefix(scenario, "auth/") {
		logInWhenTold(t, h)
		return
	}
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
	case "elicitation-sep1034-client-defaults", "sep-2322-client-request-state":
		for _, tool := range h.Tools() {
			succeeds(h.call(tool.Remote, "{}"))
		}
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

// confirmAll is a user who keeps every default, and confirms where asked to.
func confirmAll(_ context.Context, form Form) Action {
	for _, field := range form.Fields {
		if field.Name == "confirmed" {
			field.Set("y")
		}
	}
	return Accept
}

// logInWhenTold is a user who logs in whenever an error says so, and gives up after three times.
// The suite's issuer approves at once, so the browser is one request.
func logInWhenTold(t *testing.T, h *trial) {
	paste := func(_ context.Context, address string) (string, error) {
		request, _ := http.NewRequest(http.MethodGet, address, nil)
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			return "", err
		}
		response.Body.Close()
		return response.Header.Get("Location"), nil
	}
	needsLogin := func(text string) bool { return strings.Contains(text, "crucible mcp login fake") }
	for range 3 {
		if len(h.Tools()) > 0 && !needsLogin(h.call("test-tool", "{}")) {
			return
		}
		contains(t, h.warned(), "crucible mcp login fake")
		if err := h.Login(t.Context(), "fake", paste); err != nil {
			t.Fatal(err) // where a refusal is right, the suite expects this
		}
	}
}
