package loop

import (
	"slices"
	"strings"

	"crucible/agent/internal/history"
)

// The words around a file's name in the note that brings it.
const (
	beforeName = "Follow the instruction file "
	afterName  = " for the folder that you have just touched. Where it disagrees with an earlier one, it wins.\n\n"
)

// instructionFiles names those that the model has, or is about to get. The conversation itself is the
// record, so a file comes again only if a rewind or a summary has taken it away.
func (w *worker) instructionFiles() []string {
	names := slices.Clone(w.briefing.InstructionFiles)
	for _, note := range append(history.Notes(w.history.All()), w.notes...) {
		if rest, ok := strings.CutPrefix(note, beforeName); ok {
			name, _, _ := strings.Cut(rest, afterName)
			names = append(names, name)
		}
	}
	return names
}

// tellInstructions gives the model the instruction files above a file that it has read or changed.
func (w *worker) tellInstructions(path string) {
	for _, nested := range w.loop.Prompts.Nested(path, w.instructionFiles()) {
		w.tell(beforeName + nested.File + afterName + nested.Text)
	}
}
