package loop

import (
	"encoding/json"
	"slices"
	"strings"

	"crucible/llm"
)

// isWrittenCall reports whether a reply is nothing but a call in text, which is what a server
// without a tool-call parser hands on.
func (w *worker) isWrittenCall(reply string) bool {
	text := strings.TrimSpace(reply)
	if fenced, ok := strings.CutPrefix(text, "```"); ok && strings.Count(text, "```") == 2 && strings.HasSuffix(text, "```") {
		_, text, _ = strings.Cut(strings.TrimSuffix(fenced, "```"), "\n")
		text = strings.TrimSpace(text)
	}
	has := func(part string) bool { return strings.Contains(text, part) }
	starts := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	ends := func(suffix string) bool { return strings.HasSuffix(text, suffix) }
	tagged := slices.ContainsFunc([]string{"<tool", "<function", "<invoke", "<|", "<｜", "[TOOL_CALL"}, starts) &&
		slices.ContainsFunc([]string{">", "}", "]"}, ends)
	withArguments := slices.ContainsFunc([]string{`"arguments"`, `"parameters"`, `"args"`, `"input"`}, has) && json.Valid([]byte(text))
	named := has(`"name"`) || has(`"tool"`) || has(`"function"`)
	return slices.ContainsFunc(w.offered, func(t llm.Tool) bool {
		asFunction := starts(t.Name+"(") && ends(")") && strings.ContainsAny(text, `="`)
		return tagged && has(t.Name) || named && withArguments && has(`"`+t.Name+`"`) || asFunction
	})
}
