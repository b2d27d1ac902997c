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

	"crucible/agent/term"
	"crucible/perm"
	"crucible/store"
)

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
	changed, whole, part := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, entry := range entries {
		switch name := term.Visible(c.shown(entry)); {
		case entry.Kind == string(perm.Write) && (entry.Outcome == "ok" || entry.Outcome == "interrupted"):
			changed[name] = true
		case entry.Tool != "read_file" || entry.Outcome != "ok":
		case !entry.Partial:
			whole[name] = true
			delete(part, name)
		case !whole[name]:
			part[name] = true
		}
	}
	printFiles("Files changed:", changed)
	printFiles("Files read whole:", whole)
	printFiles("Files read in part:", part)
}

func printFiles(heading string, files map[string]bool) {
	if len(files) > 0 {
		fmt.Printf("\n%s\n  %s\n", heading, strings.Join(slices.Sorted(maps.Keys(files)), "\n  "))
	}
}
