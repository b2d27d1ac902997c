package repl

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/llm"
	"crucible/llm/route"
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
		var rows [][]string
		for _, rule := range r.agent.Rules() {
			verdict := map[bool]string{false: "allow", true: "deny"}[rule.Deny]
			rows = append(rows, []string{verdict, term.Visible(rule.String()), r.language.Message(rule.Source)})
		}
		r.list(rows, "No rules yet. Add one with /permissions add bash(make test:*).")
		r.remark("Approve-all is %s.", r.onOff(r.agent.Status().ApproveAll))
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
			rows = append(rows, []string{strings.Replace(setting.Name, "file", r.t("file"), 1), r.language.Message(setting.Value)})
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

const autoLabel = "AUTO"

// login asks for the URL and the key until the endpoint accepts them, and reports false if the user gave up.
func (r *repl) login() (ok bool) {
	r.gap()
	r.tell("Log in to an OpenAI-compatible endpoint. The key may be empty; Esc leaves.")
	url, models, err := "", []string(nil), error(nil)
	for {
		for askURL := agent.Code(err) != agent.CodeAuth; askURL; askURL = url == "" {
			if url, ok = r.readLine(r.ctx, "URL: ", cmp.Or(url, r.agent.BaseURL()), new(term.Editor)); !ok {
				return false
			}
		}
		key, ok := r.readLine(r.ctx, r.t("API key: "), "", &term.Editor{Hidden: true})
		switch {
		case !ok, !r.busy("checking the endpoint", func(ctx context.Context) { models, err = r.agent.CheckLogin(ctx, url, key) }):
			return false
		case err == nil:
			r.report(r.agent.SaveLogin(url, key), "Logged in; the endpoint lists %s.", r.language.Count(len(models), "%d model|%d models"))
			r.chooseModel("")
			return true
		case agent.Code(err) == agent.CodeAuth:
			r.failed(errors.New(r.t("the URL works, but the key was refused: %s", r.language.Message(err.Error()))))
		default:
			r.failed(errors.New(r.t("that URL does not work: %s", r.language.Message(err.Error()))))
		}
	}
}

// chooseModel is /model. An id is taken as it is, unless it is only a part of some listed ones.
// It reports whether a model was set.
func (r *repl) chooseModel(typed string) bool {
	if strings.EqualFold(typed, autoLabel) {
		return r.setModel(autoLabel)
	}
	var models []route.Info
	var err error
	if !r.busy("listing models", func(ctx context.Context) { models, err = r.agent.Router().Models(ctx) }) {
		r.remark("Cancelled. /model ID sets a model without the list.")
		return false
	}
	r.failed(err)
	list := r.modelPicker(models)
	if list.filter.SetText(typed); typed != "" {
		list.selected = 0
	}
	list.narrow()
	if listed := slices.ContainsFunc(models, func(m route.Info) bool { return m.ID == typed }); listed || len(list.matches) == 0 {
		if !listed && len(models) > 0 {
			r.warn("The endpoint does not list %s.", typed)
		}
		return r.setModel(typed)
	}
	if auto := list.items[0]; auto.disabled {
		r.remark("AUTO is %s.", auto.detail) // its row has no room for the whole reason
		if len(models) == 0 {
			id, _ := r.readLine(r.ctx, r.t("Model id: "), "", new(term.Editor))
			return id != "" && r.setModel(id)
		}
	}
	id := r.pick(list)
	return id != "" && r.setModel(id)
}

func (r *repl) modelPicker(models []route.Info) *picker {
	list := &picker{title: r.t("Model"), items: []item{{id: autoLabel, label: autoLabel, detail: r.t("picks by price for each turn")}}}
	if err := r.agent.Router().Unavailable(); err != nil {
		list.items[0] = item{label: autoLabel, detail: r.t("disabled: %s", r.language.Message(err.Error())), disabled: true}
	}
	status := r.agent.Status()
	if len(models) > 0 && (!status.Auto || list.items[0].disabled) {
		list.selected = 1 + max(0, slices.IndexFunc(models, func(m route.Info) bool { return !m.Unfit }))
	}
	for _, model := range models {
		var details []string
		if model.ID == status.Model && !status.Auto {
			list.selected, details = len(list.items), []string{r.t("current")}
		}
		if model.Unfit {
			details = append(details, r.t("not for chat or tools"))
		} else if model.Price != nil {
			details = append(details, r.t("%s in, %s out", perMillion(model.Price.Input), perMillion(model.Price.Output)))
		}
		list.items = append(list.items, item{id: model.ID, label: model.ID, detail: strings.Join(details, " · ")})
	}
	return list
}

func (r *repl) setModel(id string) bool {
	err := r.agent.SetModel(cmp.Or(map[string]string{autoLabel: "auto"}[id], id))
	r.report(err, "The model is now %s.", id)
	return err == nil
}

// effort is /effort.
func (r *repl) effort(level string) {
	if level != "" && r.failed(r.agent.SetEffort(strings.ToLower(level))) {
		return
	}
	if r.hang("", "", r.t("The reasoning effort is %s.", cmp.Or(oneLine(r.agent.Effort()), r.t("the model's default")))); level == "" {
		r.hang("  ", term.Dim, r.t("/effort takes one of: %s", strings.Join(append(llm.Efforts(), "default"), ", ")))
	}
}

// perMillion writes a price per token as dollars for a million.
func perMillion(perToken float64) string {
	return strings.TrimSuffix(strings.TrimSuffix(dollars(perToken*1e6), "0"), "0")
}

// prices is /precos.
func (r *repl) prices(args string) {
	if args != "" && args != "sondar" && args != "probe" {
		r.warn("Use /precos alone, or /precos sondar (/prices probe) to measure the missing prices.")
		return
	}
	router := r.agent.Router()
	r.attempt("fetching prices", func(ctx context.Context) error {
		_, err := router.Models(ctx)
		if args != "" {
			return router.Probe(ctx)
		}
		return err
	})
	models, probed := router.Prices()
	rows := [][]string{{r.t("model"), r.t("input"), r.t("output"), r.t("source")}}
	for _, model := range models {
		row := []string{model.ID, "-", "-", r.t("unknown")}
		if model.Price != nil {
			row = []string{model.ID, perMillion(model.Price.Input), perMillion(model.Price.Output), r.language.Message(model.Source)}
		}
		rows = append(rows, row)
	}
	r.table(rows)
	last := r.t("never")
	if !probed.IsZero() {
		last = probed.Local().Format(time.DateTime)
	}
	r.detail("Per million tokens. Last probe: %s.", last)
}
