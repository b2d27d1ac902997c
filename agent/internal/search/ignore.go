package search

import (
	"path"
	"slices"
	"strings"

	"crucible/agent/tool/charset"
)

const maxIgnoreFile = 1 << 20

// A rule is one line of a .gitignore file.
type rule struct {
	pattern    pattern
	depth      int // how many names lead to the folder of its file
	negated    bool
	folderOnly bool
}

func parseIgnore(text string, depth int) []rule {
	var rules []rule
	for line := range strings.Lines(strings.TrimPrefix(text, charset.BOM)) {
		line = strings.TrimRight(line, "\r\n")
		trimmed := strings.TrimRight(line, " ")
		if slashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); slashes%2 == 1 && trimmed != line {
			trimmed += " "
		}
		if trimmed == "" || trimmed[0] == '#' {
			continue
		}
		line, negated := strings.CutPrefix(trimmed, "!")
		line, folderOnly := strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		if p, err := parsePattern(line); err == nil { // git passes over a malformed line too
			rules = append(rules, rule{p, depth, negated, folderOnly})
		}
	}
	return rules
}

// withIgnoreFile returns rules followed by those in a file, if it can be read.
func (t Tree) withIgnoreFile(rules []rule, file string, depth int) []rule {
	return append(slices.Clip(rules), parseIgnore(t.Disk.Head(file, maxIgnoreFile), depth)...)
}

// ignored applies the last rule that matches.
func ignored(rules []rule, names []string, folder bool) bool {
	for i := len(rules) - 1; i >= 0; i-- {
		if r := &rules[i]; (folder || !r.folderOnly) && r.pattern.matches(names[r.depth:]) {
			return !r.negated
		}
	}
	return false
}

// inherited returns the rules that the folders above the root impose, and the names that lead
// from the topmost of those folders to the root.
func (t Tree) inherited() (rules []rule, names []string) {
	top := t.Root
	for dir := t.Root; ; dir = path.Dir(dir) {
		if dir == t.Project {
			top = dir
		}
		if _, exists := t.Disk.Mode(path.Join(dir, ".git")); exists {
			top = dir
			break
		}
		if dir == path.Dir(dir) {
			break
		}
	}
	names = strings.FieldsFunc(t.Root[len(top):], func(r rune) bool { return r == '/' })
	rules = t.withIgnoreFile(nil, path.Join(top, ".git/info/exclude"), 0)
	for depth, name := range names {
		rules = t.withIgnoreFile(rules, path.Join(top, ".gitignore"), depth)
		top = path.Join(top, name)
	}
	return rules, names
}

// Ignores returns a test of paths against .gitignore texts, one for each folder from a root down.
// The test takes the names that lead from that root to a file or a folder.
func Ignores(texts []string) func(names []string, folder bool) bool {
	var rules []rule
	for depth, text := range texts {
		rules = append(rules, parseIgnore(text, depth)...)
	}
	return func(names []string, folder bool) bool { return ignored(rules, names, folder) }
}
