package store

import (
	"bytes"
	"encoding/json"
)

const (
	maxSavedPrompt = 64 << 10
	maxHistory     = 512 << 10
)

// PromptHistory returns the lines typed in the REPL, oldest first.
func (h Home) PromptHistory() (prompts []string) {
	data, _ := readOptional(h.Path("history"))
	for line := range bytes.Lines(data) {
		var prompt string
		if json.Unmarshal(line, &prompt) == nil {
			prompts = append(prompts, prompt)
		}
	}
	return prompts
}

// Remember adds a line to the history, unless it is a huge paste. A full history drops its older half.
func (h Home) Remember(prompt string) error {
	if len(prompt) > maxSavedPrompt {
		return nil
	}
	path, unlock, err := lockFolder(h.Path("history"), 0o700)
	if err != nil {
		return err
	}
	defer unlock()
	if data, _ := readOptional(path); len(data) > maxHistory {
		_, newer, _ := bytes.Cut(data[len(data)/2:], []byte("\n"))
		return replace(path, append(newer, marshal(prompt)...), 0o600)
	}
	return appendTo(path, marshal(prompt), 0o600)
}
