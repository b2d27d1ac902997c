package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"crucible/agent/internal/call"
	"crucible/agent/tool/charset"
)

// An advised error is a cause that anyone can read, followed by advice for the model alone.
type advised struct {
	error
	advice string
}

func advise(cause error, advice string) error { return advised{cause, advice} }

func (a advised) Error() string  { return a.error.Error() + a.advice }
func (a advised) Unwrap() error  { return a.error }
func (a advised) Advice() string { return a.advice }

// WithoutAdvice returns the text of a failed call for the user, or "" if it has no advice to the model.
func WithoutAdvice(text string, err error) string {
	advised, ok := errors.AsType[interface {
		error
		Advice() string
	}](err)
	if !ok {
		return ""
	}
	// Only its start is sought, as a key in the advice has been masked in text.
	cause, _, _ := strings.Cut(text, charset.Cut(advised.Advice(), 20))
	return cause
}

// cannot words a failure with the path as the model knows it. It returns nil for nil.
func cannot(verb string, grant call.Grant, err error) error {
	if pathErr, ok := err.(*fs.PathError); ok {
		err = pathErr.Err
	} else if err == nil {
		return nil
	}
	resolved, name := grant.Target()
	if errors.Is(err, fs.ErrNotExist) {
		err = advise(err, fmt.Sprintf(". glob with the pattern **/%s may find it", path.Base(resolved)))
	}
	return fmt.Errorf("cannot %s %s: %w", verb, oneLine(name), err)
}

// oneLine quotes a name that would pass for several lines of a listing.
func oneLine(name string) string {
	if strings.ContainsAny(name, "\r\n") {
		return fmt.Sprintf("%q", name)
	}
	return name
}

// A listing is a result in the making: lines that keep to call.MaxResult, and then notes.
type listing struct {
	text         strings.Builder
	lines        int
	notes, shown string // the notes with their advice, and without
}

// add appends a line, if it fits.
func (l *listing) add(line string) bool {
	if l.text.Len()+len(line) >= call.MaxResult {
		return false
	}
	l.text.WriteString(line)
	l.text.WriteByte('\n')
	l.lines++
	return true
}

// note adds a fact for both the model and the user, and advice for the model alone.
func (l *listing) note(fact, advice string) {
	l.notes += "[" + fact + advice + "]\n"
	l.shown += "[" + fact + "]\n"
}

func (l *listing) result() call.Result {
	result := call.Result{Text: strings.TrimSuffix(l.text.String()+l.notes, "\n")}
	if l.shown != l.notes {
		result.Shown = strings.TrimSuffix(l.text.String()+l.shown, "\n")
	}
	return result
}

func countOf[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
