package shell

import "strings"

// expansion reads the variable or substitution that is next, if any.
func (r *reader) expansion(d *draft, quoted bool) bool {
	if !r.seesAny("$`") {
		return false
	}
	start, text, form := r.pos, "$_", Fields
	if quoted {
		form = Value
	}
	switch {
	case r.take("`"):
		r.backquoted(quoted)
	case r.sees("$["), r.sees("$\\\n"):
		r.unexpected()
	case r.take("$") && r.arithmetic():
	case r.take("("):
		r.substitution()
	case r.take("{"):
		r.nest(func() { r.parameter(quoted) })
		if source := r.src[start:r.pos]; len(source) > 3 && span(source[2:], isNameByte) == len(source)-3 {
			text = source
		} else if strings.Contains(source, "@") {
			form = Fields
		}
	case r.parameterName() != "":
		if text = r.src[start:r.pos]; text == "$@" {
			form = Fields
		}
	default:
		text, form = "$", Literal
	}
	d.add(text, form)
	return true
}

func (r *reader) parameterName() string {
	if r.seesAny("@*#?-$!0123456789") {
		r.pos++
		return r.src[r.pos-1 : r.pos]
	}
	return r.takeWhile(isNameByte)
}

// substitution reads from after $(, <( or >(.
func (r *reader) substitution() {
	r.indirect("a substitution")
	pending, substituted := r.pending, r.substituted
	r.pending, r.substituted = nil, true
	r.nest(r.subshell)
	if len(r.pending) > 0 {
		r.fail("a here-document has no body")
	}
	r.pending, r.substituted = pending, substituted
}

func (r *reader) backquoted(quoted bool) {
	r.indirect("a substitution")
	var script draft
	for r.more() && !r.sees("`") {
		if r.take("\\\n") {
			continue
		}
		if r.take(`\`) && !r.seesAny("$`\\") && !(quoted && r.sees(`"`)) {
			script.add(`\`, Literal)
		}
		r.copyByte(&script)
	}
	r.closeQuote("`")
	inner := r.inner(string(script.text))
	inner.nest(inner.script)
}

// parameter reads from after ${.
func (r *reader) parameter(quoted bool) {
	if !r.sees("!}") && !r.sees("#}") && r.takeAny("!", "#") == "!" {
		r.indirect("an indirect variable")
	}
	r.expect(r.takeWhile(isDigit) != "" || (r.sees("$}") || !r.sees("$")) && r.parameterName() != "")
	if start := r.pos; r.take("[") && (r.takeAny("@", "*")+r.takeWhile(isDigit) == "" || !r.take("]")) {
		r.pos = start
	}
	switch {
	case r.takeAny(":-", ":+", ":?") != "", r.seesAny("}-+?#%/^,"):
	case r.sees("@P"):
		r.unknown("it is not understood: a variable is expanded as a prompt")
	default: // an assignment, or an index or offset, which is arithmetic
		r.indirect("a computed expansion")
		quoted = true
	}
	var operand draft
	for r.more() && !r.sees("}") {
		switch start := r.pos; {
		case quoted && r.takeAny("'", "$'") != "":
			// Whether these quote anything depends on the operator and on the version of bash.
			if text := r.singleQuoted(); strings.ContainsAny(text, "$`\"}(") || strings.HasSuffix(text, `\`) ||
				r.src[start] == '$' && len(text) > 2 {
				r.fail("quotes inside a quoted ${...}")
			}
		case quoted && r.expansion(&operand, true):
		case !r.quoting(&operand):
			r.copyByte(&operand)
		}
	}
	if hidesSubscript(string(operand.text)) {
		r.unknown("it is not understood: a quoted array index holds a substitution")
	}
	r.expect(r.take("}"))
}

// arithmetic reads ((...)), unless the two parentheses close apart and so are subshells.
func (r *reader) arithmetic() bool {
	if !r.sees("((") {
		return false
	}
	expression := r.rest()[2:]
	end := closingParenthesis(expression)
	// Parentheses in comments could make every search run to the end of the line.
	if r.searched += end; end < 0 || r.searched > MaxDepth*len(r.src) {
		r.fail("a ( has no clear end")
		return true
	}
	if !strings.HasPrefix(expression[end:], "))") {
		return false
	}
	r.indirect("arithmetic")
	inner := r.inner(expression[:end])
	inner.nest(func() { inner.expandedText() })
	// With these in it, the count of parentheses is not enough for bash to take it for arithmetic.
	if strings.Contains(inner.src, "case") && strings.Contains(inner.src, "esac") || strings.Contains(inner.src, " #") {
		r.unknown("it is not understood: (( may be arithmetic or a subshell")
	}
	r.pos += len("((") + end + len("))")
	return true
}

// closingParenthesis returns the index of the first ) in s that is neither matched nor quoted, or -1.
func closingParenthesis(s string) int {
	open, quote := 0, byte(0)
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && quote != '\'':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '\'' || c == '"':
			quote = c
		case c == '(':
			open++
		case c == ')' && open == 0:
			return i
		case c == ')':
			open--
		}
	}
	return -1
}
