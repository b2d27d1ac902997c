package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"crucible/agent/headless"
	toolcall "crucible/agent/internal/call"
	"crucible/agent/internal/tools"
	"crucible/agent/term"
	"crucible/perm"
	"crucible/store"
)

// audit is crucible audit: what the gate decided in a session.
func (c call) audit(context.Context) error {
	id, err := c.sessionID()
	if err != nil {
		return err
	}
	entries, err := c.agent.Audit(id)
	if err != nil {
		return err
	}
	if c.json {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		for _, entry := range entries {
			err = cmp.Or(err, encoder.Encode(entry))
		}
		return err
	}
	fmt.Printf("Session %s: %d call(s)\n", id, len(entries))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TIME\tTOOL\tVERDICT\tBY\tOUTCOME\tTARGET")
	for _, entry := range entries {
		tool := entry.Tool
		if entry.Agent != "" {
			tool += " (sub-agent " + entry.Agent + ")"
		}
		switch {
		case entry.Confined != "":
			entry.By += " (confined: " + entry.Confined + ")"
		case entry.Kind == string(perm.Bash) && entry.Verdict == perm.Allow.String():
			entry.By += " (free)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", entry.Time.Local().Format(time.RFC3339),
			term.Visible(tool), term.Visible(entry.Verdict), term.Visible(entry.By), term.Visible(entry.Outcome), term.Visible(c.shown(entry)))
	}
	err = table.Flush()
	c.listFiles(entries)
	return err
}

func (c call) shown(entry store.AuditEntry) string {
	if kind := perm.Kind(entry.Kind); kind == perm.Read || kind == perm.Write {
		return c.agent.Roots().Show(entry.Target)
	}
	return entry.Target
}

func (c call) listFiles(entries []store.AuditEntry) {
	const changed, whole, part = "Files changed:", "Files read whole:", "Files read in part:"
	files := map[string]map[string]bool{changed: {}, whole: {}, part: {}}
	for _, entry := range entries {
		switch name := term.Visible(c.shown(entry)); {
		case entry.Kind == string(perm.Write) && (entry.Outcome == "ok" || entry.Outcome == "interrupted"):
			files[changed][name] = true
		case entry.Tool != "read_file" || entry.Outcome != "ok":
		case !entry.Partial:
			files[whole][name] = true
			delete(files[part], name)
		case !files[whole][name]:
			files[part][name] = true
		}
	}
	for _, heading := range []string{changed, whole, part} {
		if names := slices.Sorted(maps.Keys(files[heading])); names != nil {
			fmt.Printf("\n%s\n  %s\n", heading, strings.Join(names, "\n  "))
		}
	}
}

// check is crucible permissions check: what the gate would decide.
func (c call) check(context.Context) (err error) {
	request := perm.Request{Kind: perm.Kind(strings.ToLower(c.arg(0))), Target: c.arg(1)}
	switch request.Kind {
	case perm.Read, perm.Write:
		request, err = c.agent.Roots().Request(string(request.Kind)+"_file", request.Kind, request.Target)
	case perm.Bash:
		request.Tool = "bash"
	case perm.Fetch:
		if !strings.Contains(request.Target, "://") {
			request.Target = "https://" + request.Target
		}
		arguments, _ := json.Marshal(map[string]string{"url": request.Target})
		var fetch toolcall.Call
		fetch, err = tools.Fetch().Decode(arguments)
		request.Tool, request.Target = fetch.Tool, fetch.Target
	case perm.MCP:
		if !strings.Contains(request.Target, ":") {
			return usage("usage: crucible permissions check mcp SERVER:TOOL")
		}
		if request.Tool = "mcp__" + strings.Replace(request.Target, ":", "__", 1); strings.HasSuffix(request.Target, ":resources") {
			request.Tool, request.ReadOnly = "read_mcp_resource", true
		}
	case perm.Spawn:
		request.Tool = "spawn_subagents"
	default:
		return usage("unknown kind %q; it is bash, read, write, fetch, mcp or spawn", c.arg(0))
	}
	if len(c.args) < 2 && request.Kind != perm.Spawn {
		return usage("usage: crucible permissions check %s TARGET", c.arg(0))
	}
	headless.WarnOfUntrusted(c.agent)
	c.agent.SetApproveAll(c.ApproveAll || c.yolo)
	if err := c.agent.SetMode(c.agent.Gate().Mode); err != nil { // it says what would not hold here
		return err
	}
	verdict := c.agent.Gate().Decide(request)
	if err != nil { // a run would not get as far as the gate
		verdict = perm.Verdict{Decision: perm.Deny, Reason: err.Error()}
	}
	if request.Kind == perm.Bash && verdict.Decision == perm.Allow && verdict.Confine == "" && c.agent.Gate().Mode != "" {
		verdict.Reason += "; it runs free"
	}
	fmt.Println(verdict.Decision, "-", term.Visible(verdict.Reason))
	return nil
}
