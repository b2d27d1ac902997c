package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"crucible/agent/headless"
	toolcall "crucible/agent/internal/call"
	"crucible/agent/internal/tools"
	"crucible/agent/term"
	"crucible/perm"
)

// check is crucible permissions check.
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
	if c.agent.Untrusted() != "" {
		headless.Notice(headless.UntrustedNotice)
	}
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
