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
	text, encoding := unwrap(data)
	d = &document{name: name, text: string(text), encoding: encoding}
	if d.skipBlanks(); d.at < len(d.text) {
		root = d.value(0)
	}
	d.expect(d.at == len(d.text), "the end of the file")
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

// expect fails unless what has to come next was found.
func (d *document) expect(found bool, want string) {
	if next, size := utf8.DecodeRuneInString(d.text[d.at:]); !found && size > 0 {
		d.fail(d.at, "expected %s, but found %q", want, next)
	} else if !found {
		d.fail(len(strings.TrimRight(d.text, " \t\r\n")), "expected %s, but the file ends", want)
	}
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
		word := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789+-.Etrufalsen"))]
		d.expect(json.Valid([]byte(word)), "a value (text goes in double quotes)")
		d.at = min(d.at+len(word), len(d.text))
	}
	if d.err == nil {
		n.kind, n.end = rest[0], d.at
	}
	d.skipBlanks()
	return n
}

func (d *document) items(n *node, closer byte, depth int) {
	for d.err == nil && !d.sees(closer) {
		key := node{start: d.at}
		if closer == '}' {
			d.expect(d.sees('"'), "a key in double quotes")
			key = d.value(depth + 1)
			d.expect(d.take(':'), "a colon after the key")
		}
		item := d.value(depth + 1)
		item.key, item.keyStart = key.text, key.start
		n.items = append(n.items, item)
		if n.lastComma = d.take(','); !n.lastComma && !d.sees(closer) {
			d.expect(false, fmt.Sprintf("a comma or %c after the value on line %d", closer, lineAt(d.text, item.end)))
		}
	}
	d.at = min(d.at+1, len(d.text))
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

// standard returns the value as compact, standard JSON.
func (d *document) standard(n node) string {
	if n.kind != '{' && n.kind != '[' {
		return repair(d.text[n.start:n.end])
	}
	items := make([]string, len(n.items))
	for i, item := range n.items {
		if items[i] = d.standard(item); n.kind == '{' {
			items[i] = quote(item.key) + ":" + items[i]
		}
	}
	return string(n.kind) + strings.Join(items, ",") + d.text[n.end-1:n.end]
}

// Text returns the content of a file that a person saved, as valid UTF-8 without a byte order
// mark. UTF-16 is converted, and a byte that is not UTF-8 is read as Windows-1252.
func Text(data []byte) string {
	text, _ := unwrap(data)
	return string(charset.Lenient(text))
}

// An encoding is how a file stores its text.
type encoding struct {
	mark  int              // bytes of byte order mark
	order binary.ByteOrder // nil unless UTF-16
}

// unwrap returns data without its byte order mark, and converted if it is UTF-16.
func unwrap(data []byte) (text []byte, e encoding) {
	switch {
	case bytes.HasPrefix(data, []byte(charset.BOM)):
		return data[len(charset.BOM):], encoding{mark: len(charset.BOM)}
	case charset.UTF16(data):
		e.mark = 2
	case len(data) < 2 || (data[0] == 0) == (data[1] == 0):
		return data, e
	case len(data) >= 4 && data[2] != 0 && data[3] != 0: // one NUL, as after the first name from find -print0
		return data, e
	}
	if e.order = binary.LittleEndian; data[0] < data[1] { // FE FF, or a NUL first
		e.order = binary.BigEndian
	}
	units := make([]uint16, (len(data)-e.mark)/2)
	binary.Decode(data[e.mark:], e.order, units) // data is long enough
	return []byte(string(utf16.Decode(units))), e
}

func (e encoding) encode(text string) []byte {
	if e.order == nil {
		return []byte(text)
	}
	data, _ := binary.Append(nil, e.order, utf16.Encode([]rune(text))) // a list of numbers always encodes
	return data
}

// repair reads the bytes of text that are not UTF-8 as Windows-1252.
func repair(text string) string { return string(charset.Lenient([]byte(text))) }

// lineAt counts from 1, and takes LF, CRLF and a lone CR as line ends.
func lineAt(text string, offset int) int {
	before := text[:offset]
	return 1 + strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n")
}
