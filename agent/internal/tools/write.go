package tools

import (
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
		Path    string  `json:"path"`
		Content *string `json:"content"`
		Append  bool    `json:"append"`
	}
	return define("write_file", call.Write,
		"Create a file, with its folders, or replace all of one. To change a part, use edit_file. "+
			"content is at most 48 KB: write a longer file in parts, with append for the later ones.",
		`{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"},"append":{"type":"boolean"}},"required":["path","content"]}`,
		func(a args) (call.Call, error) {
			if err := checkArgument("content", a.Content); err != nil {
				return call.Call{}, err
			}
			op := call.Write
			if a.Append {
				op = call.Append
			}
			return f.writing(op, a.Path, func(_ context.Context, old call.Content) (string, string, error) {
				content, shown := *a.Content, oneLine(old.Name)
				switch seen, same := f.recall(old.Path, old.Text); {
				case !old.Exists:
					return content, fmt.Sprintf("Created %s (%s).", shown, countOf(len(content), "byte")), nil
				case a.Append:
					content, err := edit.Continuation(old.Text, content)
					return content, fmt.Sprintf("Appended %s to %s.", countOf(len(content), "byte"), shown), err
				case seen && !same && old.Whole:
					return "", "", errors.New("it has changed since you read it. Read it again first, so that the change is not lost")
				}
				return content, fmt.Sprintf("Wrote %s to %s.%s", countOf(len(content), "byte"), shown, edit.Dropped(old.Text, content)), nil
			})
		})
}

func (f *Files) editFile() Tool {
	type args struct {
		Path       string  `json:"path"`
		Old        *string `json:"old_string"`
		New        *string `json:"new_string"`
		ReplaceAll bool    `json:"replace_all"`
	}
	return define("edit_file", call.Edit,
		"Replace text in a file that you have read. Copy old_string exactly, with its indentation and without line numbers. "+
			"It must occur once, so include enough lines around the change, or set replace_all.",
		`{"type":"object","properties":{"path":{"type":"string"},"old_string":{"type":"string"},"new_string":{"type":"string"},`+
			`"replace_all":{"type":"boolean"}},"required":["path","old_string","new_string"]}`,
		func(a args) (call.Call, error) {
			if err := errors.Join(checkArgument("old_string", a.Old), checkArgument("new_string", a.New)); err != nil {
				return call.Call{}, err
			}
			if *a.Old == "" {
				return call.Call{}, errors.New("old_string is empty. To create a file or append to one, use write_file")
			}
			if *a.Old == *a.New {
				return call.Call{}, errors.New("old_string and new_string are the same, so nothing would change")
			}
			return f.writing(call.Edit, a.Path, func(_ context.Context, old call.Content) (string, string, error) {
				if !old.Exists {
					return "", "", errors.New("there is no such file; write_file creates one")
				}
				if !old.Whole {
					return "", "", fs.ErrPermission
				}
				if err := checkText([]byte(charset.Cut(old.Text, 8000)), old.Size); err != nil {
					return "", "", err
				}
				text, report, err := edit.Edit{Old: *a.Old, New: *a.New, All: a.ReplaceAll, Limit: call.MaxRewritten + maxArgument}.Apply(old.Text)
				return text, fmt.Sprintf("Edited %s: %s.", oneLine(old.Name), report), err
			})
		})
}

func checkArgument(name string, text *string) error {
	if text == nil {
		return missing(name)
	}
	if len(*text) > maxArgument {
		return fmt.Errorf("%s has %d bytes, above the limit of 48 KB (%d bytes); nothing was written. "+
			"Split it: write the first part, then add the others with write_file and append=true, or make several smaller edits",
			name, len(*text), maxArgument)
	}
	return nil
}

// writing builds the call of a write. The guard commits the text that was composed last.
func (f *Files) writing(op call.Op, name string, compose composer) (call.Call, error) {
	if name == "" {
		return call.Call{}, missing("path")
	}
	if strings.HasSuffix(name, "/") {
		return call.Call{}, fmt.Errorf("%s names a folder; give the path of a file", name)
	}
	var before call.Content
	var text, report string
	return call.Call{
		Op: op, Target: name,
		Compose: func(ctx context.Context, old call.Content) (_ string, err error) {
			before = old
			text, report, err = compose(ctx, old)
			return text, err
		},
		Run: func(context.Context, call.Grant) (call.Result, error) {
			// After an edit or an append, remember the new content only if the model had seen the old.
			if _, same := f.recall(before.Path, before.Text); !before.Exists || op == call.Write || same && op == call.Edit {
				f.remember(before.Path, text)
			} else if same && before.Whole {
				f.remember(before.Path, before.Text+text)
			}
			return call.Result{Text: report}, nil
		},
	}, nil
}
