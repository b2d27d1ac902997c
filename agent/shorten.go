package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"crucible/agent/tool"
)

// resultSlack leaves room for a tool's own note on a cut, and for what a hook adds.
const resultSlack = 1500

// bound makes a result valid, not empty, and no larger than a result may be.
func bound(text string) string {
	text = strings.ToValidUTF8(cmp.Or(text, "(no output)"), "\uFFFD")
	if len(text) <= tool.MaxResult+resultSlack {
		return text
	}
	return shorten(text, tool.MaxResult)
}

// shareOut shortens the longest of the texts until they have at most room bytes together, or until
// none can be cut further.
func shareOut(texts []string, room int) []string {
	short := slices.Clone(texts)
	for limit := max(room, minResult); limit >= minResult && len(strings.Join(short, "")) > room; limit -= limit / 10 {
		for i, text := range texts {
			short[i] = shorten(text, limit)
		}
	}
	return short
}

// shorten keeps about limit bytes from the two ends of text, and says what it left out.
func shorten(text string, limit int) string {
	head, tail := limit*2/3, len(text)-limit/3
	if tail-head < 100 {
		return text
	}
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return fmt.Sprintf("%s\n[cut: %d bytes left out here; ask for a smaller part to see them]\n%s", text[:head], tail-head, text[tail:])
}
