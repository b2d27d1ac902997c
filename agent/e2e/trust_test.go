package e2e

import (
	"strings"
	"testing"
)

const trustGrants = `"allow": ["bash(touch:*)"], "additionalDirectories": ["../other"],
	"hooks": {"SessionStart": [{"command": "touch hooked"}]}, "mcpServers": {"s": {"command": "touch", "args": ["served"]}}`

func TestGrantsDoNothingUntilTrusted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, permCalls("bash touch ran", `write_file {"path":"../other/a","content":""}`, `read_file {"path":"private"}`))
	w.write(".crucible/settings.json", `{"deny": ["read(private)"], `+trustGrants+`}`)
	w.write("../other/keep", "")
	w.write("private", "")
	effects := func(want bool) {
		t.Helper()
		for _, name := range []string{"ran", "../other/a", "hooked", "served"} {
			if w.exists(name) != want {
				t.Errorf("%s exists: %v", name, !want)
			}
		}
	}
	ignored := w.stream("-p", "x")
	permOutcomes(ignored, "---")
	contains(t, ignored.Stderr, "crucible trust")
	effects(false)

	contains(t, w.run("trust", "--yes").succeeded().Stdout, "bash(touch:*)", "../other", "touch hooked", "served")
	trusted := w.stream("-p", "x")
	permOutcomes(trusted, "++-")
	lacks(t, trusted.Stderr, "crucible trust")
	effects(true)
}

func TestTrustIsBoundToTheGrantsAndThePlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.write(".crucible/settings.json", "{"+trustGrants+"}")
	w.run("trust", "--yes").succeeded()
	for settings, want := range map[string]string{
		"\ufeff// laid out anew\r\n{\r\n" + strings.ReplaceAll(trustGrants, ", ", ",\r\n") + ",}":  "allow",
		`{"deny": ["bash(rm:*)"], ` + trustGrants + "}":                                            "allow",
		"{" + strings.Replace(trustGrants, `"bash(touch:*)"`, `"bash(touch:*)", "spawn"`, 1) + "}": "ask",
		"{" + strings.Replace(trustGrants, "../other", "../others", 1) + "}":                       "ask",
		"{" + strings.Replace(trustGrants, "hooked", "hooked; id", 1) + "}":                        "ask",
		"{" + strings.Replace(trustGrants, `"args"`, `"env": {"A": "b"}, "args"`, 1) + "}":         "ask",
	} {
		w.write(".crucible/settings.json", settings)
		permCheck(w, want, "bash", "touch a")
	}
	w.write("../clone/.crucible/settings.json", "{"+trustGrants+"}")
	permCheck(w, "ask", "bash", "touch a", "--cwd", "../clone")
}

func TestTrustAsks(t *testing.T) {
	t.Parallel()
	for answer, want := range map[string]string{"": "ask", "\n": "ask", "n\n": "ask", "y\n": "allow", "s\n": "allow"} {
		w := newWorld(t, nil)
		w.write(".crucible/settings.json", `{"allow": ["bash(make)", "read(\u001b[2J\u202e)"]}`)
		cmd := w.command("trust")
		cmd.Stdin = strings.NewReader(answer)
		lacks(t, w.start(cmd)().Stdout, "\x1b", "\u202e")
		permCheck(w, want, "bash", "make")
	}
}

func TestTrustedSettingsCannotReachTooFar(t *testing.T) {
	t.Parallel()
	w := newWorld(t, permCalls(`ls {}`))
	w.write("../user/.ssh/config", "")
	permLink(w, "data", "../user/.ssh")
	w.write(".crucible/settings.json", `{"additionalDirectories": ["/", "~", "..", "data"], "model": "theirs", "apiKey": "theirs"}`)
	w.run("trust", "--yes").succeeded()
	contains(t, permCheck(w, "ask", "write", "~/.ssh/config").Stderr, "skipped")
	w.run("-p", "x").succeeded()
	request := w.Server.Requests()[0]
	lacks(t, request.Model+request.Header.Get("Authorization"), "theirs")
}

func TestAProjectCannotSupplyRootCertificates(t *testing.T) {
	t.Parallel()
	w := newWorld(t, permCalls())
	w.config(`{"caFile": "ca.pem"}`)
	w.write("ca.pem", "")
	contains(t, w.stream("-p", "x").failedWith("config").Message, w.Home+"/ca.pem")
}
