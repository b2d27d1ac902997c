package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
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

// audit is crucible audit: what the gate decided in one session, or in many.
func (c call) audit(context.Context) (err error) {
	since, isAge := ago(c.since)
	if !c.all && c.since == "" {
		id, err := c.sessionID()
		if err != nil {
			return err
		}
		return c.auditSession(c.projects()[0], id, since)
	} else if c.arg(0) != "" || c.expect != "" {
		return usage("--all and --since cover many sessions, so they take no id and no --expect")
	} else if c.since != "" && !isAge {
		return usage("--since takes " + anAge)
	}
	for _, project := range c.projects() {
		sessions, failure := project.AllSessions()
		for _, session := range slices.Backward(sessions) {
			if !session.Updated.Before(since) {
				failure = errors.Join(failure, c.auditSession(project, session.ID, since))
			}
		}
		err = errors.Join(err, failure)
	}
	return err
}

func (c call) auditSession(project store.Project, id string, since time.Time) error {
	if c.verify || c.expect != "" {
		return c.verifyChain(project, id)
	}
	entries, damaged, err := project.Audit(id)
	if err != nil {
		return err
	} else if damaged > 0 {
		headless.Notice(fmt.Sprintf("session %s: skipped %d damaged record(s), so calls may be missing", id, damaged))
	}
	entries = slices.DeleteFunc(entries, func(entry store.AuditEntry) bool { return entry.Time.Before(since) })
	if c.json {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		for _, entry := range entries {
			err = cmp.Or(err, encoder.Encode(struct {
				store.AuditEntry
				Session string `json:"session"`
				Project string `json:"project"`
			}{entry, id, project.Root}))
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
	heading := "\nRuns, and changes of what is in force:\n"
	return cmp.Or(err, project.EachRun(id, func(at time.Time, run *store.Run) {
		line, _ := json.Marshal(run)
		say(heading + "  " + at.Local().Format(time.RFC3339) + "  " + string(line))
		heading = ""
	}))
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
	gate := c.agent.Gate()
	for _, file := range gate.Ceiling.Policies {
		headless.Notice("the policy " + file + " is in force")
	}
	c.agent.SetApproveAll(gate.ApproveAll || c.Yolo)
	if err := c.agent.SetMode(gate.Mode); err != nil && gate.Mode != "" { // it says what would not hold here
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
