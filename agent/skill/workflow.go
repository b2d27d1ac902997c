package skill

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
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
	return slices.Sorted(maps.Keys(found)), skipped
}

// format returns the rank of a workflow's extension, or -1 for any other file.
func format(e fs.DirEntry) int {
	return slices.Index([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(e.Name())))
}

// findWorkflows returns the winning file of each name, or of only one.
func (p Places) findWorkflows(only string) (found map[string]entry, skipped []string) {
	found = map[string]entry{}
	entries, skipped := p.entries("workflows")
	entries = slices.DeleteFunc(entries, func(e entry) bool { return only != "" && e.name != only })
	folders := p.folders("workflows")
	rank := func(e entry) int { return slices.IndexFunc(folders, func(f folder) bool { return f.dir == e.dir }) }
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Or(rank(a)-rank(b), format(a)-format(b)) })
	for _, e := range entries {
		_, _, err := e.read(e.path, "", nil)
		if err == errOutside || err == errHidden || err == disk.ErrNotRegular || errors.Is(err, fs.ErrNotExist) {
			skipped = append(skipped, about(e.path, err).Error())
		} else if winner, taken := found[e.name]; !taken {
			found[e.name] = e
		} else if winner.dir == e.dir {
			skipped = append(skipped, e.path+": "+winner.Name()+" has the same name, and is used")
		}
	}
	return found, skipped
}

// Workflow reads and checks the whole workflow of that name. An error in the file starts with its
// path and line. If there is no such workflow, the error is an fs.ErrNotExist.
func (p Places) Workflow(name string) (Workflow, error) {
	found, skipped := p.findWorkflows(name)
	if _, ok := found[name]; !ok {
		hint := "write one as .crucible/workflows/NAME.yaml"
		if p.Project == "" {
			hint = "the project's are not loaded in this run"
		}
		if names, _ := p.Workflows(); len(names) > 0 {
			hint = "there are: " + strings.Join(names, ", ")
		}
		return Workflow{}, absent(fmt.Sprintf("no workflow is named %q; %s", name, strings.Join(append(skipped, hint), "; ")))
	}
	w := Workflow{Name: name, Scope: found[name].scope, Path: found[name].path}
	data, more, err := found[name].read(w.Path, "", make([]byte, maxWorkflow))
	if err != nil {
		return Workflow{}, about(w.Path, err)
	} else if more {
		return Workflow{}, fmt.Errorf("%s: a workflow can be at most %d KB", w.Path, maxWorkflow>>10)
	} else if err := w.parse(data); err != nil {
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

func (w *Workflow) at(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", w.Path, line, fmt.Sprintf(format, args...))
}

func (w *Workflow) parse(data []byte) (err error) {
	var file struct {
		Name        string  `json:"name"`
		Description string  `json:"description"`
		Steps       []draft `json:"steps" want:"a list, each with a \"type\" and a \"prompt\""`
	}
	line := func(path ...string) int { return jsonc.Line(data, path...) }
	if strings.EqualFold(filepath.Ext(w.Path), ".json") {
		w.Warnings, err = jsonc.Decode(w.Path, data, &file)
	} else {
		file.Steps, line, err = w.readYAML(data)
	}
	if err != nil {
		return err
	} else if len(file.Steps) == 0 {
		return w.at(line("steps"), `a workflow needs "steps": a list, each with a "type" and a "prompt"`)
	}
	for i, d := range file.Steps {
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

// readYAML returns the steps, and a function that finds the line of a key.
func (w *Workflow) readYAML(data []byte) (drafts []draft, line func(path ...string) int, err error) {
	root, err := yaml.Parse(jsonc.Text(data))
	if syntax, ok := errors.AsType[*yaml.Error](err); ok {
		return nil, nil, w.at(syntax.Line, "%s", syntax.Cause)
	}
	steps := w.pick(root, "steps")["steps"]
	if steps.Kind != yaml.List {
		return nil, root.LineOf, nil
	}
	for i, step := range steps.Items {
		if step.Kind != yaml.Map {
			return nil, nil, w.at(step.Line, `step %d needs a "type" and a "prompt"`, i+1)
		}
		values := w.pick(step, "type", "prompt")
		for _, item := range step.Items {
			if _, used := values[item.Key]; used && item.Kind != yaml.Text {
				return nil, nil, w.at(item.Line, "%q must be text; put it in quotes, or after a |", item.Key)
			}
		}
		drafts = append(drafts, draft{Type: values["type"].Text, Prompt: values["prompt"].Text})
	}
	return drafts, root.LineOf, nil
}

// pick returns the items with these keys. It warns of any other, but for the labels for readers.
func (w *Workflow) pick(mapping yaml.Node, keys ...string) map[string]yaml.Node {
	picked := map[string]yaml.Node{}
	for _, item := range mapping.Items {
		if slices.Contains(keys, item.Key) {
			picked[item.Key] = item
		} else if item.Key != "name" && item.Key != "description" {
			w.Warnings = append(w.Warnings, w.at(item.Line, "unknown key %q is ignored", item.Key).Error())
		}
	}
	return picked
}
