package yaml

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// endsPlain reports whether c cannot go on plain text after a colon, a dash or a question mark.
func endsPlain(c byte, inFlow bool) bool {
	return isBlank(c) || inFlow && strings.IndexByte(",[]{}", c) >= 0
}

// checkPlain reports why plain text cannot start here.
func (p *parser) checkPlain(inFlow bool) error {
	switch c := p.peek(); {
	case c == '&' || c == '*' || c == '!':
		return p.errorf("anchors, aliases and tags are not supported; put text that starts with %c in quotes", c)
	case strings.IndexByte(",[]{}#|>%@`'\"", c) >= 0, strings.IndexByte("-?:", c) >= 0 && endsPlain(p.text[p.at+1], inFlow):
		return p.errorf("%q is not supported here; put text that starts with it in quotes", c)
	}
	return nil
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

func (p *parser) plain(parent int, inFlow bool) (string, error) {
	if err := p.checkPlain(inFlow); err != nil {
		return "", err
	}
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
		return "", p.errorf("a colon inside plain text: put the text in quotes, or line a key up with the others")
	}
	return text.String(), nil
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

func (p *parser) quoted(parent int) (string, error) {
	quote, line := p.text[p.at], p.line
	var text []byte
	kept := 0 // the length of text without the blanks that a line's end drops
	for p.at++; ; {
		c := p.text[p.at]
		escaped := c == '\\' && quote == '"'
		switch {
		case c == '\n' || escaped && p.text[p.at+1] == '\n':
			if escaped {
				p.at, kept = p.at+1, len(text)
			}
			joint, ok := p.fold(parent)
			if !ok {
				return "", &Error{line, "the quote on this line is never closed; text that goes on must be indented"}
			}
			if escaped && joint != " " {
				return "", &Error{line, "an empty line after a final backslash is not supported"}
			}
			if text = text[:kept]; !escaped {
				text = append(text, joint...)
			}
		case escaped:
			r, err := p.escape()
			if err != nil {
				return "", err
			}
			text = utf8.AppendRune(text, r)
		case c == '\'' && quote == c && p.text[p.at+1] == c:
			text, p.at = append(text, c), p.at+2
		case c == quote:
			p.at++
			return string(text), nil
		default:
			text, p.at = append(text, c), p.at+1
		}
		if c != ' ' && c != '\t' {
			kept = len(text)
		}
	}
}

func (p *parser) escape() (rune, error) {
	const names, meanings = "0abtnvfre \t\"/\\N_LP", "\x00\a\b\t\n\v\f\r\x1b \t\"/\\\u0085\u00a0\u2028\u2029"
	if i := strings.IndexByte(names, p.text[p.at+1]); i >= 0 {
		p.at += 2
		return []rune(meanings)[i], nil
	}
	r := p.codePoint()
	if utf16.IsSurrogate(r) {
		if r = utf16.DecodeRune(r, p.codePoint()); r == utf8.RuneError {
			r = -1
		}
	}
	if !utf8.ValidRune(r) {
		return 0, p.errorf(`unknown escape between double quotes; write a backslash as \\, or use single quotes`)
	}
	return r, nil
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
func (p *parser) blockText(parent int) (Node, error) {
	n, folded := Node{Kind: Text, Line: p.line}, p.peek() == '>'
	indent, chomp := 0, byte(0)
	for p.at++; !p.atLineEnd(); p.at++ {
		switch c := p.peek(); {
		case (c == '+' || c == '-') && chomp == 0 && !isBlank(p.text[p.at-1]):
			chomp = c
		case '1' <= c && c <= '9' && indent == 0 && !isBlank(p.text[p.at-1]):
			indent = parent + int(c-'0')
		default:
			return n, p.errorf("text after | or > starts on the next line; put text that starts with either in quotes")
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
	return n, nil
}
