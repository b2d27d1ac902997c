package prompt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"crucible/agent/internal/disk"
	"crucible/perm"
	"crucible/store"
	"crucible/store/jsonc"
)

const (
	maxInstructionFile = 64 << 10
	maxInstructions    = 512 << 10 // of the files that are loaded together
	maxImportDepth     = 4

	// instructionNames are those of a folder's files, the winning one first.
	instructionNames = "CRUCIBLE.md CLAUDE.local.md AGENTS.md CLAUDE.md .claude/CLAUDE.md"
	// importSyntax captures the path of an import. It matches code too, so that an @ in there is passed over.
	importSyntax = "(?ms)" + margin + "```[^`\n]*$.*?(?:" + margin + "```|\\z)|" + margin + "~~~.*?(?:" + margin + "~~~|\\z)|" +
		"`[^`\n]*`|(?:^|[\\s(*])@((?:\\\\ |[^\\s`#])+)"
	margin = `^[ \t>*+.\d-]*` // what may stand before a code fence: indentation, and the marks of a quote or a list
)

// Instructions are the text of one file, and its path as it is shown.
type Instructions struct{ File, Text string }

// A gatherer loads instruction files, each real file once. It is given the winning ones first, and
// lists them last, as that is the order in which the model reads them.
type gatherer struct {
	*Prompts
	hides func(path string) bool
	seen  []string
	size  int
	files []Instructions
}

// instructions returns those of the user, and of each folder from the repository's top down to the project.
func (p *Prompts) instructions() []Instructions {
	g, folders := gatherer{Prompts: p, hides: p.hider()}, p.Config.Folders
	for _, dir := range folders {
		for name := range strings.FieldsSeq(instructionNames) {
			g.load(folders[len(folders)-1], disk.AnyCase(filepath.Join(dir, name)), 0)
		}
	}
	g.load("/", disk.AnyCase(p.Config.Home.Path("AGENTS.md")), 0)
	return g.files
}

// Nested returns the instructions of the folders between the project and a file in it, but for the given ones.
func (p *Prompts) Nested(file string, given []string) []Instructions {
	g, folders := gatherer{Prompts: p, hides: p.hider(), seen: given}, p.Config.Folders
	for dir := filepath.Dir(file); folders != nil && dir != folders[0] && perm.Within(folders[0], dir); dir = filepath.Dir(dir) {
		for name := range strings.FieldsSeq(instructionNames) {
			path := filepath.Join(dir, name)
			if other := disk.AnyCase(path); other != path { // such as docs/agents.md, a page of a manual
				p.Policy.NoticeOnce(p.Policy.Roots().Show(other) + " is not taken as instructions; if it is meant to be, name it " + filepath.Base(name))
			}
			g.load(folders[len(folders)-1], path, 0)
		}
	}
	return g.files
}

// load adds a file that must lie within a folder, and then what it imports.
func (g *gatherer) load(within, typed string, depth int) {
	if info, err := os.Lstat(typed); err != nil || depth > 0 && info.IsDir() || g.hides(typed) { // most words behind an @ name no file
		return
	}
	roots := g.Policy.Roots()
	from := roots
	from.Project = within
	path, err := from.Own(from.Show(typed))
	text, shown := "", roots.Show(path)
	if err == nil && !g.hides(path) && !slices.Contains(g.seen, shown) {
		text, err = g.read(path, depth)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		g.Policy.NoticeOnce(fmt.Sprintf("skipped %s: %v", roots.Show(typed), err))
	}
	if text == "" {
		return
	}
	g.seen, g.files = append(g.seen, shown), slices.Insert(g.files, 0, Instructions{shown, text})
	from.Project = filepath.Dir(path)
	for _, name := range slices.Backward(imports(text)) {
		imported, _ := from.Request("", perm.Read, name) // empty if it cannot be a path
		g.load(within, imported.Typed, depth+1)
	}
}

func (g *gatherer) read(path string, depth int) (string, error) {
	data, cut, err := store.ReadHead(path, maxInstructionFile)
	text := strings.TrimSpace(strings.ReplaceAll(jsonc.Text(data), "\r\n", "\n"))
	size := g.size + len(path) + len(text)
	switch {
	case depth > maxImportDepth:
		return "", fmt.Errorf("imports nest at most %d deep", maxImportDepth)
	case depth > 0 && strings.Contains(text, "\x00"):
		return "", errors.New("it is not a text file")
	case size > maxInstructions:
		return "", fmt.Errorf("instruction files can be at most %d KB in all", maxInstructions>>10)
	}
	if g.size = size; cut {
		g.Out.Noticef("only the first %d KB of %s are used", maxInstructionFile>>10, g.Policy.Roots().Show(path))
		text += "\n[the rest of this file is left out]"
	}
	return text, err
}

// imports returns the words behind an @, without the punctuation of the sentence around them.
func imports(text string) (names []string) {
	if !strings.Contains(text, "@") { // the search would delay the first request
		return nil
	}
	for _, match := range regexp.MustCompile(importSyntax).FindAllStringSubmatch(text, -1) {
		if name := strings.TrimRight(match[1], ".,;:!?)*"); name != "" {
			names = append(names, strings.ReplaceAll(name, `\ `, " "))
		}
	}
	return names
}
