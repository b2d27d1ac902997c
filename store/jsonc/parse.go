// Package jsonc reads and edits JSON files as people save them: with a byte order mark, in UTF-16,
// with any line ends, comments and trailing commas, or empty.
//
// Every error and warning starts with the file's name and line. None quotes a value, since a file
// may hold secrets.
package jsonc

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"crucible/agent/tool/charset"
)

const maxDepth = 200

// A node is one value and its place in the text.
type node struct {
	kind       byte // its first byte: one of {["tfn, a minus or a digit
	lastComma  bool // a comma follows the last item
	start, end int
	text       string // of a string, without its quotes and escapes
	items      []node // of a list or an object
	key        string // of an object's item
	keyStart   int    // the same as start, for a value without a key
}

// A document is a file being read.
type document struct {
	name     string
	text     string
	encoding encoding
	at       int
	warnings []string
	err      error // the first one
}

// parse returns a root of kind 0 for a file that holds only blanks and comments.
func parse(name string, data []byte) (d *document, root node) {
	d = &document{name: name}
	d.text, d.encoding = unwrap(data)
	if d.skipBlanks(); d.at < len(d.text) {
		root = d.value(0)
	}
	if d.at < len(d.text) {
		d.unexpected("the end of the file")
	}
	return d, root
}

// place starts a message about the text at offset.
func (d *document) place(offset int) string {
	if d.name == "" {
		return fmt.Sprintf("line %d: ", lineAt(d.text, offset))
	}
	return fmt.Sprintf("%s:%d: ", d.name, lineAt(d.text, offset))
}

// fail gives up on the rest of the text. Every loop ends when nothing is left.
func (d *document) fail(offset int, format string, args ...any) {
	if d.at = len(d.text); d.err == nil {
		d.err = errors.New(d.place(offset) + fmt.Sprintf(format, args...))
	}
}

func (d *document) skipBlanks() {
	for {
		rest := strings.TrimLeftFunc(d.text[d.at:], func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
		d.at = len(d.text) - len(rest)
		if strings.HasPrefix(rest, "//") {
			d.at = len(d.text) - len(strings.TrimLeftFunc(rest, func(r rune) bool { return r != '\r' && r != '\n' }))
		} else if !strings.HasPrefix(rest, "/*") {
			return
		} else if comment, _, closed := strings.Cut(rest[2:], "*/"); closed {
			d.at += len(comment) + len("/**/")
		} else {
			d.fail(d.at, "this comment is never closed with */")
		}
	}
}

func (d *document) sees(c byte) bool { return d.at < len(d.text) && d.text[d.at] == c }

// take passes over c, if it is next, and the blanks after it.
func (d *document) take(c byte) bool {
	found := d.sees(c)
	if found {
		d.at++
		d.skipBlanks()
	}
	return found
}

func (d *document) unexpected(want string) {
	if found, size := utf8.DecodeRuneInString(d.text[d.at:]); size > 0 {
		d.fail(d.at, "expected %s, but found %q", want, found)
	}
	d.fail(len(strings.TrimRight(d.text, " \t\r\n")), "expected %s, but the file ends", want)
}

// value reads one value and the blanks after it.
func (d *document) value(depth int) node {
	n, rest := node{start: d.at, keyStart: d.at}, d.text[d.at:]
	switch {
	case depth > maxDepth:
		d.fail(d.at, "values are nested more than %d deep", maxDepth)
	case d.take('{'):
		d.items(&n, '}', depth)
	case d.take('['):
		d.items(&n, ']', depth)
	case d.sees('"'):
		n.text = d.quoted()
	default:
		if word := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789+-.Etrufalsen"))]; json.Valid([]byte(word)) {
			d.at += len(word)
		} else {
			d.unexpected("a value (text goes in double quotes)")
		}
	}
	if d.err == nil {
		n.kind, n.end = rest[0], d.at
	}
	d.skipBlanks()
	return n
}

func (d *document) items(n *node, closer byte, depth int) {
	for d.err == nil && !d.sees(closer) {
		var item node
		if closer == '}' {
			item = d.member(depth + 1)
		} else {
			item = d.value(depth + 1)
		}
		n.items = append(n.items, item)
		if n.lastComma = d.take(','); !n.lastComma && !d.sees(closer) {
			d.unexpected(fmt.Sprintf("a comma or %c after the value on line %d", closer, lineAt(d.text, item.end)))
		}
	}
	d.at = min(d.at+1, len(d.text))
}

func (d *document) member(depth int) node {
	if !d.sees('"') {
		d.unexpected("a key in double quotes")
	}
	key := d.value(depth)
	if !d.take(':') {
		d.unexpected("a colon after the key")
	}
	n := d.value(depth)
	n.key, n.keyStart = key.text, key.start
	return n
}

// quoted reads a string, and returns its text.
func (d *document) quoted() (text string) {
	start := d.at
	for d.at++; d.at < len(d.text) && !d.sees('\n') && !d.sees('\r'); d.at++ {
		switch c := d.text[d.at]; {
		case c == '\\':
			d.at++
		case c < ' ':
			d.fail(start, `this text holds the control character %q: write it as \u%04x`, c, c)
		case c == '"':
			d.at++
			literal := repair(d.text[start:d.at])
			if text = literal[1 : len(literal)-1]; strings.Contains(text, `\`) && json.Unmarshal([]byte(literal), &text) != nil {
				d.fail(start, `this text holds an unknown escape: write a backslash as \\`)
			}
			return text
		}
	}
	d.fail(start, "this text has no closing quote on its line")
	return ""
}

// appendJSON appends the value as compact, standard JSON.
func (d *document) appendJSON(out []byte, n node) []byte {
	if n.kind != '{' && n.kind != '[' {
		return append(out, repair(d.text[n.start:n.end])...)
	}
	out = append(out, n.kind)
	for i, item := range n.items {
		if i > 0 {
			out = append(out, ',')
		}
		if n.kind == '{' {
			out = append(append(out, quote(item.key)...), ':')
		}
		out = d.appendJSON(out, item)
	}
	return append(out, d.text[n.end-1])
}

// Text returns the content of a file that a person saved, as valid UTF-8 without a byte order
// mark. UTF-16 is converted, and a byte that is not UTF-8 is read as Windows-1252.
func Text(data []byte) string {
	text, _ := unwrap(data)
	return repair(text)
}

// An encoding is how a file stores its text.
type encoding struct {
	mark  int              // bytes of byte order mark
	order binary.ByteOrder // nil unless UTF-16
}

func unwrap(data []byte) (string, encoding) {
	var e encoding
	switch {
	case bytes.HasPrefix(data, []byte("\ufeff")):
		e.mark = 3
	case len(data) < 2:
	case data[0] == 0xFF && data[1] == 0xFE:
		e = encoding{2, binary.LittleEndian}
	case data[0] == 0xFE && data[1] == 0xFF:
		e = encoding{2, binary.BigEndian}
	case len(data) >= 4 && data[2] != 0 && data[3] != 0: // one NUL, as after the first name from find -print0
	case data[0] != 0 && data[1] == 0:
		e.order = binary.LittleEndian
	case data[0] == 0 && data[1] != 0:
		e.order = binary.BigEndian
	}
	data = data[e.mark:]
	if e.order == nil {
		return string(data), e
	}
	units := make([]uint16, len(data)/2)
	binary.Decode(data, e.order, units) // data is long enough
	return string(utf16.Decode(units)), e
}

func (e encoding) encode(text string) []byte {
	if e.order == nil {
		return []byte(text)
	}
	data, _ := binary.Append(nil, e.order, utf16.Encode([]rune(text))) // a list of numbers always encodes
	return data
}

// repair reads the bytes of text that are not UTF-8 as Windows-1252.
func repair(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return string(charset.Lenient([]byte(text)))
}

// lineAt counts from 1, and takes LF, CRLF and a lone CR as line ends.
func lineAt(text string, offset int) int {
	before := text[:offset]
	return 1 + strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n")
}
