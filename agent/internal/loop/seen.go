package loop

import (
	"crucible/agent/internal/tools"
	"crucible/perm"
	"crucible/store"
)

// recallSeen gives the file tools what the session says that the model has seen, which a resume or
// a rewind may have changed. That reads the session file, so it waits for a turn's first file call.
func (w *worker) recallSeen(kind perm.Kind) {
	if w.recalled || !w.isMain() || !w.session.Saved() || kind != perm.Read && kind != perm.Write {
		return
	}
	w.recalled = true
	recorded, _ := w.session.Seen() // without the record, every file counts as unread
	seen := map[string]tools.Seen{}
	for path, file := range recorded {
		seen[path] = tools.Seen{Hash: file.Hash, Whole: file.Whole}
	}
	w.files.Restore(seen)
}

func (w *worker) recordSeen() {
	for path, file := range w.files.Changed() {
		if w.isMain() {
			w.stopIfUnrecorded(w.session.AddSeen(store.Seen{Path: path, Hash: file.Hash, Whole: file.Whole}))
		}
	}
}
