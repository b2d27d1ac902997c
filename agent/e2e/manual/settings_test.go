package manual

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/store/jsonc"
)

// A JSON example counts as Crucible's settings unless it has one of these keys. They belong to an
// event or a record, the state file, Zed's settings and Claude Code's.
var otherKeys = []string{"type", "status", "agent_servers", "permissions"}

var variable = regexp.MustCompile(`\$\{(\w+)`)

func TestSettingsExamples(t *testing.T) {
	count := wantAtLeast(t, 5)
	for _, p := range readManual(t) {
		for _, b := range p.blocks {
			if b.language != "json" {
				continue
			}
			count.run(t, fmt.Sprintf("%s:%d", filepath.Base(p.name), b.line), func(t *testing.T) {
				if complaint := loadSettings(t, strings.Join(b.lines, "\n")); complaint != "" {
					t.Errorf("%s:%d: %s", p.name, b.line, complaint)
				}
				count.checked.Add(1)
			})
		}
	}
}

func TestWrongSettingsExamplesAreFound(t *testing.T) {
	for name, text := range map[string]string{
		"syntax":        `{"model": `,
		"key":           `{"modell": "x"}`,
		"type":          `{"maxSteps": "many"}`,
		"rule":          `{"allow": ["bash(ls"]}`,
		"hook":          `{"hooks": {"after-lunch": [{"command": "true"}]}}`,
		"server's key":  `{"mcpServers": {"a": {"command": "a", "argz": []}}}`,
		"project's key": `{"additionalDirectories": [], "model": "x"}`,
	} {
		t.Run(name, func(t *testing.T) {
			if loadSettings(t, text) == "" {
				t.Errorf("%s passed", text)
			}
		})
	}
}

// loadSettings has the binary read an example, without starting its servers or running its hooks.
// It returns any warning or error.
func loadSettings(t *testing.T, text string) (complaint string) {
	t.Parallel()
	var keys map[string]json.RawMessage
	if _, err := jsonc.Decode("the example", []byte(text), &keys); err != nil {
		return err.Error()
	}
	if slices.ContainsFunc(otherKeys, func(key string) bool { return keys[key] != nil }) {
		t.Skip("these are not Crucible's settings")
	}
	w := harness.NewWorld(t, harness.Parrot)
	for _, match := range variable.FindAllStringSubmatch(text, -1) {
		w.Env = append([]string{match[1] + "=example"}, w.Env...)
	}
	if keys["additionalDirectories"] != nil { // the one key that only a project's settings have
		w.Write(".crucible/settings.json", text)
		if r := w.Run("trust", "--yes"); r.Code != 0 {
			return r.Stderr
		}
	} else {
		w.Config(text)
	}
	r := w.Run("permissions", "check", "read", "README.md")
	if r.Code != 0 && r.Stderr == "" {
		return fmt.Sprintf("exit status %d: %s", r.Code, r.Stdout)
	}
	if r.Stderr != "" || keys["hooks"] == nil {
		return r.Stderr
	}
	// Only a session checks the names of hook events. It gets them with a harmless command each.
	var hooks map[string]json.RawMessage
	if _, err := jsonc.Decode("hooks", keys["hooks"], &hooks); err != nil {
		return err.Error()
	}
	commands := map[string]string{}
	for event := range hooks {
		commands[event] = "true"
	}
	w.Config(harness.HookSettings(commands))
	return w.Run("-p", "hello").Stderr
}
