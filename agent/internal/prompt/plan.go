package prompt

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"crucible/perm"
	"crucible/store"
	"crucible/store/jsonc"
)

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
