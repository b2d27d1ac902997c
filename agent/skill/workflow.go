package skill

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"crucible/agent/internal/disk"
	"crucible/agent/skill/yaml"
	"crucible/store/jsonc"
)

const maxWorkflow = 256 << 10

// A Workflow is a list of prompts that run in one session.
type Workflow struct {
	Name     string // of its file
	Scope    string // "project" or "user"
	Path     string
	Steps    []Step   // at least one
	Warnings []string // about unknown keys, and files of this name that were passed over
}

// A Step is one turn. Its Type is "explore", "plan" or "general".
type Step struct{ Type, Prompt string }

// Workflows returns the names of the workflows in order, and for each file left out its path and
// the reason. A file's content is not checked until Workflow reads it.
func (p Places) Workflows() (names, skipped []string) {
	found, skipped := p.findWorkflows("")
	for _, w := range found {
		names = append(names, w.Name)
	}
	slices.Sort(names)
	return names, skipped
}

// findWorkflows returns the winning file of each name, or of only one.
func (p Places) findWorkflows(only string) (found []Workflow, skipped []string) {
	for _, folder := range p.folders("workflows") {
		entries, err := folder.entries()
		if err != nil {
			skipped = append(skipped, err.Error())
		}
		for _, extension := range []string{".yaml", ".yml", ".json"} {
			for _, entry := range entries {
				name := strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name()))
				if !strings.EqualFold(filepath.Ext(entry.Name()), extension) || only != "" && name != only {
					continue
				}
				path := filepath.Join(folder.dir, entry.Name())
				_, _, err := folder.read(path, nil)
				if err == errOutside || err == errHidden || err == disk.ErrNotRegular || errors.Is(err, fs.ErrNotExist) {
					skipped = append(skipped, about(path, err).Error())
				} else if i := slices.IndexFunc(found, func(w Workflow) bool { return w.Name == name }); i < 0 {
					found = append(found, Workflow{Name: name, Scope: folder.scope, Path: path})
				} else if found[i].Scope == folder.scope {
					skipped = append(skipped, path+": "+filepath.Base(found[i].Path)+" has the same name, and is used")
				}
			}
		}
	}
	return found, skipped
}

// Workflow reads and checks the whole workflow of that name. An error in the file starts with its
// path and line. If there is no such workflow, the error is an fs.ErrNotExist.
func (p Places) Workflow(name string) (Workflow, error) {
	found, skipped := p.findWorkflows(name)
	if len(found) == 0 || name == "" {
		hint := "write one as .crucible/workflows/NAME.yaml"
		if p.Project == "" {
			hint = "the project's are not loaded in this run"
		}
		if names, _ := p.Workflows(); len(names) > 0 {
			hint = "there are: " + strings.Join(names, ", ")
		}
		return Workflow{}, absent(fmt.Sprintf("no workflow is named %q; %s", name, strings.Join(append(skipped, hint), "; ")))
	}
	w, within := found[0], bounds{hides: p.hides}
	if w.Scope == projectScope {
		within.mustStayIn = p.Project
	}
	data, more, err := within.read(w.Path, make([]byte, maxWorkflow))
	if err != nil {
		return Workflow{}, about(w.Path, err)
	}
	if more {
		return Workflow{}, fmt.Errorf("%s: a workflow can be at most %d KB", w.Path, maxWorkflow>>10)
	}
	if err := w.parse(data); err != nil {
		return Workflow{}, err
	}
	w.Warnings = append(w.Warnings, skipped...)
	return w, nil
}

// A draft is a step as it was written.
type draft struct {
	Type        string `json:"type"`
	Prompt      string `json:"prompt"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

// A locator returns the line of a key, as jsonc.Line does.
type locator func(path ...string) int

func (w *Workflow) at(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", w.Path, line, fmt.Sprintf(format, args...))
}

func (w *Workflow) parse(data []byte) error {
	read := w.readYAML
	if strings.EqualFold(filepath.Ext(w.Path), ".json") {
		read = w.readJSON
	}
	drafts, line, err := read(data)
	if err != nil {
		return err
	}
	if len(drafts) == 0 {
		return w.at(line("steps"), `a workflow needs "steps": a list, each with a "type" and a "prompt"`)
	}
	for i, d := range drafts {
		step := Step{strings.ToLower(strings.TrimSpace(d.Type)), strings.TrimSpace(d.Prompt)}
		switch {
		case step.Prompt == "":
			return w.at(line("steps", strconv.Itoa(i)), `step %d needs a "prompt"`, i+1)
		case step.Type == "" && len(w.Warnings) > 0: // a misspelt key must not let a step write
			return w.at(line("steps", strconv.Itoa(i)), `step %d needs a "type", since it may be misspelt (%s)`, i+1, w.Warnings[0])
		case !slices.Contains([]string{"", "explore", "plan", "general"}, step.Type):
			return w.at(line("steps", strconv.Itoa(i), "type"), "the type of step %d must be explore, plan or general, not %.40q", i+1, d.Type)
		}
		w.Steps = append(w.Steps, Step{cmp.Or(step.Type, "general"), step.Prompt})
	}
	return nil
}

func (w *Workflow) readJSON(data []byte) (drafts []draft, line locator, err error) {
	var file struct {
		Name        string  `json:"name"`
		Description string  `json:"description"`
		Steps       []draft `json:"steps" want:"a list, each with a \"type\" and a \"prompt\""`
	}
	w.Warnings, err = jsonc.Decode(w.Path, data, &file)
	return file.Steps, func(path ...string) int { return jsonc.Line(data, path...) }, err
}

func (w *Workflow) readYAML(data []byte) (drafts []draft, line locator, err error) {
	root, err := yaml.Parse(jsonc.Text(data))
	if syntax, ok := errors.AsType[*yaml.Error](err); ok {
		return nil, nil, w.at(syntax.Line, "%s", syntax.Cause)
	}
	if root.Kind != yaml.Map {
		return nil, root.LineOf, nil
	}
	var steps yaml.Node
	for _, item := range root.Items {
		if item.Key == "steps" {
			steps = item
		} else {
			w.passOver(item)
		}
	}
	if steps.Kind != yaml.List {
		return nil, root.LineOf, nil
	}
	for i, step := range steps.Items {
		if step.Kind != yaml.Map {
			return nil, nil, w.at(step.Line, `step %d needs a "type" and a "prompt"`, i+1)
		}
		var d draft
		for _, item := range step.Items {
			switch {
			case item.Key != "type" && item.Key != "prompt":
				w.passOver(item)
			case item.Kind != yaml.Text:
				return nil, nil, w.at(item.Line, "%q must be text; put it in quotes, or after a |", item.Key)
			case item.Key == "type":
				d.Type = item.Text
			default:
				d.Prompt = item.Text
			}
		}
		drafts = append(drafts, d)
	}
	return drafts, root.LineOf, nil
}

// passOver warns of a key that has no effect, unless it is a label for the file's readers.
func (w *Workflow) passOver(item yaml.Node) {
	if item.Key != "name" && item.Key != "description" {
		w.Warnings = append(w.Warnings, w.at(item.Line, "unknown key %q is ignored", item.Key).Error())
	}
}
