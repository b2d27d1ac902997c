package yaml

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// inline reads quoted or plain text, or a collection in brackets.
func (p *parser) inline(parent int, inFlow bool) Node {
	n := Node{Kind: Text, Line: p.line}
	switch p.peek() {
	case '[':
		return p.flow(parent, List, ']')
	case '{':
		return p.flow(parent, Map, '}')
	case '"', '\'':
		n.Text = p.quoted(parent)
	default:
		if n.Text = p.plain(parent, inFlow); slices.Contains([]string{"~", "null", "Null", "NULL"}, n.Text) {
			n.Kind = Null
		}
	}
	return n
}

func (p *parser) flow(parent int, kind Kind, closer byte) Node {
	n, keys := p.enter(kind), map[string]int{}
	p.at++
	for p.skip(); p.peek() != closer; p.skip() {
		if p.peek() == 0 {
			p.fail(n.Line, "the bracket on this line is never closed")
			return n
		}
		item := p.inline(parent, true)
		if p.skip(); kind == Map {
			item = p.keyed(p.flowValue(parent, item), item.Text, item.Line, keys)
		}
		n.Items = append(n.Items, item)
		if p.skip(); p.peek() == ',' {
			p.at++
		} else if p.peek() != closer && p.peek() != 0 {
			p.fail(p.line, "expected a comma or %c for the bracket on line %d; put text that holds : [ ] { or } in quotes", closer, n.Line)
		}
	}
	p.depth--
	p.at++
	return n
}

// flowValue refuses a key without a colon, which is nearly always text cut short by a comma.
func (p *parser) flowValue(parent int, key Node) Node {
	if key.Kind == List || key.Kind == Map || p.peek() != ':' {
		p.fail(key.Line, `expected "key: value" between { and }; put text that holds a comma in quotes`)
		return Node{}
	}
	p.at++
	if p.skip(); p.peek() == ',' || p.peek() == '}' || p.peek() == 0 {
		return Node{}
	}
	return p.inline(parent, true)
}

// endsPlain reports whether c cannot go on plain text after a colon, a dash or a question mark.
func endsPlain(c byte, inFlow bool) bool {
	return isBlank(c) || inFlow && strings.IndexByte(",[]{}", c) >= 0
}

// checkPlain fails if plain text cannot start here.
func (p *parser) checkPlain(inFlow bool) {
	switch c := p.peek(); {
	case c == '&' || c == '*' || c == '!':
		p.fail(p.line, "anchors, aliases and tags are not supported; put text that starts with %c in quotes", c)
	case strings.IndexByte(",[]{}#|>%@`'\"", c) >= 0, strings.IndexByte("-?:", c) >= 0 && endsPlain(p.text[p.at+1], inFlow):
		p.fail(p.line, "%q is not supported here; put text that starts with it in quotes", c)
	}
}

// plainLine reads plain text up to the end of the line, a comment, or a sign that ends it.
func (p *parser) plainLine(inFlow bool) string {
	start := p.at
	for ; ; p.at++ {
		c := p.text[p.at]
		if c == '\n' || c == ':' && endsPlain(p.text[p.at+1], inFlow) || c == '#' && p.at > 0 && isBlank(p.text[p.at-1]) ||
			inFlow && !isBlank(c) && endsPlain(c, true) {
			return strings.TrimRight(p.text[start:p.at], " \t")
		}
	}
}

func (p *parser) plain(parent int, inFlow bool) string {
	p.checkPlain(inFlow)
	var text strings.Builder
	text.WriteString(p.plainLine(inFlow))
	for p.peek() == '\n' {
		end := p.cursor
		joint, ok := p.fold(parent)
		if !ok || p.peek() == '#' || inFlow && (endsPlain(p.peek(), true) || p.peek() == ':' && endsPlain(p.text[p.at+1], true)) {
			p.cursor = end
			break
		}
		text.WriteString(joint + p.plainLine(inFlow))
	}
	if !inFlow && p.peek() == ':' {
		p.fail(p.line, "a colon inside plain text: put the text in quotes, or line a key up with the others")
	}
	return text.String()
}

// fold moves from a line's end to the next text, and returns what joins the two. It is not ok if
// that text is indented no further than parent.
func (p *parser) fold(parent int) (joint string, ok bool) {
	breaks := 0
	for ; p.peek() == '\n'; breaks++ {
		p.nextLine()
		p.skipSpaces()
	}
	joint = " "
	if breaks > 1 {
		joint = strings.Repeat("\n", breaks-1)
	}
	return joint, p.peek() != 0 && indentation(p.text[p.lineStart:]) > parent
}

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func (p *parser) quoted(parent int) string {
	quote, line := p.text[p.at], p.line
	var text []byte
	kept := 0 // the length of text without the blanks that a line's end drops
	for p.at++; p.err == nil; {
		c := p.text[p.at]
		escaped := c == '\\' && quote == '"'
		switch {
		case c == '\n' || escaped && p.text[p.at+1] == '\n':
			if escaped {
				p.at, kept = p.at+1, len(text)
			}
			joint, ok := p.fold(parent)
			if !ok {
				p.fail(line, "the quote on this line is never closed; text that goes on must be indented")
			} else if escaped && joint != " " {
				p.fail(line, "an empty line after a final backslash is not supported")
			}
			if text = text[:kept]; !escaped {
				text = append(text, joint...)
			}
		case escaped:
			text = utf8.AppendRune(text, p.escape())
		case c == '\'' && quote == c && p.text[p.at+1] == c:
			text, p.at = append(text, c), p.at+2
		case c == quote:
			p.at++
			return string(text)
		default:
			text, p.at = append(text, c), p.at+1
		}
		if c != ' ' && c != '\t' {
			kept = len(text)
		}
	}
	return ""
}

func (p *parser) escape() rune {
	const names, meanings = "0abtnvfre \t\"/\\N_LP", "\x00\a\b\t\n\v\f\r\x1b \t\"/\\\u0085\u00a0\u2028\u2029"
	if i := strings.IndexByte(names, p.text[p.at+1]); i >= 0 {
		p.at += 2
		return []rune(meanings)[i]
	}
	r := p.codePoint()
	valid := utf8.ValidRune(r)
	if utf16.IsSurrogate(r) {
		r = utf16.DecodeRune(r, p.codePoint())
		valid = r != utf8.RuneError
	}
	if !valid {
		p.fail(p.line, `unknown escape between double quotes; write a backslash as \\, or use single quotes`)
	}
	return r
}

// codePoint reads \xXX, \uXXXX or \UXXXXXXXX, and otherwise returns -1.
func (p *parser) codePoint() rune {
	for i, prefix := range []string{`\x`, `\u`, `\U`} {
		digits := 2 << i
		if rest, ok := strings.CutPrefix(p.text[p.at:], prefix); ok && len(rest) > digits {
			if n, err := strconv.ParseUint(rest[:digits], 16, 31); err == nil {
				p.at += len(prefix) + digits
				return rune(n)
			}
		}
	}
	return -1
}

// blockText reads literal (|) or folded (>) text, and moves to the next token.
func (p *parser) blockText(parent int) Node {
	n, folded := Node{Kind: Text, Line: p.line}, p.peek() == '>'
	indent, chomp := 0, byte(0)
	for p.at++; !p.atLineEnd(); p.at++ {
		switch c := p.peek(); {
		case (c == '+' || c == '-') && chomp == 0 && !isBlank(p.text[p.at-1]):
			chomp = c
		case '1' <= c && c <= '9' && indent == 0 && !isBlank(p.text[p.at-1]):
			indent = parent + int(c-'0')
		default:
			p.fail(p.line, "text after | or > starts on the next line; put text that starts with either in quotes")
			return n
		}
	}
	var text strings.Builder
	breaks, previous := 0, ""
	for p.nextLine(); p.peek() != 0; p.nextLine() {
		line := p.restOfLine()
		spaces := indentation(line)
		if spaces == len(line) && (indent == 0 || spaces <= indent) {
			breaks++
			continue
		}
		if indent == 0 && spaces > parent {
			indent = spaces
		}
		if indent == 0 || spaces < indent {
			break
		}
		line = line[indent:]
		if folded && previous != "" && !isBlank(previous[0]) && !isBlank(line[0]) {
			if breaks--; breaks == 0 {
				text.WriteByte(' ')
			}
		}
		text.WriteString(strings.Repeat("\n", breaks) + line)
		breaks, previous = 1, line
	}
	if chomp == '+' {
		text.WriteString(strings.Repeat("\n", breaks))
	} else if chomp == 0 && previous != "" {
		text.WriteByte('\n')
	}
	n.Text = text.String()
	p.skip()
	return n
}
