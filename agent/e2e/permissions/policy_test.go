package permissions

import (
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// policies writes a file for each text, beside the project, and returns the flags that name them.
func policies(w *harness.World, texts ...string) (flags []string) {
	for i, text := range texts {
		name := "../policy" + strings.Repeat("+", i) + ".json"
		w.Write(name, text)
		flags = append(flags, "--policy", name)
	}
	return flags
}

func TestPolicyStopsTheStart(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ policy, config, flags, want string }{
		{`{"denny": []}`, "", "", `policy.json:1: unknown key "denny"`},
		{`{"hooks": "no"}`, "", "", `"hooks" must be true or false`},
		{`{"deny": ["rm"]}`, "", "", `malformed rule "rm"`},
		{`{"modes": ["ask"]}`, "", "", `"modes" takes only`},
		{`{"modes": ["look"], "deny": ["rm"]}`, "", "", "malformed rule"},
		{"\r\n", "", "", "it is empty"},
		{`{"modes": []}`, "", "", "leaves no mode"},
		{`{"sandbox": "on"}`, "", "", `"sandbox" must be`},
		{`{"endpoints": ["llm.test"]}`, "", "", `"endpoints" takes only`},
		{`{"deny": [`, "", "", "policy.json:1"},
		{`{}`, "", "--policy missing.json", "no such file"},
		{`{}`, "", "--policy .", "cannot use the policy ."},
		{`{"modes": ["settings"]}`, "", "--auto-approve", `does not allow "allow-all"`},
		{`{"modes": ["settings"]}`, "", "--yolo", `does not allow "allow-all"`},
		{`{"modes": ["settings"]}`, "", "--permission-mode plan", `does not allow "plan"`},
		{`{"modes": ["settings"]}`, `{"permissionMode": "work"}`, "", `does not allow "work"`},
		{`{"modes": ["plan"]}`, "", "--permission-mode settings", `does not allow "settings"`},
		{`{"requireSession": true}`, "", "--no-session", `does not allow "--no-session"`},
		{`{"endpoints": ["http://127.0.0.1:1"]}`, "", "", "does not allow the endpoint"},
		{`{"endpoints": []}`, "", "", "does not allow the endpoint"},
	} {
		w := harness.NewWorld(t, harness.Parrot)
		w.Config(c.config)
		run := w.Stream(append(policies(w, c.policy), append(strings.Fields(c.flags), "-p", "x")...)...)
		run.FailedWith("config")
		if harness.Contains(t, run.Stderr, c.want); len(w.Server.Requests()) > 0 {
			t.Errorf("%+v: the endpoint was contacted", c)
		}
	}
}

func TestPolicyDeniesHoldEverywhere(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce(`read_file {"path":"secret"}`, `grep {"pattern":"PRIVATE"}`))
	w.Write("secret", "PRIVATE text")
	flags := policies(w, "\uFEFF{\r\n\"Deny\": [\"read(secret)\", \"bash(touch:*)\"], // why\r\n}", `{"deny": []}`)
	results := harness.WantOutcomes(w.Stream(append(flags, "--inspect", "--allow", "read(secret)", "-p", "x")...), "-+")
	harness.Contains(t, results[0].Output, "this is set by the policy ../policy.json")
	harness.Lacks(t, string(w.LastRequest().Body), "PRIVATE text")
	harness.Contains(t, w.Run("audit").Stdout, "read(secret) (policy ../policy.json)")

	for _, line := range []string{"touch x", "$cmd x"} { // a rule of the user's would ask about the second
		verdict := w.Run(append(flags, "--auto-approve", "--deny", "bash(rm:*)", "permissions", "check", "bash", line)...).Stdout
		harness.Contains(t, verdict, "deny - the deny rule bash(touch:*)", "the policy ../policy.json")
	}

	w = harness.NewWorld(t, harness.Parrot)
	flags = policies(w, `{"deny": ["bash(touch:*)"]}`)
	w.Stream(append(flags, "--check", "touch checked", "-p", "x")...).FailedWith("check_failed")
	w.Stream(append(flags, "--check", "mkdir made", "--deny", "bash(mkdir:*)", "-p", "x")...).Succeeded()
	if w.Exists("checked") || !w.Exists("made") {
		t.Error("only a policy's rules bind --check, and they must")
	}
}

func TestPolicyChoosesTheDefaultMode(t *testing.T) {
	t.Parallel()
	for want, texts := range map[string][]string{
		"ask - ":                        {`{"modes": ["work", "settings"]}`},
		"allow - work accepts":          {`{"modes": ["work", "plan"]}`},
		"deny - plan mode":              {`{"modes": ["settings", "work", "plan"]}`, `{"modes": ["allow-all", "plan", "work"]}`},
		"allow - everything that is no": {`{"modes": ["allow-all"]}`},
	} {
		w := harness.NewWorld(t, nil)
		harness.Contains(t, w.Run(append(policies(w, texts...), "permissions", "check", "write", "f")...).Stdout, want)
	}
}

func TestRefusalsSuggestNothingThatAPolicyBars(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsAtOnce("bash A=1 ls", `write_file {"path":".git/config","content":""}`))
	harness.Contains(t, w.Run("-p", "x").Stderr, "--auto-approve")
	harness.Lacks(t, w.Run(append(policies(w, `{"modes": ["settings"]}`), "-p", "x")...).Stderr, "--auto-approve", "--look")
}

func TestPolicySandboxCannotBeLoosened(t *testing.T) {
	w := harness.SandboxWorld(t, harness.CallsAtOnce("bash touch inside", `write_file {"path":"f","content":""}`))
	flags := append(policies(w, `{"sandbox": "read-only"}`, `{"sandbox": "workspace"}`), "--sandbox", "off", "--sandbox-net", "--auto-approve")
	run := w.Stream(append(flags, "-p", "x")...)
	harness.Contains(t, harness.WantOutcomes(run, "--")[1].Output, "read-only; this is set by the policy ../policy.json")
	harness.Contains(t, run.Stderr, `does not allow "--sandbox off"`, `does not allow "--sandbox-net"`, "sandbox read-only")
	harness.Contains(t, w.Run(append(flags, "permissions", "check", "fetch", "a.test")...).Stdout, "deny - the sandbox blocks the network; this is set by")
	if w.Exists("inside") {
		t.Error("an approved command wrote")
	}
}

func TestPolicyTurnsOffHooksAndServers(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	grants := func(who string) string {
		return `{"hooks": {"SessionStart": [{"command": "touch ` + who + `-hook"}]},
			"mcpServers": {"` + who + `": {"command": "touch", "args": ["` + who + `-server"]}}}`
	}
	w.Config(grants("user"))
	w.Write(".crucible/settings.json", grants("project"))
	w.Run("trust", "--yes").Succeeded()
	flags := policies(w, `{"hooks": false, "mcpServers": false}`, `{"hooks": true, "mcpServers": true, "endpoints": ["`+w.Server.URL+`/v1/"]}`)
	for _, flags := range [][]string{flags, flags[2:]} {
		run, off := w.Run(append(flags, "-p", "x")...).Succeeded(), len(flags) > 2
		for _, mark := range []string{"user-hook", "user-server", "project-hook", "project-server"} {
			if w.Exists(mark) == off || strings.Contains(run.Stderr, `does not allow "hooks"`) != off {
				t.Errorf("with %q: %s, %s", flags, mark, run.Stderr)
			}
		}
	}
}

func TestPolicyHoldsInTheREPL(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.CallsThenAnswer(1, func(int) llmtest.Reply { return harness.Shell("true") }))
	term := w.REPL(policies(w, `{"modes": ["settings"], "deny": ["bash(rm:*)"], "endpoints": ["`+w.Server.URL+`"]}`)...)
	for _, line := range []string{"/yolo on", "/permissions auto on", "/mode look", "/plan do it"} {
		term.Enter(line)
		term.Await("the policy ../policy.json does not allow")
	}
	term.Run("/permissions remove bash(rm:*)")
	harness.Contains(t, term.Run("/permissions"), "bash(rm:*)", "The policy ../policy.json is in force.", "Approve-all is off")
	if len(w.Prompts()) > 0 {
		t.Errorf("sent outside plan mode: %q", w.Prompts())
	}
	term.Enter("go")
	term.Await("Allow this command?", "refuse")
	harness.Lacks(t, term.Recent(), "allow everything", "switch to look")
	term.Answer("n\r")
	term.AwaitPrompt()

	other := harness.NewWorld(t, harness.Parrot)
	term.Enter("/login")
	term.Await("URL:")
	term.Enter(other.Server.URL)
	term.Await("API key:")
	term.Send("\r")
	term.Await("does not allow the endpoint")
}

func TestAMisspeltGuardStopsTheStart(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`{"dney": []}`: `"deny"`, `{"denied": []}`: `"deny"`, `{"deny_rules": []}`: `"deny"`, `{"Sandbx": "workspace"}`: `"sandbox"`, `{"hook": {}}`: `"hooks"`,
		`{"hooks": {"PreBash": []}}`: `"pre-bash"`, `{"hooks": {"pre-bsah": []}}`: `"pre-bash"`, `{"hooks": {"posttooluse": []}}`: `"PostToolUse"`,
		`{"theme": 1, "tools": 1, "env": 1, "debug": 1, "mcpServers": {"a": {"disabled": true, "denny": 1}}, "hooks": {"Notification": []}}`: "",
	} {
		for _, file := range []string{".crucible/settings.json", "../home/config.json"} {
			w := harness.NewWorld(t, harness.Parrot)
			w.Write(file, text)
			if run := w.Stream("-p", "x"); want == "" {
				run.Succeeded()
			} else {
				run.FailedWith("config")
				harness.Contains(t, run.Stderr, file[strings.LastIndex(file, "/"):], "looks like a misspelt "+want)
			}
		}
	}
}

func TestEveryFileThatIsReadIsCheckedForAMisspeltGuard(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, text, want string }{
		{"../.crucible/settings.json", `{"dney": []}`, `"deny"`},
		{"../.crucible/settings.json", `{"hooks": {"pre-bsah": []}}`, `"pre-bash"`},
		{"../.mcp.json", `{"mcpServers": {}, "sandboxed": true}`, `"sandbox"`},
		{"given.json", `{"mcpServers": {}, "denied": []}`, `"deny"`},
		{"../.claude/settings.json", `{"permissions": {"denny": ["Bash"]}}`, `"deny"`},
		{".claude/settings.local.json", `{"permissions": {"denyRules": ["Bash"]}}`, `"deny"`},
		{".claude/settings.json", `{"deniedMcpServers": [], "sandbox": {}, "hooks": {"Stop": []},
			"permissions": {"allow": [], "ask": [], "defaultMode": "plan", "additionalDirectories": [], "disableBypassPermissionsMode": "disable"}}`, ""},
	} {
		w := harness.NewWorld(t, harness.Parrot)
		w.Sh("git init -q")
		w.Write("api/given.json", `{"mcpServers": {}}`)
		w.Write("api/"+c.file, c.text)
		run := w.Run("--cwd", "api", "--mcp-config", "api/given.json", "-p", "x")
		if c.want == "" {
			harness.Lacks(t, run.Succeeded().Stderr, "unknown key")
		} else if harness.Contains(t, run.Stderr, c.file, "looks like a misspelt "+c.want); run.Code != 1 || len(w.Prompts()) > 0 {
			t.Errorf("%s did not stop the start", c.file)
		}
	}
}

func TestPolicyTurnsOffHooksAndServersFromEveryFile(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, harness.Parrot)
	server := func(name string) string {
		return `{"mcpServers": {"` + name + `": {"command": "touch", "args": ["` + w.Path(name) + `"]}}}`
	}
	w.Sh("git init -q; mkdir api")
	w.Write(".mcp.json", server("shared"))
	w.Write("given.json", server("given"))
	w.Write(".crucible/settings.json", `{"hooks": {"SessionStart": [{"command": "touch hooked"}]}}`)
	w.Run("--cwd", "api", "trust", "--yes").Succeeded()
	off := policies(w, `{"hooks": false, "mcpServers": false}`)
	for _, flags := range [][]string{off, nil} {
		w.Run(append(flags, "--cwd", "api", "--mcp-config", "given.json", "-p", "x")...).Succeeded()
		for _, mark := range []string{"shared", "given", "hooked"} {
			if w.Exists(mark) != (flags == nil) {
				t.Errorf("with %q, the file %s is wrong", flags, mark)
			}
		}
	}
	harness.Contains(t, w.Run(append(off, "mcp", "list")...).Succeeded().Stderr, `does not allow "mcpServers"`)

	w.Config(`{"mcpServers": {"web": {"url": "` + w.Server.URL + `/mcp"}}}`)
	if run := w.Run(append(off, "mcp", "login", "web")...); run.Code != 1 || !strings.Contains(run.Stderr, `does not allow "mcpServers"`) {
		t.Errorf("mcp login: %+v", run)
	}
	term := w.REPL(off...)
	term.Enter("/mcp login web")
	term.Await("/mcp login web", `does not allow "mcpServers"`)
}
