package shell

import (
	"strconv"
	"strings"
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
	r.blanks()
	r.expect(r.atWord())
	return r.word()
}

// words reads as many as follow, and calls skip around each.
func (r *reader) words(skip func()) (words []Word) {
	for skip(); r.atWord(); skip() {
		words = append(words, r.word())
	}
	return words
}

// These match the marks of a list, such as {a,b} or {1..3}, and of a pattern.
var listMarks, patternMarks = lazy(`\{.*[,.].*\}`), lazy(`[*?]|\[.*\]`)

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
		r.nest(func() {
			r.indirect("an assignment")
			r.words(r.lines)
			r.expect(r.take(")"))
		})
		d.add("$_", Value)
	}
	source := r.src[start:r.pos]
	switch {
	case len(marks) == 0:
	case listMarks().Match(marks):
		d.add("", Fields)
	case patternMarks().Match(marks):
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

var subscript = lazy(`\w\[[^]]*(\x60|\$\()`)

// hidesSubscript finds text such as a[$(date)], which runs wherever bash takes it for a number or a name.
func hidesSubscript(text string) bool {
	return strings.Contains(text, "[") && subscript().MatchString(text)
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
		r.expect(r.more())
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
	case r.sees(`\`) && r.pos+1 < len(r.src) && oneOf(r.src[r.pos+1], escapable):
		r.pos++
		r.copyByte(d)
	case !r.expansion(d, true):
		r.copyByte(d)
	}
}

var escape = lazy(`\\([0-7]{1,3}|x[[:xdigit:]]{1,2}|u[[:xdigit:]]{1,4}|U[[:xdigit:]]{1,8}|x\{|[abceEfnrtv\\'"?])`)

// escapeQuoted reads from after $'.
func (r *reader) escapeQuoted() string {
	start := r.pos
	for r.more() && !r.sees("'") {
		if r.takeAny(`\\`, `\'`) == "" {
			r.pos++
		}
	}
	quoted := r.src[start:r.pos]
	r.closeQuote("'")
	text, _, _ := strings.Cut(escape().ReplaceAllStringFunc(quoted, r.unescape), "\x00")
	return text
}

// unescape decodes one escape of $'...'.
func (r *reader) unescape(sequence string) string {
	const letters, values = `abeEfnrtv\'"?`, "\a\b\x1b\x1b\f\n\r\t\v\\'\"?"
	number, _ := strconv.ParseUint(sequence[2:], 16, 32)
	switch kind := sequence[1]; {
	case oneOf(kind, letters):
		return string(values[strings.IndexByte(letters, kind)])
	case kind == 'c' || sequence == `\x{`:
		r.unknown("it is not understood: a rare escape in $'...'")
		return sequence
	case isDigit(kind):
		number, _ = strconv.ParseUint(sequence[1:], 8, 32)
	case kind != 'x' && number < 1<<31:
		return string(rune(number))
	case kind != 'x': // bash drops larger ones
		return ""
	}
	return string([]byte{byte(number)})
}
