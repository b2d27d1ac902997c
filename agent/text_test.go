package agent

import (
	"testing"

	"crucible/llm"
)

func TestNextAction(t *testing.T) {
	for reply, want := range map[string]string{
		"**Done:** a\n**Next:** run the tests":              "run the tests",
		"**Feito:**\n- a\n\n**Próximo:**\n\nRefatorar.\nOk": "Refatorar.",
		"**Next**: first\r\n\r\n- **Next:** last\r\n":       "last",
		"```\n**Next:** in code\n```":                       "",
		"Next: not bold":                                    "",
		"**Next:**":                                         "",
	} {
		if got := nextAction(reply); got != want {
			t.Errorf("%q: got %q, want %q", reply, got, want)
		}
	}
}

func TestIsWrittenCall(t *testing.T) {
	w := &worker{offered: []llm.Tool{{Name: "bash"}, {Name: "read_file"}}}
	for reply, want := range map[string]bool{
		`{"name": "bash", "arguments": {"command": "ls"}}`:                     true,
		"```json\n[{\"name\": \"read_file\", \"parameters\": {}}]\n```":        true,
		"<function=bash>\n<parameter=command>ls</parameter>\n</function>":      true,
		`[TOOL_CALLS] [{"name": "bash", "arguments": {}}]`:                     true,
		`read_file(path="a.go")`:                                               true,
		`A call looks like {"name": "bash", "arguments": {}}.`:                 false,
		`{"name": "my-package", "arguments": ["x"]}`:                           false,
		`{"shell": "bash", "args": ["-c"]}`:                                    false,
		"```bash\nls\n```":                                                     false,
		"<tool_call> tags are how bash calls are written by some chat models.": false,
		"bash(npm test:*)":                                                     false,
	} {
		if got := w.isWrittenCall(reply); got != want {
			t.Errorf("%q: got %v", reply, got)
		}
	}
}

func TestExpand(t *testing.T) {
	getenv := func(name string) string { return map[string]string{"A": "${B}", "B": "b"}[name] }
	for text, want := range map[string]string{"${B}-${B}": "b-b", "${A}": "${B}", "$B ${": "$B ${", "${C}": "", "${C:-c}": "c"} {
		if got := expand(text, getenv); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
