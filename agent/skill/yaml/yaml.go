// Package yaml reads the part of YAML 1.2 that people write by hand: one document of block and
// flow mappings and lists, with plain, quoted, literal and folded text, and comments.
//
// Anchors, aliases, tags, directives, complex keys and further documents are refused with their
// line, so that nothing is read in another way than a full parser would read it. Scalars stay
// text: "12" and "true" are not converted.
package yaml

import (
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
	p := parser{text: text, end: len(text), cursor: cursor{line: 1}}
	lineAt := func(i int) int { return 1 + strings.Count(text[:i], "\n") }
	if i := strings.IndexFunc(text, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }); i >= 0 {
		return Node{}, &Error{lineAt(i), fmt.Sprintf("the control character %q is not allowed", text[i])}
	}
	if root := p.document(); p.err == nil {
		return root, nil
	}
	if i := strings.Index(text, "\u00a0"); i >= 0 {
		p.err.Cause += fmt.Sprintf(" (the no-break space on line %d does not count as a space)", lineAt(i))
	}
	return Node{}, p.err
}

type cursor struct{ at, line, lineStart int }

// A parser's text ends with a newline, so that looking one byte past any other is safe.
type parser struct {
	cursor
	text  string
	depth int
	end   int    // the length of text, or 0 after an error, so that every loop ends
	err   *Error // the first one
}

func (p *parser) fail(line int, format string, args ...any) {
	if p.err == nil {
		p.err, p.end = &Error{line, fmt.Sprintf(format, args...)}, 0
	}
}

// peek returns 0 at the end of the document.
func (p *parser) peek() byte {
	if p.at >= p.end || p.atMarker() {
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

func (p *parser) checkIndentation() {
	if p.peek() != 0 && strings.Contains(p.text[p.lineStart:p.at], "\t") {
		p.fail(p.line, "a tab cannot indent YAML; use spaces")
	}
}

// checkAlignment refuses a token that stands to the right of column, once the value there has ended.
func (p *parser) checkAlignment(column int) {
	if p.peek() != 0 && p.column() > column {
		p.fail(p.line, "this line does not line up with those above it")
	}
}

func (p *parser) document() Node {
	if p.skip(); p.atMarker() && p.text[p.at] == '-' {
		if p.at += len("---"); !p.atLineEnd() {
			p.fail(p.line, "start the document on the line after ---")
		}
	}
	root := p.value(-1, false)
	switch root.Kind {
	case Text:
		p.fail(root.Line, `expected "key: value", with a space after the colon`)
	case Null:
		root.Line = 1
	}
	p.checkAlignment(-1)
	if line := p.line; p.atMarker() {
		p.at += len("---")
		if p.skip(); p.at < len(p.text) {
			p.fail(line, "a file can hold only one document")
		}
	}
	return root
}

// value reads what follows a key or a dash in the column parent, and moves to the next token.
func (p *parser) value(parent int, afterKey bool) Node {
	line := p.line
	p.skip()
	below := p.line > line
	listUnderKey := afterKey && p.column() == parent && p.atSign('-')
	if p.peek() == 0 || below && p.column() <= parent && !listUnderKey {
		return Node{Line: line}
	}
	if below || !afterKey {
		if p.checkIndentation(); p.atSign('-') {
			return p.collection(List)
		} else if _, _, isKey := p.keyAhead(); isKey {
			return p.collection(Map)
		}
	}
	if p.peek() == '|' || p.peek() == '>' {
		return p.blockText(parent)
	}
	n := p.inline(parent, false)
	if !p.atLineEnd() {
		p.fail(p.line, "unexpected %.20q after the value; put the whole text in quotes", p.restOfLine())
	}
	p.skip()
	return n
}

// keyAhead looks for a key on one line, and returns it with the place of its colon. It reads on a
// copy of the parser.
func (p parser) keyAhead() (key string, colon cursor, ok bool) {
	line := p.line
	if p.peek() == '"' || p.peek() == '\'' {
		key = p.quoted(-1)
	} else if p.checkPlain(false); p.err == nil {
		key = p.plainLine(false)
	}
	p.skipSpaces()
	return key, p.cursor, p.line == line && p.atSign(':')
}

// collection reads the items that start in the present column.
func (p *parser) collection(kind Kind) Node {
	n, column, keys := p.enter(kind), p.column(), map[string]int{}
	for p.peek() != 0 && p.column() == column && (kind == Map || p.atSign('-')) {
		if kind == List {
			p.at++
			n.Items = append(n.Items, p.value(column, false))
		} else if key, colon, ok := p.keyAhead(); ok {
			p.at = colon.at + 1
			n.Items = append(n.Items, p.keyed(p.value(column, true), key, colon.line, keys))
		} else {
			if !strings.Contains(`-"'`, string(p.peek())) {
				p.checkPlain(false)
			}
			p.fail(p.line, `expected "key: value", with a space after the colon; text that goes on from the line above must be indented further`)
		}
		p.checkIndentation()
	}
	p.depth--
	p.checkAlignment(column)
	return n
}

// enter starts a list or a mapping, one level deeper.
func (p *parser) enter(kind Kind) Node {
	if p.depth++; p.depth > maxDepth {
		p.fail(p.line, "values are nested more than %d deep", maxDepth)
	}
	return Node{Kind: kind, Line: p.line}
}

// keyed makes a value the item of a mapping, whose earlier keys and their lines are in keys.
func (p *parser) keyed(value Node, key string, line int, keys map[string]int) Node {
	if first := keys[key]; first > 0 {
		p.fail(line, "%q is already set on line %d", key, first)
	}
	value.Key, value.Line, keys[key] = key, line, line
	return value
}
