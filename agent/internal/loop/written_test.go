package loop

import (
	"testing"

	"crucible/llm"
)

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
