package headless

import (
	"errors"
	"fmt"
	"slices"

	"crucible/agent"
	"crucible/mcp"
)

// judge tells of a turn that fell short. If strict, that is an error.
func judge(outcome agent.Outcome, servers []mcp.Status, strict bool) error {
	shortfall := outcome.Flaw
	switch outcome.StopReason {
	case agent.MaxSteps:
		shortfall = "the turn ran out of steps, or went round in circles (see --max-turns)"
	case agent.MaxTokens:
		shortfall = "the answer was cut at the output limit (see maxOutputTokens)"
	}
	missing := slices.IndexFunc(servers, func(s mcp.Status) bool { return s.State == mcp.Failed || s.State == mcp.Starting })
	switch {
	case shortfall != "" && strict:
		return incomplete(shortfall)
	case shortfall != "":
		Notice(shortfall)
	case strict && len(outcome.Denied) > 0:
		return incomplete(fmt.Sprintf("%d call(s) were refused", len(outcome.Denied)))
	case strict && missing >= 0:
		return incomplete(fmt.Sprintf("the MCP server %q did not start", servers[missing].Name))
	}
	return nil
}

func incomplete(why string) error {
	return &agent.Error{Code: agent.CodeIncomplete, Err: errors.New("incomplete: " + why)}
}

// refusalLine counts the refusals of a run, and says what the modes allow.
func refusalLine(count int) string {
	const modes = "--look runs commands that only read, --work also allows changes in the project, and the rest takes --allow or --add-dir"
	if count == 1 {
		return "1 call was refused; " + modes
	}
	return fmt.Sprintf("%d calls were refused; %s", count, modes)
}
