package repl

import (
	"cmp"
	"strings"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/perm"
)

func (r *repl) addDir(dir string) {
	if dir == "" {
		roots := r.agent.Roots()
		rows := [][]string{{r.t("project"), roots.Project}}
		for _, added := range roots.Added {
			rows = append(rows, []string{r.t("added"), added})
		}
		r.table(rows)
		return
	}
	resolved, err := r.agent.AddDir(unescape(unquote(dir)))
	r.report(err, "Writes are now allowed in %s.", resolved)
}

// unquote drops the quotes that a shell user puts round an argument by habit.
func unquote(text string) string {
	if last := len(text) - 1; last > 0 && text[0] == text[last] && strings.ContainsAny(text[:1], `"'`) {
		return text[1:last]
	}
	return text
}

func (r *repl) permissions(args string) {
	verb, rest := agent.CutWord(args)
	if kind, rule := agent.CutWord(rest); verb == "add" && rule != "" && (kind == "allow" || kind == "deny") {
		verb, rest = kind, rule
	}
	switch rule := unquote(rest); {
	case verb == "":
		r.listRules()
	case (verb == "add" || verb == "allow") && rule != "":
		r.report(r.agent.AddRule(rule, false), "Added: allow %s", rule)
	case verb == "deny" && rule != "":
		r.report(r.agent.AddRule(rule, true), "Added: deny %s", rule)
	case verb == "remove" && rule != "":
		r.report(r.agent.RemoveRule(rule), "Removed: %s", rule)
	case verb == "auto" && (rest == "on" || rest == "off"):
		r.setApproveAll(rest == "on")
		r.tell("Approve-all is %s for this session.", r.onOff(rest == "on"))
	default:
		r.warn("Use /permissions alone, or with add RULE, deny RULE, remove RULE, auto on or auto off.")
	}
}

func (r *repl) listRules() {
	var rows [][]string
	for _, rule := range r.agent.Rules() {
		verdict := map[bool]string{false: "allow", true: "deny"}[rule.Deny]
		rows = append(rows, []string{verdict, term.Visible(rule.String()), r.language.Message(rule.Source)})
	}
	r.list(rows, "No rules yet. Add one with /permissions add bash(make test:*).")
	r.remark("Approve-all is %s.", r.onOff(r.agent.Status().ApproveAll))
}

func (r *repl) settings(args string) {
	effect := map[bool]text.Phrase{true: "local reads run without asking", false: "local reads ask too"}
	on := !r.agent.AutoApprove()
	switch name, value := agent.CutWord(args); {
	case name == "autoApprove" && (value == "on" || value == "off"):
		on = value == "on"
	case name != "":
		r.warn("Use /settings alone, or /settings autoApprove on or off. The others are set in config.json.")
		return
	default:
		var rows [][]string
		for _, setting := range r.agent.Settings() {
			rows = append(rows, []string{setting.Name, r.language.Message(setting.Value)})
		}
		if r.table(rows); r.confirm(r.t("Turn autoApprove %s?", r.onOff(on)), effect[on], "change nothing").key != "y" {
			return
		}
	}
	r.report(r.agent.SetAutoApprove(on), "autoApprove is %s: %s.", r.onOff(on), r.t(effect[on]))
}

// mode is /mode. The chosen mode stays beneath plan mode and approve-all, so Shift+Tab returns to it.
func (r *repl) mode(name string) {
	mode, known := map[string]perm.Mode{"ask": "", "settings": "", "look": perm.Look, "work": perm.Work}[strings.ToLower(name)]
	if !known {
		mark := map[perm.Mode]string{r.agent.Status().Mode: "›"}
		r.table([][]string{
			{mark[""], "ask", r.t("commands and edits ask, unless a rule covers them")},
			{mark[perm.Look], "look", r.t("commands run unasked, but can change nothing; edits ask")},
			{mark[perm.Work], "work", r.t("commands and edits run unasked, and can write only in the project")},
		})
		if name != "" {
			r.warn("Use /mode alone, or with ask, look or work.")
		}
	} else if !r.failed(r.agent.SetMode(mode)) {
		r.agent.SetPlan(false)
		r.setApproveAll(false)
		r.tell("The mode is now %s.", cmp.Or(string(mode), "ask"))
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

func (r *repl) onOff(on bool) string { return r.t(map[bool]text.Phrase{true: "on", false: "off"}[on]) }
