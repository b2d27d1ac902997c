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
	text, _ := unwrap(data)
	d := document{text: text}
	n, err := d.parse()
	offset := 0
	for _, step := range path {
		if n == nil || err != nil {
			break
		}
		if d.kind(*n) == '[' {
			i, err := strconv.Atoi(step)
			if err != nil {
				i = slices.IndexFunc(n.items, func(item node) bool { return d.kind(item) == '"' && d.unquote(item) == step })
			}
			if i < 0 || i >= len(n.items) {
				break
			}
			n, offset = &n.items[i], n.items[i].start
			continue
		}
		if n, err = d.find(*n, step); n == nil {
			return 1
		}
		offset = n.keyStart
	}
	return lineAt(text, offset)
}

// find returns the item of an object with that key, or nil. As with Decode, a key that could name
// a field, being all letters, matches in any case; a path or a URL must match exactly.
func (d *document) find(object node, key string) (found *node, err error) {
	anyCase := strings.TrimFunc(key, unicode.IsLetter) == ""
	for i, item := range object.items {
		if item.key == key || anyCase && strings.EqualFold(item.key, key) {
			if found != nil {
				return nil, d.repeated(*found, item)
			}
			found = &object.items[i]
		}
	}
	return found, nil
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
	plain, err := marshal(value)
	if err != nil {
		return nil, err
	}
	text, encoding := unwrap(data)
	d := document{text: text}
	edits, err := d.set(plain, path)
	if err != nil {
		return nil, err
	}
	offset := func(at int) int { return encoding.mark + len(encoding.encode(text[:at])) }
	data = slices.Clone(data)
	for _, e := range slices.Backward(edits) {
		data = slices.Replace(data, offset(e.start), offset(e.end), encoding.encode(strings.ReplaceAll(e.text, "\n", d.lineEnd()))...)
	}
	return data, nil
}

func (d *document) set(value string, path []string) ([]edit, error) {
	n, err := d.parse()
	if err != nil {
		return nil, err
	}
	if n == nil {
		text := indent(nest(value, path), "", "  ") + "\n"
		if d.lineStart(d.at) < d.at {
			text = "\n" + text
		}
		return []edit{{d.at, d.at, text}}, nil
	}
	unit := "  "
	if len(n.items) > 0 {
		unit = cmp.Or(d.margin(n.items[0].keyStart), unit)
	}
	for ; len(path) > 0 && d.kind(*n) != 'n'; path = path[1:] {
		if d.kind(*n) != '{' {
			return nil, d.errorAt(n.start, "expected an object in { } to hold %q", path[0])
		}
		item, err := d.find(*n, path[0])
		if err != nil {
			return nil, err
		}
		if item == nil {
			return d.extend(*n, quote(path[0])+": ", nest(value, path[1:]), unit), nil
		}
		n = item
	}
	value = nest(value, path)
	old := string(d.appendJSON(nil, *n))
	if old == value {
		return nil, nil
	}
	if added, ok := strings.CutPrefix(value, old[:len(old)-1]+","); ok && d.kind(*n) == '[' {
		if item := added[:len(added)-1]; json.Valid([]byte(item)) {
			return d.extend(*n, "", item, unit), nil
		}
	}
	return []edit{{n.start, n.end, indent(value, d.margin(n.start), unit)}}, nil
}

// extend adds an item at the end of a list or an object, after any comment there.
func (d *document) extend(n node, label, value, unit string) []edit {
	inside := d.text[n.start : n.end-1]
	at := n.start + len(strings.TrimRight(inside, " \t\r\n"))
	oneLine := !strings.ContainsAny(inside, "\r\n")
	margin := d.margin(n.start) + unit
	if len(n.items) == 0 {
		text := "\n" + margin + label + indent(value, margin, unit)
		if oneLine {
			text += "\n" + d.margin(n.start)
		}
		return []edit{{at, at, text}}
	}
	last := n.items[len(n.items)-1]
	text := " " + label + value
	if !oneLine {
		if d.lineStart(last.start) > n.start {
			margin = d.margin(last.start)
		}
		text = "\n" + margin + label + indent(value, margin, unit)
	}
	if n.lastComma {
		return []edit{{at, at, text + ","}}
	}
	return []edit{{last.end, last.end, ","}, {at, at, text}}
}

func (d *document) lineStart(offset int) int {
	return strings.LastIndexAny(d.text[:offset], "\r\n") + 1
}

// margin is the indentation of the line that holds offset.
func (d *document) margin(offset int) string {
	line := d.text[d.lineStart(offset):offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func (d *document) lineEnd() string {
	if strings.Contains(d.text, "\r\n") {
		return "\r\n"
	}
	return "\n"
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
