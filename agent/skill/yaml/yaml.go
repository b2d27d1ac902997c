// Package yaml reads the part of YAML 1.2 that people write by hand: one document of block and
// flow mappings and lists, with plain, quoted, literal and folded text, and comments.
//
// Anchors, aliases, tags, directives, complex keys and further documents are refused with their
// line, so that nothing is read in another way than a full parser would read it. Scalars stay
// text: "12" and "true" are not converted.
package yaml

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const maxDepth = 100

// A Kind is the shape of a Node.
type Kind int

// Null is a value that is left out, or written as null or ~.
const (
	Null Kind = iota
	Text
	List
	Map
)

// A Node is one value.
type Node struct {
	Kind  Kind
	Text  string
	Items []Node // of a List or a Map, in order
	Key   string // of a Map's item
	Line  int    // from 1; for a Map's item, the line of its key
}

// LineOf returns the line of the value at the end of path, or of the last one on the way to it.
// In a list, a step of the path is an index.
func (n Node) LineOf(path ...string) int {
	for i, item := range n.Items {
		if len(path) > 0 && (n.Kind == Map && item.Key == path[0] || n.Kind == List && strconv.Itoa(i) == path[0]) {
			return item.LineOf(path[1:]...)
		}
	}
	return n.Line
}

// An Error is text that is not YAML, or not in the subset.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Parse reads a document that is a mapping, a list or empty. Its error is an *Error.
func Parse(text string) (Node, error) {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	p := parser{text: text, cursor: cursor{line: 1}}
	if i := strings.IndexFunc(text, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }); i >= 0 {
		return Node{}, &Error{1 + strings.Count(text[:i], "\n"), fmt.Sprintf("the control character %q is not allowed", text[i])}
	}
	root, err := p.document()
	if e, ok := errors.AsType[*Error](err); ok && strings.Contains(text, "\u00a0") {
		before, _, _ := strings.Cut(text, "\u00a0")
		e.Cause += fmt.Sprintf(" (the no-break space on line %d does not count as a space)", 1+strings.Count(before, "\n"))
	}
	return root, err
}

type cursor struct{ at, line, lineStart int }

// A parser's text ends with a newline, so that looking one byte past any other is safe.
type parser struct {
	cursor
	text  string
	depth int
}

func (p *parser) errorf(format string, args ...any) error {
	return &Error{p.line, fmt.Sprintf(format, args...)}
}

// peek returns 0 at the end of the document.
func (p *parser) peek() byte {
	if p.at == len(p.text) || p.atMarker() {
		return 0
	}
	return p.text[p.at]
}

func (p *parser) atMarker() bool {
	rest := p.text[p.at:]
	return p.at == p.lineStart && (strings.HasPrefix(rest, "---") || strings.HasPrefix(rest, "...")) && isBlank(rest[3])
}

// atSign reports whether c comes next, standing alone.
func (p *parser) atSign(c byte) bool { return p.peek() == c && isBlank(p.text[p.at+1]) }

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }

func (p *parser) column() int { return p.at - p.lineStart }

func (p *parser) restOfLine() string {
	line, _, _ := strings.Cut(p.text[p.at:], "\n")
	return line
}

func (p *parser) nextLine() {
	p.at += len(p.restOfLine()) + 1
	p.line, p.lineStart = p.line+1, p.at
}

func (p *parser) skipSpaces() {
	for c := p.peek(); c == ' ' || c == '\t'; c = p.peek() {
		p.at++
	}
}

// atLineEnd skips spaces, and reports whether at most a comment is left on the line.
func (p *parser) atLineEnd() bool {
	p.skipSpaces()
	return p.peek() == '\n' || p.peek() == '#' && (p.column() == 0 || isBlank(p.text[p.at-1]))
}

// skip moves past blanks and comments.
func (p *parser) skip() {
	for p.atLineEnd() {
		p.nextLine()
	}
}

func (p *parser) endLine() error {
	if !p.atLineEnd() {
		return p.errorf("unexpected %.20q after the value; put the whole text in quotes", p.restOfLine())
	}
	p.skip()
	return nil
}

func (p *parser) checkIndentation() error {
	if strings.Contains(p.text[p.lineStart:p.at], "\t") {
		return p.errorf("a tab cannot indent YAML; use spaces")
	}
	return nil
}

func (p *parser) document() (root Node, err error) {
	p.skip()
	if p.atMarker() && p.text[p.at] == '-' {
		p.at += len("---")
		if !p.atLineEnd() {
			return root, p.errorf("start the document on the line after ---")
		}
	}
	if root, err = p.value(-1, false); err != nil {
		return root, err
	}
	switch root.Kind {
	case Text:
		return root, &Error{root.Line, `expected "key: value", with a space after the colon`}
	case Null:
		root.Line = 1
	}
	if p.peek() != 0 {
		return root, p.errorf("this line does not line up with those above it")
	}
	if p.atMarker() {
		second := p.errorf("a file can hold only one document")
		p.at += len("---")
		if p.skip(); p.at < len(p.text) {
			return root, second
		}
	}
	return root, nil
}

// value reads what follows a key or a dash in the column parent, and moves to the next token.
func (p *parser) value(parent int, afterKey bool) (Node, error) {
	line := p.line
	p.skip()
	below := p.line > line
	listUnderKey := afterKey && p.column() == parent && p.atSign('-')
	if p.peek() == 0 || below && p.column() <= parent && !listUnderKey {
		return Node{Line: line}, nil
	}
	if below || !afterKey {
		if err := p.checkIndentation(); err != nil {
			return Node{}, err
		}
		if ahead := *p; p.atSign('-') {
			return p.collection(List)
		} else if _, ok := ahead.key(); ok {
			return p.collection(Map)
		}
	}
	if p.peek() == '|' || p.peek() == '>' {
		return p.blockText(parent)
	}
	n, err := p.inline(parent, false)
	if err != nil {
		return n, err
	}
	return n, p.endLine()
}

// key reads a key on one line, and its colon.
func (p *parser) key() (key string, ok bool) {
	if p.peek() == '"' || p.peek() == '\'' {
		line := p.line
		text, err := p.quoted(-1)
		key, ok = text, err == nil && p.line == line
	} else if ok = p.checkPlain(false) == nil; ok {
		key = p.plainLine(false)
	}
	if p.skipSpaces(); !ok || !p.atSign(':') {
		return "", false
	}
	p.at++
	return key, true
}

// collection reads the items that start in the present column.
func (p *parser) collection(kind Kind) (Node, error) {
	n, column, keys := Node{Kind: kind, Line: p.line}, p.column(), keyLines{}
	if p.depth++; p.depth > maxDepth {
		return n, p.errorf("values are nested more than %d deep", maxDepth)
	}
	for p.peek() != 0 && p.column() == column && (kind == Map || p.atSign('-')) {
		start, key, ok := p.cursor, "", true
		if kind == List {
			p.at++
		} else if key, ok = p.key(); !ok {
			p.cursor = start
			if err := p.checkPlain(false); err != nil && !strings.Contains(`-"'`, string(p.peek())) {
				return n, err
			}
			return n, p.errorf(`expected "key: value", with a space after the colon; text that goes on from the line above must be indented further`)
		}
		item, err := p.value(column, kind == Map)
		if err == nil && kind == Map {
			item.Key, item.Line = key, start.line
			err = keys.add(item)
		}
		if err == nil && p.peek() != 0 {
			err = p.checkIndentation()
		}
		if err != nil {
			return n, err
		}
		n.Items = append(n.Items, item)
	}
	if p.depth--; p.peek() != 0 && p.column() > column {
		return n, p.errorf("this line does not line up with those above it")
	}
	return n, nil
}

type keyLines map[string]int

func (k keyLines) add(item Node) error {
	if first := k[item.Key]; first > 0 {
		return &Error{item.Line, fmt.Sprintf("%q is already set on line %d", item.Key, first)}
	}
	k[item.Key] = item.Line
	return nil
}
