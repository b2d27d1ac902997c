package tools

import (
	"fmt"
	"regexp"
	"strings"

	"crucible/agent/internal/call"
)

// checkCopied refuses new text that stands for the old instead of holding it: the display of
// read_file, or a remark in place of the lines that were to stay.
func checkCopied(old, new string) error {
	isNew := func(line string) bool { return !strings.Contains(old, strings.TrimSpace(line)) }
	if note := regexp.MustCompile(`(?m)^\[(cut: lines \d|the file is not UTF-8).*|… \[line cut: it has \d+`).FindString(new); note != "" && isNew(note) {
		return advise(fmt.Errorf("the new text holds a note of read_file, %.80q", note), ". Give the file's own text only")
	}
	numbered := regexp.MustCompile(`(?m)^ *\d+\t(.*)`)
	rows, lines := numbered.FindAllStringSubmatch(new, -1), countLines(new)
	start := old[:min(len(old), maxArgument)]
	if 2*len(rows) > lines && 2*len(numbered.FindAllString(start, -1)) <= countLines(start) {
		for _, row := range rows[:min(len(rows), 100)] {
			if strings.TrimSpace(row[1]) != "" && !isNew(row[1]) {
				return advise(fmt.Errorf("the new text has the line numbers that read_file adds, as in %.80q", row[0]), ". Leave them out")
			}
		}
	}
	if lost := countLines(old) - lines; lost > 1 {
		for _, line := range regexp.MustCompile(placeholder).FindAllString(new, 100) {
			if isNew(line) {
				return advise(fmt.Errorf("%.80q looks like a placeholder, and %d lines would be lost", strings.TrimSpace(line), lost),
					". Write out all that is to stay, or change only the part with edit_file")
			}
		}
	}
	return nil
}

// placeholder matches a line such as "# ... rest unchanged ..." or "// existing code here".
const (
	comment     = `(#|//|/\*|\{/\*|<!--|--|;|%|\(\*|"""|rem |\[|\(|<)`
	ellipsis    = `(\.\.\.|…)`
	leftOut     = `\b(rest|resto|restante|remain\w*|existing|unchanged|same|previous|original|omit\w*|other|more|truncated|snip|inalterad\w*)\b`
	placeholder = `(?im)^[ \t]*(` +
		comment + `.*(` + ellipsis + `\W.*` + leftOut + `|` + leftOut + `.*` + ellipsis + `(\W|$))|` +
		ellipsis + `[ (\[].*` + leftOut + `|` +
		comment + `\W*(the |o )?(rest of (the )?(file|code|config\w*|class|function|module|script|lines|content|document)|resto do (arquivo|c.digo)|` +
		`(existing|remaining|other) (code|lines|content|\w+ (here|unchanged|omitted))|(\w+ ){0,6}(unchanged|as before|the same|for brevity)\W*$)|` +
		comment + `+ *` + ellipsis + `\W*$).*`
)

func countLines(text string) int { return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1 }

// checkMask refuses new text that has the mask of a key more often than the old, since the model
// has then copied it from where the key was.
func checkMask(old, new string) error {
	if n := strings.Count(new, call.Mask); n == 0 || n <= strings.Count(old, call.Mask) {
		return nil
	}
	return advise(fmt.Errorf("%s only stands for the key, and is never written", call.Mask),
		". Leave the key where it is: use edit_file on the text around it")
}
