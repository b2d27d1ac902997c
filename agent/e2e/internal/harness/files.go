package harness

import (
	"encoding/json"
	"path/filepath"
	"strings"
)

// HookSettings returns settings with one command for each hook event.
func HookSettings(commands map[string]string) string {
	hooks := map[string][]map[string]string{}
	for event, command := range commands {
		hooks[event] = []map[string]string{{"command": command}}
	}
	text, _ := json.Marshal(hooks)
	return `{"hooks": ` + string(text) + `}`
}

// Recaps returns the text of all recap files in the folders that match.
func (w *World) Recaps(folderPattern string) (text string) {
	files, _ := filepath.Glob(folderPattern + "/????-??.md")
	for _, file := range files {
		text += w.Read(file)
	}
	return text
}

func (w *World) SessionFiles() []string {
	files, _ := filepath.Glob(w.Home + "/projects/*/*.jsonl")
	return files
}

// SessionFile returns the path of the only session.
func (w *World) SessionFile() string {
	w.T.Helper()
	files := w.SessionFiles()
	if len(files) != 1 {
		w.T.Fatalf("session files: %v", files)
	}
	return files[0]
}

// SkillText returns the content of a skill's file.
func SkillText(description, body string) string {
	return "---\ndescription: " + description + "\n---\n" + body + "\n"
}

// WorkflowOf returns a workflow with one step for each prompt.
func WorkflowOf(prompts ...string) string {
	return "steps:\n- prompt: " + strings.Join(prompts, "\n- prompt: ") + "\n"
}
