package loop

import (
	"fmt"
	"slices"
	"strings"

	"crucible/perm"
	"crucible/store"
)

// activity is what a turn's tools did, for a model that leaves out its closing labels.
type activity struct {
	changed, ran []string
	others       int
}

func (t *turn) forgetActivity() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.activity = activity{}
}

func (t *turn) noteActivity(kind perm.Kind, target string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch kind {
	case perm.Write:
		t.activity.changed = appendNew(t.activity.changed, target)
	case perm.Bash:
		t.activity.ran = appendNew(t.activity.ran, "`"+store.Abridge(target, 40)+"`")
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
