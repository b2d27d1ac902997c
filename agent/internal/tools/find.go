package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"crucible/agent/internal/call"
	"crucible/agent/internal/search"
	"crucible/agent/tool/charset"
)

const (
	searchPatience = 30 * time.Second
	maxPattern     = 8192 // bytes
	narrowSearch   = ". Narrow the pattern, or search one path at a time"
)

func glob() Tool {
	type args struct {
		Pattern string `json:"pattern" also:"glob glob_pattern"`
		Path    string `json:"path" also:"dir directory folder"`
	}
	return define("glob", call.Read,
		"Find files by path, as in **/*_test.go or src/*.{ts,tsx}. * stays in one folder and ** crosses folders. Skips what git ignores.",
		`{"type":"object","properties":{"pattern":{"type":"string"},`+
			`"path":{"type":"string","description":"default: the project"}},"required":["pattern"]}`,
		func(a args) (call.Call, error) {
			root, pattern := splitGlob(a.Path, a.Pattern)
			glob, err := search.ParseGlob(charset.Cut(pattern, maxPattern))
			if err = cmp.Or(checkPattern(a.Pattern), err); err != nil {
				return call.Call{}, err
			}
			return searching(root, glob, false, func(ctx context.Context, walk search.Walker, out *listing) search.Skipped {
				left := 0
				skipped := walk(ctx, func(file search.Source) {
					if left > 0 || !out.add(oneLine(file.Path)) {
						left++
					}
				})
				if left > 0 {
					out.note(fmt.Sprintf("cut: %d more", left), narrowSearch)
				} else if out.lines == 0 && !strings.Contains(a.Pattern, "**") {
					out.note("without **/ in front, the pattern is matched from the top folder only", "")
				}
				if out.lines == 0 && strings.Contains(a.Pattern, "[") {
					out.note("a bracket starts a set of characters", `; for a name with a bracket in it, write \[`)
				}
				return skipped
			})
		})
}

// splitGlob moves the folders that start a pattern such as /etc/*.conf or ../lib/*.c into the
// root, so that the gate judges the folder that is really searched.
func splitGlob(root, pattern string) (string, string) {
	fixed := pattern
	if i := strings.IndexAny(pattern, `*?[{\`); i >= 0 {
		fixed = pattern[:i]
	}
	folder := fixed[:strings.LastIndexByte(fixed, '/')+1]
	if pattern == folder {
		pattern += "**"
	}
	switch {
	case strings.HasPrefix(folder, "/"), strings.HasPrefix(folder, "~/"), strings.Contains(folder, "../") && root == "":
		return folder, pattern[len(folder):]
	case strings.Contains(folder, "../"):
		return root + "/" + folder, pattern[len(folder):]
	}
	return root, pattern
}

func checkPattern(pattern string) error {
	if len(pattern) > maxPattern {
		return fmt.Errorf("bad arguments: a pattern may have at most %d bytes", maxPattern)
	}
	return nil
}

// A finder fills out, and reports what it skipped.
type finder func(ctx context.Context, walk search.Walker, out *listing) search.Skipped

// searching is what glob and grep share: the root, the time limit and the notes.
func searching(root string, glob search.Glob, takesFile bool, find finder) (call.Call, error) {
	return call.Call{Target: root, Run: func(ctx context.Context, grant call.Grant) (call.Result, error) {
		if err := checkRoot(grant, takesFile); err != nil {
			return call.Result{}, cannot("search", grant, err)
		}
		ctx, cancel := context.WithTimeout(ctx, searchPatience)
		defer cancel()
		var out listing
		walk := func(ctx context.Context, visit func(search.Source)) search.Skipped {
			return grant.Walk(ctx, glob, visit)
		}
		skipped := find(ctx, walk, &out)
		if errors.Is(ctx.Err(), context.Canceled) {
			return call.Result{}, ctx.Err()
		} else if ctx.Err() != nil {
			out.note("stopped at the time limit, so there may be more matches", narrowSearch)
		}
		out.noteSkipped(skipped)
		if out.lines == 0 {
			out.add("No matches.")
		}
		return out.result(), nil
	}}, nil
}

// checkRoot lets a folder through, and with takesFile a text file.
func checkRoot(grant call.Grant, takesFile bool) error {
	info, err := grant.Stat()
	if err != nil || info.IsDir() {
		return err
	} else if !takesFile {
		return errors.New("it is not a folder")
	}
	file, err := grant.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	head, _ := io.ReadAll(io.NewSectionReader(file, 0, 8000))
	return checkText(head, info.Size())
}

func (l *listing) noteSkipped(skipped search.Skipped) {
	note := func(n int, noun, fact, advice string) {
		if n > 0 {
			l.note(fmt.Sprintf(fact, countOf(n, noun)), advice)
		}
	}
	note(skipped.Hidden, "file", "%s hidden by a permission rule", "")
	note(skipped.Ignored, "path", ".gitignore excluded %s", "; to search one, give it as path")
	note(skipped.Unreadable, "path", "%s could not be read", "")
	note(skipped.UTF16, "UTF-16 file", "skipped %s", "; iconv -f UTF-16 converts one")
	note(skipped.Binary, "binary file", "skipped %s", "")
}

func ls() Tool {
	type args struct {
		Path string `json:"path" also:"dir directory folder dir_path file_path"`
	}
	return define("ls", call.Read, "List a folder, by default the project root. Files have their size in bytes.",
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
		name := oneLine(entry.Name)
		if entry.Mode.IsDir() {
			name += "/"
		} else if entry.Link != "" {
			name += " -> " + oneLine(entry.Link)
		} else if entry.Mode.IsRegular() {
			name += fmt.Sprintf("\t%d", entry.Size)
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
