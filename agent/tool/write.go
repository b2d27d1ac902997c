package tool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"crucible/agent/tool/charset"
	"crucible/agent/tool/edit"
	"crucible/perm"
	"crucible/perm/shell"
)

const (
	maxArgument  = 48 << 10
	maxRewritten = 32 << 20 // a larger file can only be appended to
)

// A target is a file as it was when a write was worked out.
type target struct {
	path string
	info fs.FileInfo // nil if there is no such file
	text string      // all of it if whole, else its start
	// whole is false for a file that is too large, or that could not be read.
	whole bool
}

// A composer works out the text to write or append, and what to tell the model afterwards.
type composer func(old target) (text, report string, err error)

func (f *fileSet) writeFile() Tool {
	type args struct {
		Path    string  `json:"path"`
		Content *string `json:"content"`
		Append  bool    `json:"append"`
	}
	return define("write_file", perm.Write,
		"Create a file, with its folders, or replace all of one. To change a part, use edit_file. "+
			"content is at most 48 KB: write a longer file in parts, with append for the later ones.",
		`{"type":"object","properties":{"path":{"type":"string"},"content":{"type":"string"},"append":{"type":"boolean"}},"required":["path","content"]}`,
		func(a args) (Action, error) {
			if err := checkArgument("content", a.Content); err != nil {
				return Action{}, err
			}
			return f.writing("write_file", a.Path, a.Append, func(old target) (string, string, error) {
				content, shown := *a.Content, f.show(old.path)
				switch seen, same := f.recall(old.path, old.text); {
				case old.info == nil:
					return content, fmt.Sprintf("Created %s (%s).", shown, countOf(len(content), "byte")), nil
				case a.Append:
					content, err := edit.Continuation(old.text, content)
					return content, fmt.Sprintf("Appended %s to %s.", countOf(len(content), "byte"), shown), err
				case seen && !same && old.whole:
					return "", "", errors.New("it has changed since you read it. Read it again first, so that the change is not lost")
				}
				return content, fmt.Sprintf("Wrote %s to %s.%s", countOf(len(content), "byte"), shown, edit.Dropped(old.text, content)), nil
			})
		})
}

func (f *fileSet) editFile() Tool {
	type args struct {
		Path       string  `json:"path"`
		Old        *string `json:"old_string"`
		New        *string `json:"new_string"`
		ReplaceAll bool    `json:"replace_all"`
	}
	return define("edit_file", perm.Write,
		"Replace text in a file that you have read. Copy old_string exactly, with its indentation and without line numbers. "+
			"It must occur once, so include enough lines around the change, or set replace_all.",
		`{"type":"object","properties":{"path":{"type":"string"},"old_string":{"type":"string"},"new_string":{"type":"string"},`+
			`"replace_all":{"type":"boolean"}},"required":["path","old_string","new_string"]}`,
		func(a args) (Action, error) {
			if err := errors.Join(checkArgument("old_string", a.Old), checkArgument("new_string", a.New)); err != nil {
				return Action{}, err
			}
			if *a.Old == "" {
				return Action{}, errors.New("old_string is empty. To create a file or append to one, use write_file")
			}
			if *a.Old == *a.New {
				return Action{}, errors.New("old_string and new_string are the same, so nothing would change")
			}
			return f.writing("edit_file", a.Path, false, func(old target) (string, string, error) {
				if old.info == nil {
					return "", "", errors.New("there is no such file; write_file creates one")
				}
				if !old.whole {
					return "", "", fs.ErrPermission
				}
				if err := checkText([]byte(charset.Cut(old.text, 8000)), old.info.Size()); err != nil {
					return "", "", err
				}
				text, report, err := edit.Edit{Old: *a.Old, New: *a.New, All: a.ReplaceAll, Limit: maxRewritten + maxArgument}.Apply(old.text)
				return text, fmt.Sprintf("Edited %s: %s.", f.show(old.path), report), err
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

// writing builds the action of a write. Preview and Run each compose it from the file as it is then.
func (f *fileSet) writing(tool, name string, appends bool, compose composer) (Action, error) {
	if name == "" {
		return Action{}, missing("path")
	}
	if strings.HasSuffix(name, "/") {
		return Action{}, fmt.Errorf("%s names a folder; give the path of a file", name)
	}
	request, err := f.Roots.Request(tool, perm.Write, name)
	request.Edit = tool == "edit_file"
	path := request.Target
	plan := func() (old target, text, report string, err error) {
		if old, err = f.load(path, appends); err == nil {
			text, report, err = compose(old)
		}
		if err != nil {
			err = f.cannot(strings.TrimSuffix(tool, "_file"), path, err)
		}
		return old, text, report, err
	}
	preview := func() (Change, error) {
		old, text, _, err := plan()
		change := Change{Path: path, New: readable(text), Creates: old.info == nil, Appends: appends && old.info != nil}
		if !appends {
			change.Old = readable(old.text)
		}
		return change, err
	}
	run := func(ctx context.Context) (Result, error) {
		old, text, report, err := plan()
		if err != nil {
			return Result{}, err
		}
		if err := ctx.Err(); err != nil {
			return Result{}, err
		}
		if err := commit(old, text, appends); err != nil {
			return Result{}, fmt.Errorf("%w%s", f.cannot("write", path, err), f.rescue(old, text, appends, err))
		}
		// An edit or an append must not pass someone else's change off as seen.
		if _, same := f.recall(path, old.text); old.info == nil || tool == "write_file" && !appends || same && !appends {
			f.remember(path, text)
		} else if same && old.whole {
			f.remember(path, old.text+text)
		}
		return Result{Text: report}, nil
	}
	return Action{Request: request, Preview: preview, Run: run}, err
}

func readable(text string) string { return string(charset.Lenient([]byte(text))) }

func (f *fileSet) load(path string, appends bool) (target, error) {
	file, info, err := f.open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return target{path: path, whole: true}, nil
	}
	if errors.Is(err, fs.ErrPermission) { // the write will fail too, and then its content is kept
		info, _ = os.Lstat(path)
		return target{path: path, info: info}, nil
	}
	if err != nil {
		return target{}, err
	}
	defer file.Close()
	limit := int64(maxRewritten)
	if info.Size() > limit && !appends {
		return target{}, fmt.Errorf("it has %d bytes, and a file above 32 MB can only be appended to", info.Size())
	}
	if _, seen := f.seen.Load(path); appends && (!seen || info.Size() > limit) {
		limit = 64 << 10 // enough to tell its encoding and line ends
	}
	var text strings.Builder
	text.Grow(int(min(info.Size(), limit)))
	_, err = io.Copy(&text, io.LimitReader(file, limit))
	if info.Size() > limit {
		return target{path, info, charset.Cut(text.String(), int(limit)-1), false}, err
	}
	return target{path, info, text.String(), true}, err
}

// rescue keeps what a failed write would otherwise lose, and says how to go on from there.
func (f *fileSet) rescue(old target, text string, appends bool, failure error) string {
	damaged := errors.Is(failure, errDamaged)
	if f.Keep == nil || !damaged && !errors.Is(failure, fs.ErrPermission) {
		return ""
	}
	if damaged {
		text = old.text
	} else if appends && old.whole && (f.Hides == nil || !f.Hides(old.path)) { // the model can read the copy
		text, appends = old.text+text, false
	}
	kept, err := f.Keep(filepath.Base(old.path), []byte(text))
	if err != nil {
		return fmt.Sprintf(". No copy could be kept: %v", err)
	}
	from, to := shell.Quote(kept), shell.Quote(old.path)
	command := "sudo cp " + from + " " + to
	switch {
	case damaged:
		return ". The old content is kept in " + kept
	case appends:
		command = "sudo tee -a " + to + " < " + from
	case old.info == nil && old.whole: // cp would give a new file the mode of the private one
		command += " && sudo chmod 644 " + to
		if _, err := os.Stat(filepath.Dir(old.path)); err != nil {
			command = "sudo mkdir -p " + shell.Quote(filepath.Dir(old.path)) + " && " + command
		}
	}
	return ". The new content is kept in a private file. The user can install it with:\n" + command
}
