package repl

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"crucible/agent"
	"crucible/agent/term"
	"crucible/store"
)

func (r *repl) rewind(args string) {
	prompts, err := r.agent.Turns()
	if r.failed(err) {
		return
	}
	turn, ok := r.chooseTurn(prompts, args)
	if !ok {
		return
	}
	key := r.ask(r.ctx, &question{
		text: r.t("What goes back to before turn %d?", turn), note: r.t("Files that commands changed go back too. Enter ends the answer, and Esc leaves."),
		options: []option{{key: "b", label: "both files and conversation"}, {key: "f", label: "files only"}, {key: "c", label: "conversation only"}},
	}).key
	options := agent.RewindOptions{Turn: turn, Files: key == "b" || key == "f", Conversation: key == "b" || key == "c"}
	if !options.Files && !options.Conversation {
		r.remark("Nothing was changed.")
		return
	}
	report, err := r.agent.Rewind(options)
	if changed, ok := errors.AsType[*agent.ChangedError](err); ok {
		r.warn("Someone else has changed these files since:")
		for _, path := range changed.Paths {
			r.say("  " + term.Visible(path))
		}
		if options.Force = r.confirm(r.ctx, r.t("Restore them anyway?"), "restore, and lose those changes", "change nothing").key == "y"; !options.Force {
			r.remark("Nothing was changed.")
			return
		}
		report, err = r.agent.Rewind(options)
	}
	r.sayEach("", "", r.language.Message(report))
	r.failed(err)
	r.flow.stopChaining()
}

func (r *repl) chooseTurn(prompts []string, typed string) (turn int, ok bool) {
	if typed != "" || len(prompts) == 0 {
		return r.number(typed, 1, len(prompts))
	}
	list := &picker{title: r.t("Rewind to before")}
	for i, prompt := range slices.Backward(prompts) {
		list.items = append(list.items, item{label: fmt.Sprintf("%d. %s", i+1, r.shorten(prompt))})
	}
	i, ok := r.pick(list)
	return len(prompts) - i, ok
}

// largestShown bounds the bytes of a file that /diff compares.
const largestShown = 32 << 20

// showDiff is /diff.
func (r *repl) showDiff(typed string) {
	turn, ok := r.number(typed, 1, r.agent.Status().Turns)
	if !ok {
		return
	}
	changes, err := r.agent.Changes(turn)
	if r.printAll(r.changeRows(changes)); !r.failed(err) && len(changes) == 0 {
		r.remark("Turn %d changed no file.", turn)
	}
}

func (r *repl) changeRows(changes []store.Change) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, change := range changes {
			kind := map[string]string{"created": r.t("created"), "removed": r.t("removed")}[change.Kind]
			old, new, err := change.Contents(largestShown)
			switch {
			case err != nil:
				kind = r.language.Message(err.Error())
			case bytes.IndexByte(old, 0) >= 0 || bytes.IndexByte(new, 0) >= 0:
				kind, old, new = cmp.Or(kind, r.t("changed"))+", "+r.t("not text"), nil, nil
			case kind == "" && bytes.Equal(old, new):
				kind = r.t("its mode or owner changed")
			}
			if !yield(term.Bold.Paint(term.Visible(r.agent.Roots().Show(change.Path))) + "  " + term.Dim.Paint(oneLine(cmp.Or(kind, r.t("changed"))))) {
				return
			}
			for row := range diffRows(r.agent.Mask(string(old)), r.agent.Mask(string(new))) {
				if !yield(row) {
					return
				}
			}
		}
	}
}
