package shell

import "strings"

func (r *reader) compound() {
	switch {
	case r.arithmetic():
		r.bashOnly("((")
	case r.take("("):
		r.subshell()
	case r.takeKeyword("{"):
		r.list()
		r.expectKeyword("}")
	case r.takeKeyword("if"):
		r.conditional()
	case r.takeKeyword("case"):
		r.cases()
	case r.takeKeyword("while"), r.takeKeyword("until"):
		r.repeated(func() {
			r.list()
			r.loopBody()
		})
	case r.takeKeyword("for"), r.takeKeyword("select"):
		r.loopHead()
		r.repeated(r.loopBody)
	case r.takeKeyword("[["):
		r.bashOnly("[[")
		r.test()
	case r.takeKeyword("function"):
		r.expectWord()
		r.function()
	case r.takeKeyword("coproc"):
		r.unknown("it is not understood: a coprocess")
		r.command()
	default:
		r.unexpected()
	}
}

// subshell reads from after an opening parenthesis.
func (r *reader) subshell() {
	before := r.at
	r.list()
	r.expect(")")
	r.at = before
}

// branch reads commands that may be skipped.
func (r *reader) branch() {
	before := r.at
	r.list()
	r.at = r.at.or(before)
}

func (r *reader) conditional() {
	for more := true; more; more = r.takeKeyword("elif") {
		r.branch()
		r.expectKeyword("then")
		r.branch()
	}
	if r.takeKeyword("else") {
		r.branch()
	}
	r.expectKeyword("fi")
}

func (r *reader) cases() {
	r.expectWord()
	r.lines()
	r.expectKeyword("in")
	for r.lines(); r.more() && r.keyword() != "esac"; r.lines() {
		r.take("(")
		for more := true; more; more = r.take("|") {
			r.expectWord()
			r.blanks()
		}
		r.expect(")")
		r.branch()
		if r.takeAny(";;&", ";;", ";&") == "" {
			break
		}
	}
	r.expectKeyword("esac")
}

func (r *reader) loopHead() {
	if r.blanks(); !r.arithmetic() {
		// Names in capitals, and the proxy settings, are those that shells and programs act on.
		name := r.expectWord().Text
		if len(name) > 1 && name == strings.ToUpper(name) || strings.HasSuffix(name, "_proxy") {
			r.indirect("an assignment")
		}
		if r.lines(); r.takeKeyword("in") {
			for r.blanks(); r.atWord(); r.blanks() {
				r.word()
			}
		}
	}
	r.blanks()
	r.take(";")
	r.lines()
}

func (r *reader) loopBody() {
	end := "}"
	if !r.takeKeyword("{") {
		r.expectKeyword("do")
		end = "done"
	}
	r.list()
	r.expectKeyword(end)
}

// function reads a definition from after its name. The body counts as run.
func (r *reader) function() {
	r.indirect("a function definition")
	r.blanks()
	if start := r.pos; r.take("(") {
		if r.blanks(); !r.take(")") {
			r.pos = start
		}
	}
	if r.lines(); r.keyword() == "" && !r.sees("(") {
		r.unexpected()
	}
	r.repeated(func() { r.at = r.command().ok })
}

// test reads from after [[. Inside it, operators are only words.
func (r *reader) test() {
	words := []Word{{Source: "[[", Text: "[["}}
	for r.more() {
		switch {
		case r.takeAny(" ", "\t", "\\\n") != "":
		case r.seesAny("#;"): // in a regular expression, # starts no comment
			r.unexpected()
		case r.takeKeyword("]]"):
			r.record(Command{Words: words, Wrapped: r.wrapped})
			return
		case r.atWord():
			words = append(words, r.word())
		case r.sees("\n"):
			r.lines()
		default:
			r.pos++
		}
	}
	r.unexpected()
}
