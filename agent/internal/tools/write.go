package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"crucible/agent/internal/call"
	"crucible/agent/tool/charset"
	"crucible/agent/tool/edit"
)

const maxArgument = 48 << 10

// A composer works out the text to write or append, and what to tell the model afterwards.
type composer func(ctx context.Context, old call.Content) (text, report string, err error)

func (f *Files) writeFile() Tool {
	type args struct {
		Path          string  `json:"path" also:"file_path file file_name target_file absolute_path"`
		Content       *string `json:"content" also:"contents text file_text file_content"`
		Append        flag    `json:"append"`
		ReplaceUnread flag    `json:"replace_unread"`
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
				content, note, err := f.replace(old, content, bool(a.ReplaceUnread))
				return content, fmt.Sprintf("Wrote %s to %s.%s", countOf(len(content), "byte"), shown, note), err
			}), cmp.Or(checkFileName(a.Path), checkArgument("content", *a.Content))
		})
}

// replace returns what to write in place of a whole file, and a remark on its conventions.
func (f *Files) replace(old call.Content, content string, replaceUnread bool) (text, note string, err error) {
	if err := cmp.Or(f.checkKnown(old, replaceUnread), checkCopied(old.Text, content)); err != nil {
		return "", "", err
	}
	if f.recall(old.Path).Hash == "" { // no read has hidden anything
		return content, edit.Dropped(old.Text, content), nil
	}
	if text, err = edit.Rewrite(old.Text, content); text != content {
		note = " Its encoding and line ends were kept."
	}
	return text, note, err
}

func (f *Files) editFile() Tool {
	type args struct {
		Path       string  `json:"path" also:"file_path file file_name target_file absolute_path"`
		Old        *string `json:"old_string" also:"old old_str old_text search find"`
		New        *string `json:"new_string" also:"new new_str new_text replacement"`
		ReplaceAll flag    `json:"replace_all"`
	}
	return define("edit_file", call.Edit,
		"Replace text in a file that you have read. Copy old_string exactly, with its indentation and without line numbers. "+
			"It must occur once, so include enough lines around the change, or set replace_all.",
		`{"type":"object","properties":{"path":{"type":"string"},"old_string":{"type":"string"},"new_string":{"type":"string"},`+
			`"replace_all":{"type":"boolean"}},"required":["path","old_string","new_string"]}`,
		func(a args) (call.Call, error) {
			bad := cmp.Or(checkArgument("old_string", *a.Old), checkArgument("new_string", *a.New), checkFileName(a.Path),
				refuseIf(*a.Old == "", "old_string is empty", ". To create a file or append to one, use write_file"),
				refuseIf(*a.Old == *a.New, "old_string and new_string are the same, so nothing would change", ""))
			return f.writing(call.Edit, a.Path, func(ctx context.Context, old call.Content) (string, string, error) {
				if !old.Exists {
					return "", "", advise(errors.New("there is no such file"), "; write_file creates one")
				} else if !old.Whole {
					return "", "", fs.ErrPermission
				}
				head := []byte(charset.Cut(old.Text, 8000))
				if err := cmp.Or(checkText(head, old.Size), checkMask(old.Text, *a.Old), checkCopied(*a.Old, *a.New)); err != nil {
					return "", "", err
				}
				change := edit.Edit{Old: *a.Old, New: *a.New, All: bool(a.ReplaceAll), Limit: call.MaxRewritten + maxArgument}
				text, report, err := change.ApplyContext(ctx, old.Text)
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
