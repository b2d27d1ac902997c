package agent

import (
	"fmt"
	"slices"
	"strings"

	"crucible/llm"
	"crucible/perm"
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

func nextAction(reply string) string {
	next, _ := label(reply, "Next", "Próximo", "Proximo")
	return store.Abridge(next, 500)
}

func hasLabels(reply string) bool {
	_, found := label(reply, "Done", "Feito")
	return found
}

// lastNext returns the next action that closes a conversation.
func lastNext(messages []llm.Message) string {
	if n := len(messages); n > 0 && messages[n-1].Role == llm.Assistant {
		return nextAction(messages[n-1].Content)
	}
	return ""
}

// activity is what a turn's tools did, for a model that leaves out its closing labels.
type activity struct {
	changed, ran []string
	others       int
}

func (t *turn) note(kind perm.Kind, target string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch kind {
	case perm.Write:
		t.activity.changed = withNew(t.activity.changed, target)
	case perm.Bash:
		t.activity.ran = withNew(t.activity.ran, "`"+store.Abridge(target, 40)+"`")
	default:
		t.activity.others++
	}
}

func (a activity) String() string {
	var parts []string
	if len(a.changed) > 0 {
		parts = append(parts, "changed "+firstFew(a.changed))
	}
	if len(a.ran) > 0 {
		parts = append(parts, "ran "+firstFew(a.ran))
	}
	if parts == nil && a.others > 0 {
		return "changed no file and ran no command"
	}
	return strings.Join(parts, "; ")
}

func firstFew(items []string) string {
	const few = 5
	if len(items) > few {
		items = append(slices.Clip(items[:few]), fmt.Sprintf("%d more", len(items)-few))
	}
	return strings.Join(items, ", ")
}
