package tools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"strings"
	"sync"

	"crucible/agent/internal/call"
	"crucible/agent/internal/tools/edit"
	"crucible/agent/tool/charset"
)

const maxArgument = 48 << 10

// A composer works out the text to write or append, and what to tell the model afterwards.
type composer func(ctx context.Context, old call.Content) (text, report string, err error)

func (f *Files) writeFile() Tool {
	type args struct {
		Path          string  `json:"path" also:"file_path file file_name target_file absolute_path"`
		Content       *string `json:"content" also:"contents text file_text file_content"`
		Append        bool    `json:"append"`
		ReplaceUnread bool    `json:"replace_unread"`
	}
	return define("write_file", call.Write,
		"Create a file and its folders, or replace all of one that you have read. content is at most 48 KB; append the rest.",
		`{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"},"append":{"type":"boolean"},`+
			`"replace_unread":{"type":"boolean","description":"discard content that you have not seen"}},"required":["path","content"]}`,
		func(a args) (call.Call, error) {
			op := call.Write
			if a.Append {
				op = call.Append
			}
			return f.writing(op, a.Path, func(_ context.Context, old call.Content) (string, string, error) {
				content, shown := *a.Content, oneLine(old.Name)
				switch {
				case !old.Exists:
					return content, fmt.Sprintf("Created %s (%s).", shown, countOf(len(content), "byte")), nil
				case op == call.Append:
					content, err := edit.Continuation(old.Text, content)
					return content, fmt.Sprintf("Appended %s to %s.", countOf(len(content), "byte"), shown), err
				}
				text, err := content, cmp.Or(f.checkKnown(old, a.ReplaceUnread), checkCopied(old.Text, content))
				if err == nil && f.recall(old.Path).Hash != "" { // a read has hidden the file's conventions
					text, err = edit.Rewrite(old.Text, content)
				}
				report := fmt.Sprintf("Wrote %s to %s.", countOf(len(text), "byte"), shown)
				if text != content {
					report += " Its encoding and line ends were kept."
				}
				return text, report, err
			}), cmp.Or(checkFileName(a.Path), checkArgument("content", *a.Content))
		})
}

func (f *Files) editFile() Tool {
	type args struct {
		Path       string  `json:"path" also:"file_path file file_name target_file absolute_path"`
		Old        *string `json:"old_string" also:"old old_str old_text search find"`
		New        *string `json:"new_string" also:"new new_str new_text replacement"`
		ReplaceAll bool    `json:"replace_all"`
	}
	return define("edit_file", call.Edit,
		"Replace text in a file that you have read. Copy old_string exactly, with its indentation and without line numbers. "+
			"It must occur once, unless replace_all is set.",
		`{"type":"object","properties":{"path":{"type":"string"},"old_string":{"type":"string"},"new_string":{"type":"string"},`+
			`"replace_all":{"type":"boolean"}},"required":["path","old_string","new_string"]}`,
		func(a args) (call.Call, error) {
			bad := cmp.Or(checkArgument("old_string", *a.Old), checkArgument("new_string", *a.New), checkFileName(a.Path),
				refuseIf(*a.Old == "", "old_string is empty", ". To create a file or append to one, use write_file"),
				refuseIf(*a.Old == *a.New, "old_string and new_string are the same, so nothing would change", ""))
			return f.writing(call.Edit, a.Path, func(ctx context.Context, old call.Content) (string, string, error) {
				if !old.Exists {
					return "", "", advise("there is no such file", "; write_file creates one")
				} else if !old.Whole {
					return "", "", fs.ErrPermission
				}
				head := []byte(charset.Cut(old.Text, 8000))
				if err := cmp.Or(checkText(head, old.Size), checkMask(old.Text, *a.Old), checkCopied(*a.Old, *a.New)); err != nil {
					return "", "", err
				}
				change := edit.Edit{Old: *a.Old, New: *a.New, All: a.ReplaceAll, Limit: call.MaxRewritten + maxArgument}
				text, report, err := change.Apply(ctx, old.Text)
				return text, fmt.Sprintf("Edited %s: %s.", oneLine(old.Name), report), err
			}), bad
		})
}

func checkArgument(name, text string) error {
	return refuseIf(len(text) > maxArgument,
		fmt.Sprintf("%s has %d bytes, above the limit of 48 KB (%d bytes); nothing was written", name, len(text), maxArgument),
		". Split it: write the first part, then add the others with write_file and append=true, or make several smaller edits")
}

func checkFileName(name string) error {
	return refuseIf(strings.HasSuffix(name, "/"), name+" names a folder", "; give the path of a file")
}

// writing builds the call of a write. The guard commits the text that was composed last.
func (f *Files) writing(op call.Op, name string, compose composer) call.Call {
	var before call.Content
	var text, report string
	return call.Call{
		Op: op, Target: name,
		Compose: func(ctx context.Context, old call.Content) (_ string, err error) {
			before = old
			if text, report, err = compose(ctx, old); op == call.Append {
				old.Text = ""
			}
			return text, cmp.Or(err, checkMask(old.Text, text))
		},
		Run: func(context.Context, call.Grant) (call.Result, error) {
			f.wrote(op, before, text)
			return call.Result{Text: report}, nil
		},
	}
}

// Files gives the file tools, and remembers which files one model has seen, so that it overwrites
// nothing that it does not know. The zero value has seen nothing, and is safe for concurrent use.
type Files struct {
	ImageType     func(start []byte) string // names an image's media type; if nil, images are binary files
	MaxImage      int64                     // bytes
	ReplaceUnread bool                      // write_file acts as if its replace_unread were always set

	mu      sync.Mutex // guards the fields below
	seen    map[string]memory
	changed []Seen
}

// Seen says which content of a file the model last read or wrote.
type Seen struct {
	Path, Hash string
	Whole      bool // it has seen all of it
}

type memory struct {
	Seen
	lines map[int]bool // those that were read, until Whole is true
}

// Tools returns read_file, ls, glob, grep, write_file and edit_file.
func (f *Files) Tools() []Tool {
	return []Tool{f.readFile(), ls(), glob(), grep(), f.writeFile(), f.editFile()}
}

// Changed returns what has been seen since it was last called, for the session to record.
func (f *Files) Changed() (changed []Seen) {
	f.mu.Lock()
	defer f.mu.Unlock()
	changed, f.changed = f.changed, nil
	return changed
}

// Remember notes that a file was seen, and which lines if not all.
func (f *Files) Remember(seen Seen, lines map[int]bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.seen == nil {
		f.seen = map[string]memory{}
	}
	if f.seen[seen.Path].Seen != seen {
		f.changed = append(f.changed, seen)
	}
	f.seen[seen.Path] = memory{seen, lines}
}

func (f *Files) recall(path string) memory {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seen[path]
}

// sawLines notes a read of a file with so many lines. Several reads can add up to the whole.
func (f *Files) sawLines(path, hash string, total int, lines map[int]bool) {
	before := f.recall(path)
	if before.Hash == hash {
		maps.Copy(lines, before.lines)
	}
	if len(lines) == total || before.Hash == hash && before.Whole {
		lines = nil
	}
	f.Remember(Seen{path, hash, lines == nil}, lines)
}

// wrote notes a write. The model knows an edited file only as well as it knew the old content.
func (f *Files) wrote(op call.Op, old call.Content, text string) {
	switch before := f.recall(old.Path); {
	case !old.Exists || op == call.Write:
		f.Remember(Seen{old.Path, hashOf(text), true}, nil)
	case before.Hash == "" || !old.Whole || before.Hash != hashOf(old.Text):
	case op == call.Append:
		f.Remember(Seen{old.Path, hashOf(old.Text, text), before.Whole}, nil)
	default:
		f.Remember(Seen{old.Path, hashOf(text), before.Whole}, nil)
	}
}

// checkKnown refuses to replace content that the model has not seen, unless it says that it means to.
func (f *Files) checkKnown(old call.Content, replaceUnread bool) error {
	const wayOn = ", or change a part with edit_file. To discard what you have not seen, set replace_unread"
	switch seen := f.recall(old.Path); {
	case old.Whole && old.Text == "":
		return nil
	case seen.Hash != "" && old.Whole && seen.Hash != hashOf(old.Text):
		return advise("it has changed", " since you read it. Read it again first, so that the change is not lost")
	case seen.Whole || replaceUnread || f.ReplaceUnread:
		return nil
	case seen.Hash != "":
		return advise("only a part of it has been read", ". Read the rest first"+wayOn)
	}
	return advise("it exists, and has not been read", ". Read it first with read_file"+wayOn)
}

func hashOf(texts ...string) string {
	sum := sha256.New()
	for _, text := range texts {
		io.CopyN(sum, strings.NewReader(text), int64(len(text))) // in pieces, as a copy of it could be 32 MB
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// checkCopied refuses new text that stands for the old instead of holding it: the display of
// read_file, or a remark in place of the lines that were to stay.
func checkCopied(old, new string) error {
	isNew := func(line string) bool { return !strings.Contains(old, strings.TrimSpace(line)) }
	if note := regexp.MustCompile(`(?m)^\[(cut: lines \d|the file is not UTF-8).*|… \[line cut: it has \d+`).FindString(new); note != "" && isNew(note) {
		return advise(fmt.Sprintf("the new text holds a note of read_file, %.80q", note), ". Give the file's own text only")
	}
	numbered := regexp.MustCompile(`(?m)^ *\d+\t(.*)`)
	rows, lines := numbered.FindAllStringSubmatch(new, -1), countLines(new)
	start := old[:min(len(old), maxArgument)]
	if 2*len(rows) > lines && 2*len(numbered.FindAllString(start, -1)) <= countLines(start) {
		for _, row := range rows[:min(len(rows), 100)] {
			if strings.TrimSpace(row[1]) != "" && !isNew(row[1]) {
				return advise(fmt.Sprintf("the new text has the line numbers that read_file adds, as in %.80q", row[0]), ". Leave them out")
			}
		}
	}
	if lost := countLines(old) - lines; lost > 1 {
		for _, line := range regexp.MustCompile(placeholder).FindAllString(new, 100) {
			if line = strings.TrimSpace(line); isNew(line) || line == "..." && !strings.Contains(old, "\n...") {
				return advise(fmt.Sprintf("%.80q looks like a placeholder, and %d lines would be lost", line, lost),
					". Write out all that is to stay, or change only the part with edit_file")
			}
		}
	}
	return nil
}

// placeholder matches a line such as "# ... rest unchanged ..." or "// existing code here".
const (
	comment     = `(#|//|/\*|\{/\*|<!--|--|;|%|\(\*|"""|rem |\[|\(|<)`
	ellipsis    = `(\.\.\.|…)`
	leftOut     = `\b(rest|resto|restante|remain\w*|existing|unchanged|same|previous|original|omit\w*|other|more|truncated|snip|inalterad\w*)\b`
	placeholder = `(?im)^[ \t]*(` +
		comment + `.*(` + ellipsis + `\W.*` + leftOut + `|` + leftOut + `.*` + ellipsis + `(\W|$))|` +
		ellipsis + `[ (\[].*` + leftOut + `|` +
		comment + `\W*(the |o )?(rest of (the )?(file|code|config\w*|class|function|module|script|lines|content|document)|resto do (arquivo|c.digo)|` +
		`(existing|remaining|other) (code|lines|content|\w+ (here|unchanged|omitted))|(\w+ ){0,6}(unchanged|as before|the same|for brevity)\W*$)|` +
		comment + `+ *` + ellipsis + `\W*$).*|^` + ellipsis + `\s*?$`
)

func countLines(text string) int { return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1 }

// checkMask refuses new text that has the mask of a key more often than the old, since the model
// has then copied it from where the key was.
func checkMask(old, new string) error {
	n := strings.Count(new, call.Mask)
	return refuseIf(n > 0 && n > strings.Count(old, call.Mask), call.Mask+" only stands for the key, and is never written",
		". Leave the key where it is: use edit_file on the text around it")
}
