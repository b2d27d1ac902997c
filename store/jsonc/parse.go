// Package jsonc reads and edits JSON files as people save them: with a byte order mark, in UTF-16,
// with any line ends, comments and trailing commas, or empty.
//
// Every error and warning starts with the file's name and line. None quotes a value, since a file
// may hold secrets.
package jsonc

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxDepth = 200

// A node is one value and its place in the text.
type node struct {
	start, end int
	items      []node // of a list or an object
	lastComma  bool   // a comma follows the last item
	key        string // of an object's item
	keyStart   int
}

// A document is a file being read.
type document struct {
	name     string
	text     string
	at       int
	warnings []string
}

func (d *document) errorAt(offset int, format string, args ...any) error {
	place := d.name + ":"
	if d.name == "" {
		place = "line "
	}
	return fmt.Errorf("%s%d: %s", place, lineAt(d.text, offset), fmt.Sprintf(format, args...))
}

// parse returns nil for a file that holds only blanks and comments.
func (d *document) parse() (*node, error) {
	if err := d.skipBlanks(); err != nil || d.at == len(d.text) {
		return nil, err
	}
	root, err := d.value(0)
	if err == nil && d.at < len(d.text) {
		err = d.unexpected("the end of the file")
	}
	return &root, err
}

func (d *document) skipBlanks() error {
	for {
		rest := strings.TrimLeftFunc(d.text[d.at:], func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
		d.at = len(d.text) - len(rest)
		switch {
		case strings.HasPrefix(rest, "//"):
			d.at += lengthBefore(rest, "\r\n")
		case strings.HasPrefix(rest, "/*"):
			comment, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				return d.errorAt(d.at, "this comment is never closed with */")
			}
			d.at += len(comment) + len("/**/")
		default:
			return nil
		}
	}
}

func lengthBefore(text, stops string) int {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return i
	}
	return len(text)
}

func (d *document) sees(c byte) bool { return d.at < len(d.text) && d.text[d.at] == c }

func (d *document) unexpected(want string) error {
	if d.at == len(d.text) {
		return d.errorAt(len(strings.TrimRight(d.text, " \t\r\n")), "expected %s, but the file ends", want)
	}
	found, _ := utf8.DecodeRuneInString(d.text[d.at:])
	return d.errorAt(d.at, "expected %s, but found %q", want, found)
}

// value reads one value and the blanks after it.
func (d *document) value(depth int) (n node, err error) {
	n.start = d.at
	switch {
	case depth > maxDepth:
		err = d.errorAt(d.at, "values are nested more than %d deep", maxDepth)
	case d.sees('{'):
		err = d.items(&n, '}', depth)
	case d.sees('['):
		err = d.items(&n, ']', depth)
	case d.sees('"'):
		err = d.quoted()
	default:
		word := d.text[d.at:]
		word = word[:len(word)-len(strings.TrimLeft(word, "0123456789+-.Etrufalsen"))]
		if !json.Valid([]byte(word)) {
			return n, d.unexpected("a value (text goes in double quotes)")
		}
		d.at += len(word)
	}
	if err != nil {
		return n, err
	}
	n.end = d.at
	return n, d.skipBlanks()
}

func (d *document) items(n *node, closer byte, depth int) error {
	for {
		d.at++ // the opening bracket, or a comma
		if err := d.skipBlanks(); err != nil {
			return err
		}
		if d.sees(closer) {
			n.lastComma = len(n.items) > 0
			break
		}
		read := d.value
		if closer == '}' {
			read = d.member
		}
		item, err := read(depth + 1)
		if err != nil {
			return err
		}
		n.items = append(n.items, item)
		if d.sees(closer) {
			break
		}
		if !d.sees(',') {
			return d.unexpected(fmt.Sprintf("a comma or %c after the value on line %d", closer, lineAt(d.text, item.end)))
		}
	}
	d.at++
	return nil
}

func (d *document) member(depth int) (node, error) {
	if !d.sees('"') {
		return node{}, d.unexpected("a key in double quotes")
	}
	key, err := d.value(depth)
	if err != nil {
		return node{}, err
	}
	if !d.sees(':') {
		return node{}, d.unexpected("a colon after the key")
	}
	d.at++
	if err := d.skipBlanks(); err != nil {
		return node{}, err
	}
	n, err := d.value(depth)
	n.key, n.keyStart = d.unquote(key), key.start
	return n, err
}

func (d *document) quoted() error {
	start := d.at
	for d.at++; d.at < len(d.text) && !d.sees('\n') && !d.sees('\r'); d.at++ {
		switch c := d.text[d.at]; {
		case c == '\\':
			d.at++
		case c < ' ':
			return d.errorAt(start, `this text holds the control character %q: write it as \u%04x`, c, c)
		case c == '"':
			d.at++
			if literal := d.text[start:d.at]; strings.Contains(literal, `\`) && !json.Valid([]byte(literal)) {
				return d.errorAt(start, `this text holds an unknown escape: write a backslash as \\`)
			}
			return nil
		}
	}
	return d.errorAt(start, "this text has no closing quote on its line")
}

func (d *document) unquote(n node) string {
	literal := repair(d.text[n.start:n.end])
	text := literal[1 : len(literal)-1]
	if strings.Contains(text, `\`) {
		json.Unmarshal([]byte(literal), &text) // quoted has checked it
	}
	return text
}

// kind is the first byte of the value: one of {["tfn, a minus or a digit.
func (d *document) kind(n node) byte { return d.text[n.start] }

// appendJSON appends the value as compact, standard JSON.
func (d *document) appendJSON(out []byte, n node) []byte {
	kind := d.kind(n)
	if kind != '{' && kind != '[' {
		return append(out, repair(d.text[n.start:n.end])...)
	}
	out = append(out, kind)
	for i, item := range n.items {
		if i > 0 {
			out = append(out, ',')
		}
		if kind == '{' {
			out = append(append(out, quote(item.key)...), ':')
		}
		out = d.appendJSON(out, item)
	}
	return append(out, d.text[n.end-1])
}
