package repl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"crucible/agent"
	"crucible/agent/proc"
	"crucible/agent/term"
	"crucible/mcp"
)

// servers is /mcp and /mcp login NAME.
func (r *repl) servers(args string) {
	switch verb, name := agent.CutWord(args); {
	case verb == "":
		r.listServers()
	case verb != "login" || name == "":
		r.warn("Use /mcp alone, or /mcp login NAME.")
	case r.attempt("logging in", func(ctx context.Context) error { return r.agent.LoginMCP(ctx, name, r.visit) }) == nil:
		r.tell("Logged in to %s.", name)
	}
}

// visit sends the user to a login page, and takes the address that they may paste back.
func (r *repl) visit(ctx context.Context, address string) (string, error) {
	pasted := fromTerminal(ctx, r, func(ctx context.Context) (line string) {
		r.tell("Open this address to log in. If the browser ends on a page that does not load, paste the address of that page here.")
		r.say(term.Visible(address))
		proc.Browse(address)
		for ok := true; ok && line == ""; {
			if line, ok = r.readLine(ctx, r.t("answer> "), "", new(term.Editor)); !ok && ctx.Err() == nil {
				r.cancel()
			}
		}
		return line
	})
	return pasted, ctx.Err()
}

// elicit puts a server's request to the user.
func (r *repl) elicit(ctx context.Context, form mcp.Form) mcp.Action {
	r.oneForm.Lock()
	defer r.oneForm.Unlock()
	key := fromTerminal(ctx, r, func(ctx context.Context) string { return r.askForm(ctx, form) })
	return map[string]mcp.Action{"y": mcp.Accept, "n": mcp.Decline}[key]
}

// askForm returns y or n, or "" if the user cancelled.
func (r *repl) askForm(ctx context.Context, form mcp.Form) string {
	ask := func(asked string, options ...option) string {
		options = append(options, option{key: "n", label: "decline"})
		return r.ask(ctx, &question{text: asked, options: options, stands: func(key string) bool { return key != "" }}).key
	}
	r.gap()
	r.tell("The MCP server %s asks:", term.Visible(form.Server))
	r.sayEach("  ", "", form.Message)
	if form.URL != "" {
		r.say("  " + form.URL)
		if key := ask(r.t("Open this address?"), option{key: "y", label: "open it in the browser"}); key != "y" {
			return key
		}
		proc.Browse(form.URL)
		return ask(r.t("Have you finished there?"), option{key: "y", label: "go on"})
	}
	key := ask(r.t("Answer it?"), option{key: "y", label: "go on"})
	for again := key == "y" && len(form.Fields) > 0; again; again = key == "e" {
		for _, field := range form.Fields {
			if !r.askField(ctx, field) {
				return ""
			}
		}
		key = ask(r.t("Send these answers?"), option{key: "y", label: "send them"}, option{key: "e", label: "change them"})
	}
	return key
}

// askField asks until the answer fits, and reports false if the user cancelled.
func (r *repl) askField(ctx context.Context, field *mcp.Field) bool {
	kind := map[string]string{"boolean": "y/n", "array": r.t("several, with commas")}[field.Type]
	need := map[bool]string{true: r.t("required"), false: r.t("optional")}[field.Required]
	notes := strings.TrimPrefix(cmp.Or(kind, field.Format)+", "+need, ", ")
	r.hang("", term.Dim, oneLine(field.Description+" ("+notes+")"))
	values, titles := field.Choices()
	for i, title := range titles {
		r.detail("%d. %s", i+1, oneLine(strings.Join(slices.Compact([]string{values[i], title}), ": ")))
	}
	label := term.Clip(oneLine(cmp.Or(field.Title, field.Name)), 40) + ": "
	for {
		line, ok := r.readLine(ctx, label, field.Text(), new(term.Editor))
		if !ok || !r.failed(field.Set(line)) {
			return ok
		}
	}
}
