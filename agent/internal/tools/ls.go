package tools

import (
	"context"
	"fmt"

	"crucible/agent/internal/call"
)

func ls() Tool {
	type args struct {
		Path string `json:"path" also:"dir directory folder dir_path file_path"`
	}
	return define("ls", call.Read, "List a folder, by default the project root. Folders end in /, and files are followed by their size in bytes.",
		`{"type":"object","properties":{"path":{"type":"string"}}}`,
		func(a args) (call.Call, error) { return call.Call{Target: a.Path, Run: list}, nil })
}

func list(_ context.Context, grant call.Grant) (call.Result, error) {
	info, err := grant.Stat()
	if err != nil {
		return call.Result{}, cannot("list", grant, err)
	}
	if !info.IsDir() {
		_, name := grant.Target()
		return call.Result{Text: fmt.Sprintf("%s is not a folder: %s, %s", oneLine(name), info.Mode(), countOf(info.Size(), "byte"))}, nil
	}
	entries, skipped, err := grant.List()
	if err != nil {
		return call.Result{}, cannot("list", grant, err)
	}
	var out listing
	for i, entry := range entries {
		name := oneLine(entry.Name())
		if entry.IsDir() {
			name += "/"
		} else if entry.Link != "" {
			name += " -> " + oneLine(entry.Link)
		} else if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			name += fmt.Sprintf("\t%d", info.Size())
		}
		if !out.add(name) {
			out.note(fmt.Sprintf("cut: %d more entries", len(entries)-i), fmt.Sprintf(". glob with a pattern such as %.1s* lists a part of them", name))
			break
		}
	}
	if len(entries)+skipped.Hidden == 0 {
		out.note("the folder is empty", "")
	}
	out.noteSkipped(skipped)
	return out.result(), nil
}
