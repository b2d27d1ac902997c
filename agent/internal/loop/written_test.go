package loop

import (
	"testing"

	"crucible/llm"
)

func TestIsWrittenCall(t *testing.T) {
	w := &worker{offered: []llm.Tool{{Name: "bash"}, {Name: "read_file"}}}
	for reply, want := range map[string]bool{
		`{"name": "bash", "arguments": {"command": "ls"}}`:                                   true,
		"```json\n[{\"name\": \"read_file\", \"parameters\": {}}]\n```":                      true,
		"<function=bash>\n<parameter=command>ls</parameter>\n</function>":                    true,
		`[TOOL_CALLS] [{"name": "bash", "arguments": {}}]`:                                   true,
		`read_file(path="a.go")`:                                                             true,
		`A call looks like {"name": "bash", "arguments": {}}.`:                               false,
		`{"name": "my-package", "arguments": ["x"]}`:                                         false,
		`{"shell": "bash", "args": ["-c"]}`:                                                  false,
		"```bash\nls\n```":                                                                   false,
		"<tool_call> tags are how bash calls are written by some chat models.":               false,
		"I will look.\n<tool_call>{\"name\": \"bash\", \"arguments\": {}}</tool_call>":       true,
		"Let me see <function=bash><parameter=command>ls</parameter></function> One moment.": true,
		`I'll list them: {"name": "bash", "arguments": {"command": "ls"}}`:                   true,
		"First the file.\n```json\n{\"name\": \"read_file\", \"arguments\": {}}\n```":        true,
		"Reading it now.\n\nread_file(path=\"a.go\")":                                        true,
		"Qwen writes `<tool_call>{\"name\": \"bash\"}</tool_call>`, as its template says.":   false,
		"The config:\n```json\n{\"name\": \"app\", \"args\": []}\n```":                       false,
		"bash(npm test:*)": false,
	} {
		if got := w.isWrittenCall(reply); got != want {
			t.Errorf("%q: got %v", reply, got)
		}
	}
}
