package shell

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// A draft is a word that is being read.
type draft struct {
	text []byte
	form Form
}

func (d *draft) add(text string, form Form) {
	d.text = append(d.text, text...)
	d.form = max(d.form, form)
}

func (r *reader) atWord() bool {
	return r.more() && !endsWord(r.src[r.pos]) || r.sees("<(") || r.sees(">(")
}

func (r *reader) expectWord() Word {
	if r.blanks(); !r.atWord() {
		r.unexpected()
	}
	return r.word()
}

func (r *reader) word() Word {
	start := r.pos
	var d draft
	var marks []byte // the unquoted characters that can make a pattern or a list
	for r.atWord() {
		if r.quoting(&d) {
			continue
		}
		if r.seesAny("*?[]{,}") || r.sees("..") {
			marks = append(marks, r.src[r.pos])
		}
		r.copyByte(&d)
	}
	if source := r.src[start:r.pos]; strings.HasSuffix(source, "=") && isAssignment(source) && r.take("(") {
		r.nest(r.array)
		d.add("$_", Value)
	}
	source := r.src[start:r.pos]
	switch marked := string(marks); {
	case inOrder(marked, "{", ",.", "}"):
		d.add("", Fields)
	case strings.ContainsAny(marked, "*?") || inOrder(marked, "[", "]"):
		d.add("", Pattern)
	}
	switch {
	case source == "~" || strings.HasPrefix(source, "~/"):
		d.add("", Home)
	case strings.HasPrefix(source, "~"):
		d.add("", Value)
	}
	word := Word{Source: source, Text: string(d.text), Form: d.form}
	if hidesSubscript(word.Text) {
		r.unknown("it is not understood: a quoted array index holds a substitution")
	}
	return word
}

// inOrder reports whether s has a character from each set, one after another.
func inOrder(s string, sets ...string) bool {
	for _, set := range sets {
		i := strings.IndexAny(s, set)
		if i < 0 {
			return false
		}
		s = s[i+1:]
	}
	return true
}

// hidesSubscript finds text such as a[$(date)], which runs wherever bash takes it for a number or a name.
func hidesSubscript(text string) bool {
	inside := false
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '[' && isNameByte(text[i-1]):
			inside = true
		case c == ']':
			inside = false
		case inside && (c == '`' || c == '(' && text[i-1] == '$'):
			return true
		}
	}
	return false
}

func (r *reader) array() {
	r.indirect("an assignment")
	for r.lines(); r.atWord(); r.lines() {
		r.word()
	}
	r.expect(")")
}

func (r *reader) copyByte(d *draft) {
	if r.more() {
		d.text = append(d.text, r.src[r.pos])
		r.pos++
	}
}

// quoting reads the escape, quotation or expansion that is next, if any, outside double quotes.
func (r *reader) quoting(d *draft) bool {
	if !r.seesAny("\\'\"$`<>") {
		return false
	}
	switch r.takeAny("\\\n", `\`, "'", "$'", `"`, `$"`, "<(", ">(") {
	case "\\\n":
	case `\`:
		if !r.more() {
			r.unexpected()
		}
		r.copyByte(d)
	case "'":
		d.add(r.singleQuoted(), Literal)
	case "$'":
		r.bashOnly("$'")
		d.add(r.escapeQuoted(), Literal)
	case `"`, `$"`:
		for r.more() && !r.sees(`"`) {
			r.quotedPart(d, "$`\\\"")
		}
		r.closeQuote(`"`)
	case "<(", ">(":
		r.substitution()
		d.add("/dev/fd/$_", Value)
	default:
		return r.expansion(d, false)
	}
	return true
}

func (r *reader) singleQuoted() string {
	text := r.takeWhile(func(c byte) bool { return c != '\'' })
	r.closeQuote("'")
	return text
}

func (r *reader) closeQuote(quote string) {
	if !r.take(quote) {
		r.fail("a " + quote + " is not closed")
	}
}

// expandedText reads the whole source as text in which only expansions count.
func (r *reader) expandedText() Word {
	var d draft
	for r.more() {
		r.quotedPart(&d, "$`\\")
	}
	return Word{Text: string(d.text), Form: d.form}
}

func (r *reader) quotedPart(d *draft, escapable string) {
	switch {
	case r.take("\\\n"):
	case r.take(`\`):
		if r.seesAny(escapable) {
			r.copyByte(d)
		} else {
			d.add(`\`, Literal)
		}
	case !r.expansion(d, true):
		r.copyByte(d)
	}
}

// escapeQuoted reads from after $'.
func (r *reader) escapeQuoted() string {
	start := r.pos
	for r.more() && !r.sees("'") {
		if r.takeAny(`\\`, `\'`) == "" {
			r.pos++
		}
	}
	quoted := reader{src: r.src[start:r.pos]}
	r.closeQuote("'")
	var d draft
	for quoted.more() {
		if quoted.sees(`\c`) || quoted.sees(`\x{`) {
			r.unknown("it is not understood: a rare escape in $'...'")
		}
		if quoted.take(`\`) {
			quoted.escape(&d)
		} else {
			quoted.copyByte(&d)
		}
	}
	text, _, _ := strings.Cut(string(d.text), "\x00")
	return text
}

// escape decodes what follows a backslash in $'...'.
func (r *reader) escape(d *draft) {
	const letters, values = `abeEfnrtv\'"?`, "\a\b\x1b\x1b\f\n\r\t\v\\'\"?"
	if r.seesAny(letters) {
		d.text = append(d.text, values[strings.IndexByte(letters, r.src[r.pos])])
		r.pos++
		return
	}
	prefix := r.takeAny("x", "u", "U")
	base, set, most := 16, "0123456789abcdefABCDEF", map[string]int{"x": 2, "u": 4, "U": 8}[prefix]
	if prefix == "" {
		base, set, most = 8, "01234567", 3
	}
	digits := r.takeWhile(func(c byte) bool { most--; return most >= 0 && oneOf(c, set) })
	switch n, err := strconv.ParseUint(digits, base, 32); {
	case err != nil:
		d.add(`\`+prefix, Literal)
	case prefix == "" || prefix == "x":
		d.text = append(d.text, byte(n))
	case n < 1<<31: // bash drops larger ones
		d.text = utf8.AppendRune(d.text, rune(n))
	}
}
