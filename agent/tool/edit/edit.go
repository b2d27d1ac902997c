// Package edit replaces a piece of a file's text and keeps every other byte.
//
// Deprecated: the agent no longer uses this package. It is kept for programs that were written
// against it, and makes the same edits as edit_file.
package edit

import (
	"context"
	"strings"

	"crucible/agent/internal/tools/edit"
	"crucible/agent/tool/charset"
)

// An Edit replaces Old, which is not empty, with New.
type Edit struct {
	Old, New string
	All      bool // else Old must occur once
	Limit    int  // the size that the text may grow to
}

// Apply returns the edited text and a phrase that says what was done. Its errors tell a model
// how to do better.
func (e Edit) Apply(file string) (text, report string, err error) {
	return edit.Edit(e).Apply(context.Background(), file)
}

// Continuation returns text in the encoding and with the line ends of a file that starts with head.
func Continuation(head, text string) (string, error) { return edit.Continuation(head, text) }

// Dropped returns a sentence on the conventions of old that new does not follow, if there are any.
func Dropped(old, new string) string {
	var lost []string
	if strings.HasPrefix(old, charset.BOM) && !strings.HasPrefix(new, charset.BOM) {
		lost = append(lost, "a byte order mark")
	}
	if usesCRLF(old) && strings.Contains(new, "\n") && !usesCRLF(new) {
		lost = append(lost, "CRLF line ends")
	}
	if charset.Legacy(old) {
		lost = append(lost, "Latin-1 text")
	}
	if lost == nil {
		return ""
	}
	return " The old file had " + strings.Join(lost, " and ") + ", which the new one does not; edit_file keeps such things."
}

func usesCRLF(text string) bool {
	lines := strings.Count(text, "\n")
	return lines > 0 && strings.Count(text, "\r\n") == lines
}
