package skill

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"
)

func TestWorkflowFormats(t *testing.T) {
	const block = "name: other\nsteps:\n  - type: explore\n    prompt: 'Olá: look'\n  - prompt: |\n      Fix\n      it\n"
	want := []Step{{"explore", "Olá: look"}, {"general", "Fix\nit"}}
	for _, c := range [][2]string{
		{"w.yaml", block},
		{"w.yml", "\ufeff" + strings.ReplaceAll(block, "\n", "\r\n")},
		{"w.YAML", utf16LE(block)},
		{"w.yaml", `{steps: [{type: Explore, prompt: "Olá: look"}, {name: fix, type: general, prompt: "Fix\nit"}]}`},
		{"w.JSON", `{"steps": [{"type": "explore", "prompt": "Olá: look"}, /* c */ {"prompt": "Fix\nit"},]}`},
	} {
		p := Places{Home: write(t, t.TempDir(), "workflows/"+c[0], c[1])}
		if w, err := p.Workflow("w"); err != nil || w.Name != "w" || w.Scope != "user" || !slices.Equal(w.Steps, want) || w.Warnings != nil {
			t.Errorf("%q: got %q, %v", c[1], w, err)
		}
	}
}

func TestBrokenWorkflowNamesFileAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                     `w.yaml:1: a workflow needs "steps"`,
		"name: w\nsteps: []":                                   `w.yaml:2: a workflow needs "steps"`,
		"steps:\n  prompt: a":                                  `w.yaml:1: a workflow needs "steps"`,
		"steps:\n- prompt: a\n- type: plan":                    `w.yaml:3: step 2 needs a "prompt"`,
		"steps:\n- just text":                                  `w.yaml:2: step 1 needs a "type" and`,
		"steps:\n- prompt: a\n  type: explor":                  `w.yaml:3: the type of step 1 must be`,
		"steps:\n- prompt: a\n  typ: explore":                  `w.yaml:2: step 1 needs a "type"`,
		"steps:\n- prompt: a\n   type: explore":                `w.yaml:3: a colon inside plain text`,
		"steps:\n- prompt:\n    - a":                           `w.yaml:2: "prompt" must be text`,
		"steps:\n- prompt:\u00a0a\n  type: plan":               `w.yaml:3: a colon inside plain text: put the text in quotes, or line a key up with the others (the no-break space on line 2`,
		"steps:\n- prompt: &p a":                               `w.yaml:2: anchors`,
		"{\"steps\": [\n{\"prompt\": \"a\"},\n{}]}":            `w.json:3: step 2 needs a "prompt"`,
		"{\"steps\": [{\"prompt\": \"a\",\n\"type\": \"x\"}]}": `w.json:2: the type of step 1`,
		"{\"steps\":\n\"a\"}":                                  `w.json:2: "steps" must be a list`,
		strings.Repeat("#", maxWorkflow+1):                     `w.yaml: a workflow can be at most 256 KB`,
	} {
		file, _, _ := strings.Cut(want, ":")
		p := newPlaces(t)
		write(t, p.Home, "workflows/w.yaml", "steps: [{prompt: never a stand-in}]")
		write(t, p.Project, ".crucible/workflows/"+file, text)
		_, err := p.Workflow("w")
		if wantAll(t, err, want); errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q counts as absent", text)
		}
	}
}

func TestWorkflowsAreFoundByFileName(t *testing.T) {
	const text = "steps: [{type: plan, prompt: go, model: x}]"
	p := newPlaces(t)
	write(t, p.Home+"/workflows", "a.yaml", text, "b.yaml", text, "b.json", "{}", "notes.md", "x")
	write(t, p.Project+"/.crucible/workflows", "a.yml", text, "out.yaml", "-> "+p.Home+"/workflows/a.yaml", "pipe.yaml", "fifo")
	names, skipped := p.Workflows()
	if !slices.Equal(names, []string{"a", "b"}) {
		t.Error(names)
	}
	wantAll(t, skipped, "out.yaml: a link leads out", "pipe.yaml: it is not a regular file", "b.json: b.yaml has the same name")
	w, err := p.Workflow("a")
	must(t, err)
	wantAll(t, w, "project", `a.yml:1: unknown key "model"`)
	for _, name := range []string{"none", "", "../workflows/a", "out"} {
		_, err := p.Workflow(name)
		if wantAll(t, err, "there are: a, b"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q: %v", name, err)
		}
	}
}
