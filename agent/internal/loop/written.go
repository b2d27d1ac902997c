package loop

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"crucible/llm"
)

// maxLeadIn is how many bytes of prose may come before a call that is not in a model's own tags.
// After more, it is probably an example in an answer.
const maxLeadIn = 500

// isWrittenCall reports whether a reply is a call in text, which is what a server without a
// tool-call parser hands on. Prose may lead up to the call, and one sentence may follow its tags.
func (w *worker) isWrittenCall(reply string) bool {
	if w.isOnlyACall(reply) {
		return true
	}
	for _, at := range regexp.MustCompile("(?:\n|[.:!…]) *").FindAllStringIndex(reply[:min(len(reply), maxLeadIn)], -1) {
		if w.isOnlyACall(reply[at[1]:]) {
			return true
		}
	}
	for _, tag := range callTags() {
		before, _, found := strings.Cut(reply, tag)
		if !found || strings.Count(before, "`")%2 == 1 { // quoted as code
			continue
		}
		text := reply[len(before):]
		closed := regexp.MustCompile(`(?s)^.*[}>]\s*</[\w:]+>`).FindString(text)
		if w.isOnlyACall(text) || len(text)-len(closed) < maxLeadIn/4 && w.isOnlyACall(closed) {
			return true
		}
	}
	return false
}

func callTags() []string {
	return []string{"<tool", "<function", "<invoke", "<|", "<｜", "[TOOL_CALL"}
}

func (w *worker) isOnlyACall(reply string) bool {
	text := strings.TrimSpace(reply)
	if fenced, ok := strings.CutPrefix(text, "```"); ok && strings.Count(text, "```") == 2 && strings.HasSuffix(text, "```") {
		_, text, _ = strings.Cut(strings.TrimSuffix(fenced, "```"), "\n")
		text = strings.TrimSpace(text)
	}
	has := func(part string) bool { return strings.Contains(text, part) }
	starts := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	ends := func(suffix string) bool { return strings.HasSuffix(text, suffix) }
	tagged := slices.ContainsFunc(callTags(), starts) &&
		slices.ContainsFunc([]string{">", "}", "]"}, ends)
	withArguments := slices.ContainsFunc([]string{`"arguments"`, `"parameters"`, `"args"`, `"input"`}, has) && json.Valid([]byte(text))
	named := has(`"name"`) || has(`"tool"`) || has(`"function"`)
	return slices.ContainsFunc(w.offered, func(t llm.Tool) bool {
		asFunction := starts(t.Name+"(") && ends(")") && strings.ContainsAny(text, `="`)
		return tagged && has(t.Name) || named && withArguments && has(`"`+t.Name+`"`) || asFunction
	})
}
