// Package edit replaces a piece of a file's text and keeps every other byte.
//
// The piece is sought exactly, then ignoring line ends and trailing blanks, then with all its
// lines shifted by the same indentation. The first way that finds it decides. New text takes on
// the encoding, the line ends and the shift of the place where it goes.
package edit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"crucible/agent/tool/charset"
)

const (
	maxListed  = 20   // line numbers in a message
	maxCounted = 1000 // matches of a piece that should have one
)

var errNotLatin1 = Refusal{"the file is not UTF-8, and Latin-1 lacks a character of the new text",
	". Write that character as an escape, or convert the file with iconv"}

// A Refusal has a cause that anyone can read, followed by advice for the model alone.
type Refusal struct{ Cause, Advice string }

func (r Refusal) Error() string { return r.Cause + r.Advice }

// An Edit replaces Old, which is not empty, with New.
type Edit struct {
	Old, New string
	All      bool // else Old must occur once
	Limit    int  // the size that the text may grow to
}

// Apply returns the edited text, which is its only copy of a large file, and a phrase that says what
// was done. It stops when ctx ends. Its errors tell a model how to do better.
func (e Edit) Apply(ctx context.Context, file string) (text, report string, err error) {
	body, marked := strings.CutPrefix(file, charset.BOM)
	if marked {
		e.Old, e.New = strings.TrimPrefix(e.Old, charset.BOM), strings.TrimPrefix(e.New, charset.BOM)
	}
	if e.Old == "" {
		return "", "", errors.New("old_string holds only the byte order mark, which edits keep")
	}
	mostly := charset.Legacy(body)
	for way := exactly; way <= shifted; way++ {
		for i, legacy := range []bool{mostly, !mostly} { // a file may mix the two encodings
			old, new, fits := e.Old, e.New, true
			if legacy {
				old, _ = charset.Encode(e.Old, body)
				new, fits = charset.Encode(e.New, body)
			}
			if old == "" || i > 0 && utf8.RuneCountInString(e.Old) == len(e.Old) {
				continue
			}
			f := &finder{ctx, body, old, way, splitLines(old), maxComparisons}
			first, found := f.find(0)
			for found && legacy && i > 0 && touchesUTF8(body, first) {
				first, found = f.find(first.start + 1)
			}
			if ctx.Err() != nil {
				return "", "", ctx.Err()
			}
			if !found {
				continue
			}
			if !fits {
				return "", "", errNotLatin1
			}
			return e.replace(f, first, new, file[:len(file)-len(body)])
		}
	}
	return "", "", notFound(body, e.Old)
}

// touchesUTF8 reports whether a match of Latin-1 text lies among the bytes of other characters.
func touchesUTF8(body string, m match) bool {
	for at := len(charset.Cut(body, m.start)); at < m.end; {
		_, size := utf8.DecodeRuneInString(body[at:])
		if at += size; size > 1 && at > m.start {
			return true
		}
	}
	return false
}

// replace writes mark, and then the text with new in place of first and of the matches after it.
func (e Edit) replace(f *finder, first match, new, mark string) (text, report string, err error) {
	var out strings.Builder
	size := len(mark) + len(f.text) + len(f.text)/32 + 2*len(new) // a guess, whose unused part takes no memory
	if e.All && len(new)+strings.Count(new, "\n") > len(f.old) {
		size *= 2
	}
	out.Grow(max(min(size, e.Limit+len(mark)), 0))
	out.WriteString(mark)
	rewrite := f.rewriter(new)
	var places []string
	count, done, line, counted := 0, 0, 1, 0
	f.patience = maxComparisons
	for m, found := first, true; found && (e.All || count < maxCounted); m, found = f.next(m, e.All) {
		if count++; count <= maxListed {
			line, counted = line+strings.Count(f.text[counted:m.start], "\n"), m.start
			places = append(places, fmt.Sprint(line))
		}
		if e.All || count == 1 {
			piece := rewrite(m)
			if out.Len()+len(f.text)-done-(m.end-m.start)+len(piece) > e.Limit+len(mark) {
				return "", "", fmt.Errorf("it would grow beyond %d MB", e.Limit>>20)
			}
			out.WriteString(f.text[done:m.start])
			out.Write(piece)
			done = m.end
		}
	}
	out.WriteString(f.text[done:])

	times, lines := fmt.Sprint(count), strings.Join(places, ", ")
	if count > maxListed {
		lines += ", …"
	}
	if count == maxCounted && !e.All {
		times += " or more"
	}
	switch {
	case f.ctx.Err() != nil:
		return "", "", f.ctx.Err()
	case f.patience < 0:
		return "", "", Refusal{"the file repeats itself too much for a loose match", "; give old_string exactly"}
	case count > 1 && !e.All:
		return "", "", Refusal{"old_string matches " + times + " times, at lines " + lines, ". Add lines around it to single one out, or set replace_all"}
	case out.String()[len(mark):] == f.text:
		return "", "", errors.New("the file already has new_string there, but for blanks or line ends")
	case count > 1:
		report = times + " replacements, at lines " + lines
	default:
		report = "1 replacement, at line " + lines
	}
	if f.way == shifted {
		report += "; the text was shifted to the file's indentation"
	}
	return out.String(), report, nil
}

// Continuation returns text in the encoding and with the line ends of a file that starts with head.
func Continuation(head, text string) (string, error) {
	if lines := strings.Count(head, "\n"); lines > 0 && strings.Count(head, "\r\n") == lines && !strings.Contains(text, "\r") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if !charset.Legacy(head) {
		return text, nil
	}
	if encoded, fits := charset.Encode(text, head); fits {
		return encoded, nil
	}
	return "", errNotLatin1
}

// Rewrite returns new as the whole content of a file that holds old, with what a read of old does
// not show: its byte order mark, its line ends and its encoding.
func Rewrite(old, new string) (string, error) {
	old, marked := strings.CutPrefix(old, charset.BOM)
	var out strings.Builder
	if marked && new != "" {
		new = strings.TrimPrefix(new, charset.BOM)
		out.WriteString(charset.BOM)
	}
	// A line that stays is taken from the file, with its own bytes and its own end.
	kept, count := map[string][]string{}, strings.Count(new, "\n")+1
	for line := range strings.Lines(new) {
		text, _, _ := cutLine(line)
		kept[text] = nil
	}
	for line := range strings.Lines(old) {
		text, _, _ := cutLine(line)
		if len(text) > len(new) {
			continue
		}
		if same, wanted := kept[readable(text)]; wanted && len(same) < count {
			kept[readable(text)] = append(same, line)
		}
	}
	usual, legacy := "\n", charset.Legacy(old)
	if 2*strings.Count(old, "\r\n") > strings.Count(old, "\n") {
		usual = "\r\n"
	}
	for rest := new; rest != ""; {
		var text, end string
		text, end, rest = cutLine(rest)
		same, own := kept[text], usual
		if len(same) > 0 {
			kept[text] = same[min(1, len(same)-1):]
			if text, own, _ = cutLine(same[0]); rest != "" {
				own = cmp.Or(own, usual)
			}
		} else if legacy {
			var fits bool
			if text, fits = charset.Encode(text, old); !fits {
				return "", errNotLatin1
			}
		}
		if end == "\n" {
			end = own
		}
		out.WriteString(text + end)
	}
	return out.String(), nil
}
