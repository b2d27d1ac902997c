package skill

import (
	"errors"
	"fmt"
	"strings"

	"crucible/agent/skill/yaml"
	"crucible/agent/tool/charset"
	"crucible/store/jsonc"
)

// A document is a skill's file, or the head of it.
type document struct {
	name, description string
	body              string
	bodyLine          int
}

// parseDocument splits a file at its front matter; more says that data is only its head. Without
// a description, the first line of the instructions stands in.
func parseDocument(data []byte, more bool) (d document, err error) {
	text := strings.ReplaceAll(strings.ReplaceAll(jsonc.Text(data), "\r\n", "\n"), "\r", "\n")
	if strings.Contains(charset.Cut(text, 512), "\x00") {
		return d, errors.New("it is not a text file")
	}
	text = strings.ReplaceAll(text, "\x00", "")
	d.body = text
	if first, rest, _ := strings.Cut(strings.TrimLeft(text, " \t\n\ufeff"), "\n"); isDivider(first, "-") {
		front, body, closed := cutAtDivider(rest, more)
		if !closed && more {
			return d, fmt.Errorf("the front matter is not closed by a --- line within %d KB", maxFrontMatter>>10)
		} else if !closed {
			return d, errors.New("the front matter is never closed by a --- line")
		}
		d.body = body
		root, _ := yaml.Parse(front) // empty if it is not YAML, which field allows for
		d.name, _ = field(root, front, "name")
		if d.description, err = field(root, front, "description"); err != nil {
			return d, err
		}
	}
	d.bodyLine = 1 + strings.Count(text[:len(text)-len(d.body)], "\n")
	if d.description == "" {
		first, _, whole := strings.Cut(strings.TrimLeft(d.body, "# \t\n"), "\n")
		if more && !whole && len(data) < maxFrontMatter {
			return d, errors.New("the head is too short")
		}
		if d.description = oneLine(charset.Cut(first, maxDescription)); d.description == "" {
			return d, errors.New("it has neither a description nor instructions")
		}
	}
	return d, nil
}

func isDivider(line, sign string) bool {
	line = strings.TrimRight(line, " \t\n")
	return len(line) >= 3 && strings.Trim(line, sign) == ""
}

func cutAtDivider(text string, more bool) (front, body string, closed bool) {
	at := 0
	for line := range strings.Lines(text) {
		if (isDivider(line, "-") || isDivider(line, ".")) && (!more || strings.HasSuffix(line, "\n")) {
			return text[:at], text[at+len(line):], true
		}
		at += len(line)
	}
	return "", "", false
}

// field returns a top-level value of the front matter, on one line. Much published front matter is
// not YAML: a colon in plain text, a stray quote in some other key. So where the whole does not
// give the value as text, its own lines are tried alone, and then taken as they stand.
func field(root yaml.Node, front, key string) (string, error) {
	for _, item := range root.Items {
		if item.Key == key && item.Kind == yaml.Text {
			return oneLine(item.Text), nil
		}
	}
	value := linesOf(front, key)
	if alone, err := yaml.Parse("key: " + value); err == nil && alone.Items[0].Kind == yaml.Text {
		return oneLine(alone.Items[0].Text), nil
	} else if err == nil && alone.Items[0].Kind == yaml.Null {
		return "", nil
	}
	if header, rest, _ := strings.Cut(value, "\n"); strings.Trim(header, " \t|>+-") == "" {
		value = rest
	}
	value = oneLine(value)
	if value != "" && (value[0] == '"' || value[0] == '\'') {
		switch closing := strings.LastIndexByte(value, value[0]); closing {
		case 0:
			return "", fmt.Errorf("the quote that opens the %s is never closed", key)
		case len(value) - 1:
			value = value[1:closing]
		}
	}
	return value, nil
}

// linesOf returns what follows a top-level key, up to the next one, with further lines indented.
func linesOf(front, key string) string {
	var value strings.Builder
	margin, found := -1, false
	for line := range strings.Lines(front) {
		text := strings.TrimLeft(line, " \t")
		indent := len(line) - len(text)
		name, rest, isKey := strings.Cut(text, ":")
		name = strings.Trim(name, `"' `)
		isKey = isKey && !strings.ContainsAny(name, " #")
		if isKey && margin < 0 {
			margin = indent
		}
		switch top := indent <= margin; {
		case top && isKey && found:
			return value.String()
		case top && isKey && strings.EqualFold(name, key):
			found = true
			value.WriteString(rest)
		case found && !(top && strings.HasPrefix(text, "#")):
			value.WriteString(" " + line)
		}
	}
	return value.String()
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
