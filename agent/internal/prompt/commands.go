package prompt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode"

	"crucible/mcp"
	"crucible/perm"
	"crucible/store"
	"crucible/store/jsonc"
)

// InitPrompt has the model write the project's instruction file.
const InitPrompt = "Explore this project, then write CRUCIBLE.md in its root, for an agent that has never seen it: what the project is, " +
	"its layout, the exact commands to build, test and lint, and the conventions that the code does not make obvious. " +
	"State only what you have checked, in at most 60 lines. If the file exists, improve it and keep what still holds."

// A Command is a skill or an MCP prompt, which the user runs as /Name.
type Command struct {
	Name, Description string
	Hint              string // names its arguments
}

// Commands lists the skills, and the prompts of the servers that are connected. hub may be nil.
func (p *Prompts) Commands(hub *mcp.Hub) (commands []Command) {
	skills, _ := p.Places().Skills()
	for _, s := range skills {
		commands = append(commands, Command{Name: s.Name, Description: s.Description})
	}
	if hub != nil {
		for _, prompt := range hub.Prompts() {
			commands = append(commands, Command{prompt.Name, prompt.Description, prompt.Hint()})
		}
	}
	return commands
}

// CutWord splits text after its first word.
func CutWord(text string) (word, rest string) {
	end := strings.IndexFunc(text+" ", unicode.IsSpace)
	return text[:end], strings.TrimSpace(text[end:])
}

// LooksLikeCommand tells "/review now" from a path or a comment at the start of a prompt.
func LooksLikeCommand(line string) bool {
	word, _ := CutWord(line)
	name, slash := strings.CutPrefix(word, "/")
	return slash && !strings.ContainsAny(name, "/*")
}

// Expand returns the prompt that "/NAME args" stands for. ok is false if it names no Command.
func (p *Prompts) Expand(ctx context.Context, hub *mcp.Hub, line string) (text string, ok bool, err error) {
	name, slash := strings.CutPrefix(line, "/")
	if !slash {
		return "", false, nil
	}
	name, args := CutWord(name)
	if hub != nil && strings.HasPrefix(name, "mcp__") {
		hub.Settle(ctx)
		for _, prompt := range hub.Prompts() {
			if prompt.Name == name {
				text, err = hub.GetPrompt(ctx, prompt, args)
				return text, true, err
			}
		}
	}
	skills, _ := p.Places().Skills()
	for _, s := range skills {
		if s.Name == name {
			text, err = s.Prompt(args)
			return text, true, err
		}
	}
	if strings.HasPrefix(name, "mcp__") { // the model could only guess what it stood for
		return "", true, fmt.Errorf("no connected MCP server has the prompt /%s", name)
	}
	return "", false, nil
}

const maxPlan = 256 << 10

// PlanText returns the plan file, or "" if there is none. It follows no link.
func (p *Prompts) PlanText() (string, error) {
	if p.Config.Options.Inspect {
		return "", nil
	}
	path, err := p.Policy.Roots().Own(perm.PlanFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case path != filepath.Join(p.Config.Project.Root, perm.PlanFile):
		return "", fmt.Errorf("%s leads through a link, so it is not read", perm.PlanFile)
	case p.hider()(path):
		return "", fmt.Errorf("%s is hidden by a permission rule, so it is not read", perm.PlanFile)
	}
	data, cut, err := store.ReadHead(path, maxPlan)
	if cut {
		return "", fmt.Errorf("%s is larger than %d KB; shorten it", perm.PlanFile, maxPlan>>10)
	}
	return jsonc.Text(data), err
}

// ApprovePlan returns the prompt that runs a plan. An empty plan means the one in the conversation.
func ApprovePlan(plan, note string) string {
	prompt := "I approve the plan in our conversation. Plan mode is over: carry it out now, and verify the result."
	if plan != "" {
		prompt = "I approve this plan. Plan mode is over: carry it out now, and verify the result.\n\n" + plan
	}
	if note != "" {
		prompt += "\n\nWith this adjustment, which comes first: " + note
	}
	return prompt
}

// A Comment is the user's remark on one line of the plan.
type Comment struct {
	Line        int
	Quote, Text string
}

// RevisePlan returns the prompt that sends comments back.
func RevisePlan(comments []Comment) string {
	prompt := "Revise the plan in " + perm.PlanFile + " to meet these comments. Do not carry it out yet.\n"
	for _, comment := range comments {
		prompt += fmt.Sprintf("\nLine %d (%s): %s", comment.Line, strings.TrimSpace(comment.Quote), comment.Text)
	}
	return prompt
}
