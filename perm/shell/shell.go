// Package shell reads a bash command line and reports what it would run and open.
//
// It runs nothing and expands nothing. What depends on a value is reported as such, and syntax
// outside the part that is understood is reported, never guessed at. Time grows in proportion to
// the length of the line.
package shell

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// MaxDepth is how deeply compound commands, substitutions and wrappers may nest in a line that is understood.
const MaxDepth = 32

// A Line is what was found in a command line. If reading stopped early, it holds what came before.
type Line struct {
	Commands []Command
	Files    []File
	// Indirect names the first construct, such as "a substitution", through which the line can do
	// more than the words of its commands say.
	Indirect string
	// Unknown says why the line may run a command that is not in Commands.
	Unknown string
	// OnlyWrapped is set if all that is unknown is in what a wrapper would run.
	OnlyWrapped bool
}

// A Command is a name and its arguments, without assignments and redirections.
type Command struct {
	Words   []Word
	Dirs    []string  // the folders that it can run in, as far as they are known
	Wrapped bool      // another command runs it, as sudo or sh -c would
	Fed     bool      // its input is written in the line, as a here-document or here-string
	Actions []Command // of find: what -exec and its like would run
	Enters  []string  // of a cd: every folder that it can lead to, if all are known
}

// A File is one that a redirection may open.
type File struct {
	Path    string // absolute, and not cleaned
	Write   bool
	Guessed bool // the name or its folder is known only at run time
	Wrapped bool // it is in a script that another command runs
}

// A Form says how much of a word is known before the line runs. Later forms say less.
type Form int

// The forms of a word.
const (
	Literal Form = iota
	Home         // starts with the user's home directory
	Pattern      // becomes the names of files
	Value        // becomes one word
	Fields       // becomes any number of words
)

// A Word is a name or an argument.
type Word struct {
	Source string // as written
	Text   string // without quoting; a variable stays as written, and any other expansion is $_
	Form   Form
}

// A Start is where a line would run.
type Start struct {
	Dir, UserHome string
	IsDir         func(path string) bool // a cd to such a path is taken to succeed
}

// Read reads a command line.
func Read(line string, start Start) Line {
	r := reader{src: line, start: start, line: new(Line), at: place{dirs: []string{start.Dir}}}
	r.script()
	if strings.ContainsRune(line, 0) {
		r.fail("a NUL byte")
	}
	return *r.line
}

// Split reads the words of a single command, which has no assignment, redirection or substitution.
func Split(command string) ([]Word, error) {
	r := reader{src: command, line: new(Line), start: Start{IsDir: func(string) bool { return false }}}
	words := r.words(r.blanks)
	r.take(";")
	switch {
	case r.line.Unknown != "":
		return nil, errors.New(r.line.Unknown)
	case r.line.Indirect != "":
		return nil, fmt.Errorf("it has %s", r.line.Indirect)
	case r.more():
		return nil, fmt.Errorf("it goes on after one command, at %.20q", r.rest())
	case len(words) == 0:
		return nil, errors.New("it names no command")
	case isAssignment(words[0].Source):
		return nil, errors.New("it starts with an assignment")
	}
	return words, nil
}

// Quote returns s as one literal word.
func Quote(s string) string {
	if s != "" && span(s, func(c byte) bool { return isNameByte(c) || oneOf(c, "-+./:@%,") }) == len(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Name returns the name of the program, without its folder.
func (c Command) Name() string { return path.Base(c.Words[0].Text) }

// A reader reads one piece of source. Readers of nested pieces add to the same line.
type reader struct {
	src   string
	pos   int
	start Start
	line  *Line

	depth       int
	searched    int // bytes looked ahead at
	wrapped     bool
	foreign     bool            // a shell other than bash may run it
	substituted bool            // inside $( )
	pending     []*hereDocument // their bodies start after the next newline
	at          place
}

func (r *reader) more() bool            { return r.pos < len(r.src) }
func (r *reader) rest() string          { return r.src[r.pos:] }
func (r *reader) sees(s string) bool    { return strings.HasPrefix(r.rest(), s) }
func (r *reader) seesAny(s string) bool { return r.more() && oneOf(r.src[r.pos], s) }

func (r *reader) take(s string) bool {
	found := r.sees(s)
	if found {
		r.pos += len(s)
	}
	return found
}

// takeAny takes the first of options that is next, and returns it.
func (r *reader) takeAny(options ...string) string {
	for _, option := range options {
		if r.take(option) {
			return option
		}
	}
	return ""
}

func (r *reader) takeWhile(accept func(byte) bool) string {
	taken := r.rest()[:span(r.rest(), accept)]
	r.pos += len(taken)
	return taken
}

// fail gives up on the rest of the source. Every loop ends when nothing is left.
func (r *reader) fail(what string) {
	r.unknown("it is not understood: " + what)
	r.pos = len(r.src)
}

// expect fails unless what has to come next was found.
func (r *reader) expect(found bool) {
	if !found && r.more() {
		r.fail(fmt.Sprintf("unexpected %.20q", r.rest()))
	} else if !found {
		r.fail("it ends too soon")
	}
}

func (r *reader) unexpected() { r.expect(false) }

// record doubles the list when it is full. Append alone copies a long list more often than a short one.
func (r *reader) record(command Command) {
	if all := r.line.Commands; len(all) == cap(all) {
		r.line.Commands = slices.Grow(all, len(all))
	}
	r.line.Commands = append(r.line.Commands, command)
}

func (r *reader) unknown(why string) {
	if r.line.Unknown == "" || r.line.OnlyWrapped && !r.wrapped {
		r.line.Unknown, r.line.OnlyWrapped = why, r.wrapped
	}
}

// bashOnly notes syntax that splits into other commands in a shell such as dash.
func (r *reader) bashOnly(syntax string) {
	if r.foreign {
		r.unknown("it is not understood: " + syntax + " in a script for a shell other than bash")
	}
}

func (r *reader) indirect(what string) {
	if !r.wrapped {
		r.line.Indirect = cmp.Or(r.line.Indirect, what)
	}
}

// nest calls read one level deeper, if the limit allows.
func (r *reader) nest(read func()) {
	if r.depth >= MaxDepth {
		r.fail(fmt.Sprintf("it nests more than %d deep", MaxDepth))
		return
	}
	r.depth++
	read()
	r.depth--
}

// inner returns a reader for text that the shell reads again, such as the inside of backquotes.
func (r *reader) inner(src string) *reader {
	return &reader{src: src, start: r.start, line: r.line, depth: r.depth, wrapped: r.wrapped, foreign: r.foreign, at: r.at}
}

func span(s string, accept func(byte) bool) int {
	n := 0
	for n < len(s) && accept(s[n]) {
		n++
	}
	return n
}

// lazy compiles a pattern when it is first used, which keeps the start of the program quick.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func oneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }
func isDigit(c byte) bool           { return '0' <= c && c <= '9' }
func isNameByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || isDigit(c) || c == '_'
}
func endsWord(c byte) bool { return oneOf(c, " \t\n;&|()<>") }
