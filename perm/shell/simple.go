package shell

import (
	"slices"
	"strings"
)

// redirections is what a command's redirections mean for the rest of the reading.
type redirections struct {
	any      bool
	document *hereDocument // its input
	text     *Word         // its input, from a here-string
}

type hereDocument struct {
	delimiter string
	expands   bool
	tabs      bool  // <<- drops leading tabs
	script    bool  // a shell runs the body
	foreign   bool  // and it is not bash
	at        place // of its command
}

// simple reads a command that is made of assignments, words and redirections.
func (r *reader) simple() outcome {
	var words []Word
	var opened redirections
	start := r.pos
	for r.redirections(&opened); r.atWord(); r.redirections(&opened) {
		word := r.word()
		switch source := strings.ReplaceAll(word.Source, "\\\n", ""); {
		case len(words) == 0 && isAssignment(source):
			r.indirect("an assignment")
		case len(words) == 0 && source != word.Source && reserved(source):
			r.fail("a keyword is split over two lines")
		default:
			words = append(words, word)
		}
	}
	switch {
	case r.pos == start:
		r.unexpected()
	case len(words) == 1 && r.sees("("):
		r.nest(r.function)
	case len(words) > 0:
		return r.run(words, opened)
	}
	return outcome{r.at, r.at}
}

// assignment matches name=, name+= and name[index]=, if the index holds no quoting and no substitution.
var assignment = lazy(`^[A-Za-z_]\w*(\[[^][\\'"(\x60]*\])?\+?=`)

func isAssignment(source string) bool {
	return strings.Contains(source, "=") && assignment().MatchString(source)
}

// run records a command, and those that it would run.
func (r *reader) run(words []Word, opened redirections) outcome {
	command := Command{Words: words, Dirs: r.at.dirs, Wrapped: r.wrapped, Fed: opened.document != nil || opened.text != nil}
	name := words[0]
	if name.Form > Home || name.Text != "[" && strings.Contains(name.Source, "[") { // a[1 + 1]=x is one word
		r.unknown("the name of a command is known only at run time")
	}
	end := outcome{r.at, r.at}
	if name.Text == "cd" || name.Text == "pushd" || name.Text == "popd" {
		if end = r.changeDir(words, opened.any); name.Text == "cd" && !end.ok.lost {
			command.Enters = end.ok.dirs
		}
	} else if command.Name() == "find" {
		command.Actions = findActions(words[1:])
	}
	r.record(command)
	if at := r.unwrap(command, opened); at.moves != r.at.moves {
		at.lost = true
		end = outcome{at.or(r.at), at.or(r.at)}
	}
	return end
}

// redirections reads those that come next, and the blanks around them.
func (r *reader) redirections(opened *redirections) {
	for r.blanks(); r.redirection(opened); r.blanks() {
	}
}

// redirection reads one, if one is next.
func (r *reader) redirection(opened *redirections) bool {
	start := r.pos
	descriptor := r.takeWhile(isDigit)
	complete := true
	if descriptor == "" && r.take("{") {
		descriptor = r.takeWhile(isNameByte)
		complete = descriptor != "" && r.take("}")
	}
	if !complete || !r.seesAny("<>") && (descriptor != "" || !r.sees("&>")) || r.sees("<(") || r.sees(">(") {
		r.pos = start
		return false
	}
	operator := r.takeAny("&>>", "&>", ">>", ">|", ">&", ">", "<<<", "<<-", "<<", "<&", "<>", "<")
	if operator[0] == '&' {
		r.bashOnly("&>")
	}
	input := descriptor == "" || descriptor == "0"
	opened.any = true
	if operator[0] == '<' && input {
		*opened = redirections{any: true}
	}
	// A file that is open for reading can be opened again for writing, as /dev/stdout for one.
	if r.src[start] == '{' || operator == "<&" || operator == "<" && !input {
		r.indirect("a redirection of another descriptor")
	}
	if r.blanks(); strings.HasSuffix(operator, "&") && r.take("-") {
		return true // it closes the descriptor, and what follows the dash is another word
	}
	target := r.expectWord()
	switch operator {
	case "<<", "<<-":
		if target.Form > Pattern || strings.Contains(target.Source, "\n") {
			r.fail("the delimiter of a here-document is not a plain word")
		}
		quoted := strings.ContainsAny(target.Source, `\'"`)
		document := &hereDocument{delimiter: target.Text, expands: !quoted, tabs: operator == "<<-", at: r.at}
		if r.pending = append(r.pending, document); input {
			opened.document = document
		}
	case "<<<":
		if input {
			opened.text = &target
		}
	case "<&":
	case ">&":
		r.duplicate(target)
	case "<>":
		r.open(target, false)
		r.open(target, true)
	default:
		r.open(target, operator != "<")
	}
	return true
}

// duplicate follows >&, whose target is a descriptor or else a file.
func (r *reader) duplicate(target Word) {
	if number := strings.TrimSuffix(target.Text, "-"); number == "" || span(number, isDigit) < len(number) {
		if strings.ContainsAny(target.Text, "$`<>") { // bash expands this name twice
			r.unknown("the target of >& is known only at run time")
		}
		if strings.ContainsAny(target.Text, `\'"~*?[{`) {
			target.Form = Fields
		}
		r.open(target, true)
	} else if strings.Trim(number, "0") == "" {
		r.indirect("a redirection of another descriptor")
	}
}

func (r *reader) open(target Word, write bool) {
	harmless := []string{"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"}
	if target.Source == "" || slices.Contains(harmless, target.Text) {
		return
	}
	if !write && (strings.HasPrefix(target.Text, "/dev/tcp/") || strings.HasPrefix(target.Text, "/dev/udp/")) {
		r.indirect("a network connection")
	}
	paths, known := r.paths(target)
	for _, path := range paths {
		r.line.Files = append(r.line.Files, File{Path: path, Write: write, Guessed: !known, Wrapped: r.wrapped})
	}
}

// hereDocuments reads the bodies that start on this line.
func (r *reader) hereDocuments() {
	for _, document := range r.pending {
		body := Word{Text: r.body(document)}
		inner := r.inner(body.Text)
		inner.at = document.at
		if document.expands {
			body = inner.expandedText()
		}
		if document.script {
			inner.foreign = document.foreign
			inner.wrappedScript(body)
		}
	}
	r.pending = nil
}

func (r *reader) body(document *hereDocument) string {
	var body strings.Builder
	for r.more() {
		whole := r.bodyLine(document.expands)
		line := whole
		if document.tabs {
			line = strings.TrimLeft(whole, "\t")
		}
		if whole == document.delimiter || line == document.delimiter {
			return body.String()
		}
		if rest, starts := strings.CutPrefix(line, document.delimiter); starts && r.substituted && strings.Contains(rest, ")") {
			break // bash would end both here
		}
		body.WriteString(line + "\n")
	}
	r.fail("a here-document has no clear end")
	return body.String()
}

// bodyLine reads a line. If joins is set, one that ends in a backslash goes on in the next.
func (r *reader) bodyLine(joins bool) string {
	for start := r.pos; ; {
		part := r.takeWhile(func(c byte) bool { return c != '\n' })
		backslashes, whole := len(part)-len(strings.TrimRight(part, `\`)), r.src[start:r.pos]
		if !r.take("\n") || !joins || backslashes%2 == 0 {
			return strings.ReplaceAll(whole, "\\\n", "")
		}
	}
}
