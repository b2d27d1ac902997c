package permissions

import (
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

const trustGrants = `"allow": ["bash(touch:*)"], "additionalDirectories": ["../other"],
	"hooks": {"SessionStart": [{"command": "touch hooked"}]}, "mcpServers": {"s": {"command": "touch", "args": ["served"]}}`

func TestGrantsDoNothingUntilTrusted(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce("bash touch ran", `write_file {"path":"../other/a","content":""}`, `read_file {"path":"private"}`))
	w.Write(".crucible/settings.json", `{"deny": ["read(private)"], `+trustGrants+`}`)
	w.Write("../other/keep", "")
	w.Write("private", "")
	effects := func(want bool) {
		t.Helper()
		for _, name := range []string{"ran", "../other/a", "hooked", "served"} {
			if w.Exists(name) != want {
				t.Errorf("%s exists: %v", name, !want)
			}
		}
	}
	ignored := w.Stream("-p", "x")
	harness.WantOutcomes(ignored, "---")
	harness.Contains(t, ignored.Stderr, "crucible trust")
	effects(false)

	harness.Contains(t, w.Run("trust", "--yes").Succeeded().Stdout, "bash(touch:*)", "../other", "touch hooked", "served")
	trusted := w.Stream("-p", "x")
	harness.WantOutcomes(trusted, "++-")
	harness.Lacks(t, trusted.Stderr, "crucible trust")
	effects(true)
}

func TestTrustIsBoundToTheGrantsAndThePlace(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, nil)
	w.Write(".crucible/settings.json", "{"+trustGrants+"}")
	w.Run("trust", "--yes").Succeeded()
	for settings, want := range map[string]string{
		"\ufeff// laid out anew\r\n{\r\n" + strings.ReplaceAll(trustGrants, ", ", ",\r\n") + ",}":  "allow",
		`{"deny": ["bash(rm:*)"], ` + trustGrants + "}":                                            "allow",
		"{" + strings.Replace(trustGrants, `"bash(touch:*)"`, `"bash(touch:*)", "spawn"`, 1) + "}": "ask",
		"{" + strings.Replace(trustGrants, "../other", "../others", 1) + "}":                       "ask",
		"{" + strings.Replace(trustGrants, "hooked", "hooked; id", 1) + "}":                        "ask",
		"{" + strings.Replace(trustGrants, `"args"`, `"env": {"A": "b"}, "args"`, 1) + "}":         "ask",
	} {
		w.Write(".crucible/settings.json", settings)
		permCheck(w, want, "bash", "touch a")
	}
	w.Write("../clone/.crucible/settings.json", "{"+trustGrants+"}")
	permCheck(w, "ask", "bash", "touch a", "--cwd", "../clone")
}

func TestTrustAsks(t *testing.T) {
	t.Parallel()
	for answer, want := range map[string]string{"": "ask", "\n": "ask", "n\n": "ask", "y\n": "allow", "s\n": "ask", "sim\n": "allow"} {
		w := harness.NewWorld(t, nil)
		w.Write(".crucible/settings.json", `{"allow": ["bash(make)", "read(\u001b[2J\u202e)"]}`)
		cmd := w.Command("trust")
		cmd.Stdin = strings.NewReader(answer)
		harness.Lacks(t, w.Start(cmd)().Stdout, "\x1b", "\u202e")
		permCheck(w, want, "bash", "make")
	}
}

func TestTrustedSettingsCannotReachTooFar(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce(`ls {}`))
	w.Write("../user/.ssh/config", "")
	w.Link("data", "../user/.ssh")
	w.Write(".crucible/settings.json", `{"additionalDirectories": ["/", "~", "..", "data"], "model": "theirs", "apiKey": "theirs"}`)
	w.Run("trust", "--yes").Succeeded()
	harness.Contains(t, permCheck(w, "ask", "write", "~/.ssh/config").Stderr, "skipped")
	w.Run("-p", "x").Succeeded()
	request := w.Server.Requests()[0]
	harness.Lacks(t, request.Model+request.Header.Get("Authorization"), "theirs")
}

func TestAProjectCannotSupplyRootCertificates(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce())
	w.Config(`{"caFile": "ca.pem"}`)
	w.Write("ca.pem", "")
	harness.Contains(t, w.Stream("-p", "x").FailedWith("config").Message, w.Home+"/ca.pem")
}
