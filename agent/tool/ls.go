package tool

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"crucible/agent/tool/search"
	"crucible/perm"
)

func (f *fileSet) ls() Tool {
	type args struct {
		Path string `json:"path"`
	}
	return define("ls", perm.Read, "List a folder, by default the project root. Folders end in /.",
		`{"type":"object","properties":{"path":{"type":"string"}}}`,
		func(a args) (Action, error) {
			request, err := f.Roots.Request("ls", perm.Read, a.Path)
			return Action{Request: request, Run: func(context.Context) (Result, error) { return f.list(request.Target) }}, err
		})
}

func (f *fileSet) list(dir string) (Result, error) {
	info, err := f.stat(dir)
	if err != nil {
		return Result{}, f.cannot("list", dir, err)
	}
	if !info.IsDir() {
		return Result{Text: fmt.Sprintf("%s is not a folder: %s, %s", f.show(dir), info.Mode(), countOf(info.Size(), "byte"))}, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return Result{}, f.cannot("list", dir, err)
	}
	var out listing
	var skipped search.Skipped
	for i, entry := range entries {
		path, name := filepath.Join(dir, entry.Name()), entry.Name()
		if entry.IsDir() {
			name += "/"
		} else if f.Hides != nil && f.Hides(path) {
			skipped.Hidden++
			continue
		} else if entry.Type()&os.ModeSymlink != 0 {
			target, _ := os.Readlink(path)
			name += " -> " + target
		}
		if !out.add(oneLine(name)) {
			out.note("cut: %d more entries. glob with a pattern such as %.1s* lists a part of them", len(entries)-i, name)
			break
		}
	}
	if len(entries) == 0 {
		out.note("the folder is empty")
	}
	out.noteSkipped(skipped)
	return out.result(), nil
}
