package jsonc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Line returns the line of the key at the end of path, else 1. In a list, a step of the path is
// an item's index or its text.
func Line(data []byte, path ...string) int {
	d, n := parse("", data)
	offset := 0
	for _, step := range path {
		i, notIndex := strconv.Atoi(step)
		if n.kind != '[' {
			i = d.find(n, step)
		} else if notIndex != nil {
			i = slices.IndexFunc(n.items, func(item node) bool { return item.kind == '"' && item.text == step })
		}
		if d.err != nil || i < 0 && n.kind != '[' {
			return 1
		} else if i < 0 || i >= len(n.items) {
			break
		}
		n, offset = n.items[i], n.items[i].keyStart
	}
	return lineAt(d.text, offset)
}

// find returns the index of an object's item with that key, or -1. As with Decode, a key that could
// name a field, being all letters, matches in any case; a path or a URL must match exactly.
func (d *document) find(object node, key string) int {
	found, seen, anyCase := -1, map[string]int{}, strings.TrimFunc(key, unicode.IsLetter) == ""
	for i, item := range object.items {
		if item.key == key || anyCase && strings.EqualFold(item.key, key) {
			d.checkRepeat(seen, key, item)
			found = i
		}
	}
	return found
}

// An edit replaces a span of the text.
type edit struct {
	start, end int
	text       string
}

// Set returns data with the key at the end of path set to value, creating objects on the way.
// Every byte outside that key's value stays, and new text follows the file's encoding, line ends
// and indentation. A list that only grows keeps the comments inside it too. Errors start with
// "line N:".
func Set(data []byte, value any, path ...string) ([]byte, error) {
	d, root := parse("", data)
	plain, err := marshal(value)
	if err = cmp.Or(err, d.err); err != nil {
		return nil, err
	}
	edits, lineEnd := d.set(root, plain, path), "\n"
	if d.err != nil {
		return nil, d.err
	}
	if strings.Contains(d.text, "\r\n") {
		lineEnd = "\r\n"
	}
	offset := func(at int) int { return d.encoding.mark + len(d.encoding.encode(d.text[:at])) }
	data = slices.Clone(data)
	for _, e := range slices.Backward(edits) {
		data = slices.Replace(data, offset(e.start), offset(e.end), d.encoding.encode(strings.ReplaceAll(e.text, "\n", lineEnd))...)
	}
	return data, nil
}

func (d *document) set(n node, value string, path []string) []edit {
	if n.kind == 0 {
		text := indent(nest(value, path), "", "  ") + "\n"
		if d.lineStart(d.at) < d.at {
			text = "\n" + text
		}
		return []edit{{d.at, d.at, text}}
	}
	unit := "  "
	if n.kind == '{' && len(n.items) > 0 {
		unit = cmp.Or(d.margin(n.items[0].keyStart), unit)
	}
	for ; len(path) > 0 && n.kind != 'n'; path = path[1:] {
		if n.kind != '{' {
			d.fail(n.start, "expected an object in { } to hold %q", path[0])
			return nil
		}
		i := d.find(n, path[0])
		if i < 0 {
			return d.extend(n, quote(path[0])+": ", nest(value, path[1:]), unit)
		}
		n = n.items[i]
	}
	value = nest(value, path)
	old := d.standard(n)
	if old == value {
		return nil
	}
	if added, ok := strings.CutPrefix(value, old[:len(old)-1]+","); ok && n.kind == '[' && json.Valid([]byte(added[:len(added)-1])) {
		return d.extend(n, "", added[:len(added)-1], unit)
	}
	return []edit{{n.start, n.end, indent(value, d.margin(n.start), unit)}}
}

// extend adds an item at the end of a list or an object, after any comment there.
func (d *document) extend(n node, label, value, unit string) []edit {
	inside := d.text[n.start : n.end-1]
	at, oneLine := n.start+len(strings.TrimRight(inside, " \t\r\n")), !strings.ContainsAny(inside, "\r\n")
	margin, last := d.margin(n.start)+unit, len(n.items)-1
	if last >= 0 && d.lineStart(n.items[last].start) > n.start {
		margin = d.margin(n.items[last].start)
	}
	text := "\n" + margin + label + indent(value, margin, unit)
	if oneLine && last < 0 {
		text += "\n" + d.margin(n.start)
	} else if oneLine {
		text = " " + label + value
	}
	if n.lastComma {
		return []edit{{at, at, text + ","}}
	} else if last < 0 {
		return []edit{{at, at, text}}
	}
	return []edit{{n.items[last].end, n.items[last].end, ","}, {at, at, text}}
}

func (d *document) lineStart(offset int) int {
	return strings.LastIndexAny(d.text[:offset], "\r\n") + 1
}

// margin is the indentation of the line that holds offset.
func (d *document) margin(offset int) string {
	line := d.text[d.lineStart(offset):offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// marshal leaves <, > and & as they are: rules hold shell commands that people read.
func marshal(value any) (string, error) {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(b.String(), "\n"), err
}

func quote(text string) string {
	quoted, _ := marshal(text) // text always encodes
	return quoted
}

func nest(value string, path []string) string {
	for _, key := range slices.Backward(path) {
		value = "{" + quote(key) + ":" + value + "}"
	}
	return value
}

func indent(value, margin, unit string) string {
	var b bytes.Buffer
	json.Indent(&b, []byte(value), margin, unit) // the value came from marshal
	return b.String()
}
