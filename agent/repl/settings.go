package repl

import (
	"strings"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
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
		verdict := "allow"
		if rule.Deny {
			verdict = "deny"
		}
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
		if r.table(rows); r.confirm(r.ctx, r.t("Turn autoApprove %s?", r.onOff(on)), effect[on], "change nothing").key != "y" {
			return
		}
	}
	r.report(r.agent.SetAutoApprove(on), "autoApprove is %s: %s.", r.onOff(on), r.t(effect[on]))
}
