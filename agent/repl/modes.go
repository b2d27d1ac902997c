package repl

import (
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/perm"
)

// mode is /mode. The chosen mode stays beneath plan mode and approve-all, so Shift+Tab returns to it.
func (r *repl) mode(name string) {
	if name == "default" || name == "settings" || name == "normal" || name == "off" {
		name = "ask"
	}
	var rows [][]string
	for _, m := range []struct {
		name   string
		mode   perm.Mode
		effect text.Phrase
	}{
		{"ask", "", "commands and edits ask, unless a rule covers them"},
		{"look", perm.Look, "commands run unasked, but can change nothing; edits ask"},
		{"work", perm.Work, "commands and edits run unasked, and can write only in the project"},
	} {
		if m.name == name {
			if !r.failed(r.agent.SetMode(m.mode)) {
				r.agent.SetPlan(false)
				r.setApproveAll(false)
				r.tell("The mode is now %s.", m.name)
			}
			return
		}
		mark := map[bool]string{true: "›"}[m.mode == r.agent.Status().Mode]
		rows = append(rows, []string{mark, m.name, r.t(m.effect)})
	}
	if r.table(rows); name != "" {
		r.warn("Use /mode alone, or with ask, look or work.")
	}
}

// cycleMode is Shift+Tab. While the agent works it can only take approval away.
func (r *repl) cycleMode() {
	switch status := r.agent.Status(); {
	case r.yolo:
		r.setYolo(false)
		return
	case status.ApproveAll:
		r.setApproveAll(false)
	case r.cancelWork != nil:
		return
	case status.Plan:
		r.agent.SetPlan(false)
		r.setApproveAll(true)
	default:
		r.agent.SetPlan(true)
	}
	if r.tty.Mode == term.Dumb { // there is no footer to tell it
		status := r.agent.Status()
		r.tell("Plan mode is %s, and approve-all is %s.", r.onOff(status.Plan), r.onOff(status.ApproveAll))
	}
}

// setApproveAll follows the user's own choice; turning it off also withdraws yolo and the flag.
func (r *repl) setApproveAll(on bool) {
	if r.agent.SetApproveAll(on); !on {
		r.yolo, r.flagApproveAll = false, false
	}
}

func (r *repl) onOff(on bool) string {
	if on {
		return r.t("on")
	}
	return r.t("off")
}
