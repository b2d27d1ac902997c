package repl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"crucible/agent"
	"crucible/agent/proc"
)

// isShellLine tells !cmd from a pasted document that opens with a Markdown image.
func isShellLine(line string) bool {
	script, marked := strings.CutPrefix(line, "!")
	word, _ := agent.CutWord(script)
	return marked && (!strings.HasPrefix(script, "[") || word == "[" || word == "[[")
}

// toldOutput gives the model a command that the user ran, its output and its status.
const toldOutput = "I ran this command myself:\n$ %s\n%s\n[%s]"

// runShell is !cmd: the user's own command on the real terminal. Only after !!cmd is the model told.
func (r *repl) runShell(line string) {
	script, tells := strings.CutPrefix(line, "!")
	if strings.TrimSpace(script) == "" {
		r.remark("Put a command after the !, as in !git status.")
		return
	}
	project := r.agent.Status().Project
	err := r.lend(func() error {
		if !tells {
			return proc.Interactive(project, proc.ShellPath(), "-c", script)
		}
		ran, err := proc.Shell{Dir: project}.OnTerminal(r.ctx, script)
		if err == nil {
			status, ok := ran.Exit()
			if r.agent.Tell(fmt.Sprintf(toldOutput, script, strings.TrimRight(ran.Output(), "\n"), status)); !ok {
				err = errors.New(status)
			}
			r.post(func() { r.remark("The model gets this output with your next prompt.") })
		}
		return err
	})
	r.gap() // also ends a last line that the command left open
	if err != nil {
		r.remark("%s", r.language.Message(err.Error()))
	}
	r.runPosted()
}

// lendToCommand gives the terminal to a command that was allowed with t. It returns once run has.
func (r *repl) lendToCommand(run func()) {
	var once sync.Once
	fromTerminal(r.ctx, r, func() error {
		r.onTerminal, r.tty.DropsUnread = r.live.id, true
		defer func() { r.tty.DropsUnread = false }()
		defer r.gap()
		return r.lend(func() error { once.Do(run); return nil })
	})
	once.Do(run) // if the terminal has gone, the command's context has ended too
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
