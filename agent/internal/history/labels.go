package history

import (
	"strings"

	"crucible/llm"
	"crucible/store"
)

// label returns the text behind the last of these bold labels, from its line or else the next.
// A label in a code block does not count.
func label(reply string, names ...string) (text string, found bool) {
	fenced, pending := false, false
	for line := range strings.Lines(reply) {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			fenced = !fenced
			continue
		}
		for _, name := range names {
			for _, form := range []string{"**" + name + ":**", "**" + name + "**:"} {
				if _, rest, ok := strings.Cut(line, form); ok && !fenced {
					line, text, found, pending = rest, "", true, true
				}
			}
		}
		if line = strings.TrimSpace(line); pending && line != "" {
			text, pending = strings.TrimPrefix(strings.TrimPrefix(line, "- "), "* "), false
		}
	}
	return text, found
}

// NextAction returns what a reply names as the next action, or "".
func NextAction(reply string) string {
	next, _ := label(reply, "Next", "Próximo", "Proximo")
	return store.Abridge(next, 500)
}

// HasLabels reports whether a reply says under a label what was done.
func HasLabels(reply string) bool {
	_, found := label(reply, "Done", "Feito")
	return found
}

// LastNext returns the next action that closes a conversation.
func LastNext(messages []llm.Message) string {
	if n := len(messages); n > 0 && messages[n-1].Role == llm.Assistant {
		return NextAction(messages[n-1].Content)
	}
	return ""
}
