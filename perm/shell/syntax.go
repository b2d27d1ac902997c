package shell

import (
	"slices"
	"strings"
)

// script reads the whole source as commands.
func (r *reader) script() {
	r.list()
	r.expect(!r.more())
	if len(r.pending) > 0 {
		r.fail("a here-document has no body")
	}
}

// blanks skips what may stand between two words of a line, and a comment.
func (r *reader) blanks() {
	for r.takeAny(" ", "\t", "\\\n") != "" {
	}
	if r.sees("#") {
		r.takeWhile(func(c byte) bool { return c != '\n' })
	}
}

// lines skips blanks, newlines, and the here-documents that follow them.
func (r *reader) lines() {
	for r.blanks(); r.take("\n"); r.blanks() {
		r.hereDocuments()
	}
}

// keyword returns the reserved word that is next, if any.
func (r *reader) keyword() string {
	r.blanks()
	next := r.rest()[:min(len(r.rest()), len("function")+1)]
	if word := next[:span(next, func(c byte) bool { return !endsWord(c) })]; reserved(word) {
		return word
	}
	return ""
}

func reserved(word string) bool {
	others := []string{"!", "{", "[[", "]]", "case", "coproc", "for", "function", "if", "in", "select", "time", "until", "while"}
	return slices.Contains(others, word) || closes(word)
}

func closes(keyword string) bool {
	return slices.Contains([]string{"}", "do", "done", "elif", "else", "esac", "fi", "then"}, keyword)
}

func (r *reader) takeKeyword(word string) bool { return r.keyword() == word && r.take(word) }

// list reads commands up to whatever closes the construct that holds them.
func (r *reader) list() {
	for r.lines(); r.more() && !r.seesAny(");") && !closes(r.keyword()); r.lines() {
		before := r.at
		r.andOr()
		if r.take("&") {
			r.at = before
		} else if r.sees(";;") || r.sees(";&") || !r.take(";") && !r.sees("\n") {
			return
		}
	}
}

func (r *reader) andOr() {
	end := r.pipeline()
	for {
		switch r.blanks(); r.takeAny("&&", "||") {
		case "&&":
			r.lines()
			r.at = end.ok
			next := r.pipeline()
			end = outcome{next.ok, end.failed.or(next.failed)}
		case "||":
			r.lines()
			r.at = end.failed
			next := r.pipeline()
			end = outcome{end.ok.or(next.ok), next.failed}
		default:
			r.at = end.ok.or(end.failed)
			return
		}
	}
}

func (r *reader) pipeline() outcome {
	negated := false
	for r.takeTime() || r.keyword() == "!" {
		negated = negated != r.takeKeyword("!")
	}
	before := r.at
	end := r.command()
	for r.blanks(); !r.sees("||") && r.takeAny("|&", "|") != ""; r.blanks() {
		r.lines()
		r.at = before // each part of a pipeline is a subshell
		r.command()
		end = outcome{before, before}
	}
	if negated {
		return outcome{end.failed, end.ok}
	}
	return end
}

// takeTime takes the keyword time. With the options of the program of that name, it is left to be
// read as a wrapper.
func (r *reader) takeTime() bool {
	start := r.pos
	if !r.takeKeyword("time") {
		return false
	}
	for _, option := range []string{"-p ", "-- "} {
		r.blanks()
		r.take(option)
	}
	if r.blanks(); r.sees("-") {
		r.pos = start
	}
	return r.pos != start
}

func (r *reader) command() outcome {
	if keyword := r.keyword(); (keyword == "" || keyword == "time") && !r.sees("(") {
		return r.simple()
	}
	before := r.at
	r.nest(r.compound)
	after := r.at
	r.at = before // the files are opened first
	var opened redirections
	if r.redirections(&opened); opened.any { // if one fails, nothing in the command runs
		after = after.or(before)
	}
	return outcome{after, after}
}

func (r *reader) compound() {
	switch {
	case r.arithmetic():
		r.bashOnly("((")
	case r.take("("):
		r.subshell()
	case r.keyword() == "{":
		r.block()
	case r.takeKeyword("if"):
		r.conditional()
	case r.takeKeyword("case"):
		r.cases()
	case r.takeKeyword("while"), r.takeKeyword("until"):
		r.repeated(func() {
			r.list()
			r.block()
		})
	case r.takeKeyword("for"), r.takeKeyword("select"):
		r.loopHead()
		r.repeated(r.block)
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
	r.expect(r.take(")"))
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
		r.expect(r.takeKeyword("then"))
		r.branch()
	}
	if r.takeKeyword("else") {
		r.branch()
	}
	r.expect(r.takeKeyword("fi"))
}

func (r *reader) cases() {
	r.expectWord()
	r.lines()
	r.expect(r.takeKeyword("in"))
	for r.lines(); r.more() && r.keyword() != "esac"; r.lines() {
		r.take("(")
		for more := true; more; more = r.take("|") {
			r.expectWord()
			r.blanks()
		}
		r.expect(r.take(")"))
		r.branch()
		if r.takeAny(";;&", ";;", ";&") == "" {
			break
		}
	}
	r.expect(r.takeKeyword("esac"))
}

func (r *reader) loopHead() {
	if r.blanks(); !r.arithmetic() {
		// Names in capitals, and the proxy settings, are those that shells and programs act on.
		name := r.expectWord().Text
		if len(name) > 1 && name == strings.ToUpper(name) || strings.HasSuffix(name, "_proxy") {
			r.indirect("an assignment")
		}
		if r.lines(); r.takeKeyword("in") {
			r.words(r.blanks)
		}
	}
	r.blanks()
	r.take(";")
	r.lines()
}

// block reads commands in braces, or between do and done.
func (r *reader) block() {
	end := "}"
	if !r.takeKeyword("{") {
		r.expect(r.takeKeyword("do"))
		end = "done"
	}
	r.list()
	r.expect(r.takeKeyword(end))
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
	r.lines()
	r.expect(r.keyword() != "" || r.sees("("))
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
