package prompt

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"crucible/store"
	"crucible/store/jsonc"
)

const maxInstructions = 64 << 10

// instructions joins the user's and the project's instruction files.
func (p *Prompts) instructions() string {
	var sections []string
	for _, path := range p.instructionFiles() {
		shown := p.Policy.Roots().Show(path)
		data, cut, err := store.ReadHead(path, maxInstructions)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			p.Out.Noticef("skipped an instruction file: %v", err)
		}
		text := strings.TrimSpace(jsonc.Text(data))
		if cut {
			p.Out.Noticef("only the first %d KB of %s are used", maxInstructions>>10, shown)
			text += "\n[the rest of this file is left out]"
		}
		if text != "" {
			sections = append(sections, "# "+shown+"\n"+text)
		}
	}
	if sections == nil {
		return ""
	}
	return "Follow these instruction files. Where they disagree, the later one wins.\n\n" + p.Config.Mask(strings.Join(sections, "\n\n"))
}

// instructionFiles lists those that may be read, the user's own first.
func (p *Prompts) instructionFiles() (paths []string) {
	roots, hides := p.Policy.Roots(), p.hider()
	if own := p.Config.Home.Path("AGENTS.md"); own != "" {
		if target, _ := roots.Resolve(own); !hides(own) && !hides(target) {
			paths = append(paths, own)
		}
	}
	if p.Config.Options.Inspect {
		return paths
	}
	for _, name := range []string{"CLAUDE.md", "AGENTS.md", "CRUCIBLE.md"} {
		path, err := roots.Own(name)
		if err == nil && !hides(path) && !hides(filepath.Join(roots.Project, name)) {
			// One file under two names counts once, in the later place.
			paths = append(slices.DeleteFunc(paths, func(earlier string) bool { return earlier == path }), path)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			p.Out.Noticef("skipped %s: %v", name, err)
		}
	}
	return paths
}
