package shell

import "slices"

// script reads the whole source as commands.
func (r *reader) script() {
	r.list()
	if r.more() {
		r.unexpected()
	}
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
	switch word {
	case "!", "{", "[[", "]]", "case", "coproc", "for", "function", "if", "in", "select", "time", "until", "while":
		return true
	}
	return closes(word)
}

func closes(keyword string) bool {
	return slices.Contains([]string{"}", "do", "done", "elif", "else", "esac", "fi", "then"}, keyword)
}

func (r *reader) takeKeyword(word string) bool { return r.keyword() == word && r.take(word) }

func (r *reader) expectKeyword(word string) {
	if !r.takeKeyword(word) {
		r.unexpected()
	}
}

func (r *reader) expect(operator string) {
	if r.blanks(); !r.take(operator) {
		r.unexpected()
	}
}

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
		if r.takeKeyword("!") {
			negated = !negated
		}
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
	for r.blanks(); r.redirection(&opened); r.blanks() {
	}
	if opened.any { // if one fails, nothing in the command runs
		after = after.or(before)
	}
	return outcome{after, after}
}
