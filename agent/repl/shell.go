package repl

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"crucible/agent"
	"crucible/agent/proc"
)

// isShellLine tells !cmd from a pasted document that opens with a Markdown image.
func isShellLine(line string) bool {
	script, marked := strings.CutPrefix(line, "!")
	word, _ := agent.CutWord(script)
	return marked && (!strings.HasPrefix(script, "[") || word == "[" || word == "[[")
}

// runShell is !cmd: the user's own command on the real terminal. The model is not told.
func (r *repl) runShell(script string) {
	if strings.TrimSpace(script) == "" {
		r.remark("Put a command after the !, as in !git status.")
		return
	}
	project := r.agent.Status().Project
	err := r.lend(func() error { return proc.Interactive(project, proc.ShellPath(), "-c", script) })
	r.gap() // also ends a last line that the command left open
	if err != nil {
		r.remark("%s", r.language.Message(err.Error()))
	}
}

// editDraft is Ctrl+G. If the editor fails, the draft stays as it was.
func (r *repl) editDraft() {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	text, err := r.edit(editor, r.draft.Text())
	if err != nil {
		r.fail(errors.New(r.t("editing with %s: %v; the draft is unchanged", editor, err)))
		return
	}
	r.draft.SetText(strings.TrimRight(text, "\r\n"))
}

func (r *repl) edit(editor, text string) (string, error) {
	file, err := os.CreateTemp("", "crucible-prompt-*.md")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	// $EDITOR may carry arguments, so a shell reads it; the file's name stays an argument.
	project := r.agent.Status().Project
	if err := r.lend(func() error { return proc.Interactive(project, "sh", "-c", editor+` "$1"`, "sh", file.Name()) }); err != nil {
		return "", err
	}
	edited, err := os.ReadFile(file.Name())
	return string(edited), err
}
