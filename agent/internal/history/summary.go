package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"crucible/agent/internal/event"
	"crucible/agent/internal/models"
	"crucible/agent/internal/shorten"
	"crucible/llm"
)

const (
	summaryRules = "You summarise a coding session, so that an agent can go on with it from your summary alone. Keep: what the user " +
		"asked for and ruled out; decisions and their reasons; files read or changed, and what matters in them; commands and their " +
		"results; open errors; what is left to do. Give names, paths and numbers exactly. Write at most %d words, and only the summary."
	summaryHeading = "The conversation was compacted. This is a summary of it so far; do not redo what it reports as done.\n\n"
	lostSkills     = "\n\nThe text of these skills is gone from the conversation. Call load_skill again before you rely on one: "
)

// summarise sends the messages as plain text, which every route takes without a tool list.
func (w *Window) summarise(ctx context.Context, messages []llm.Message) (string, error) {
	text, words := flatten(messages), min(w.Model.Window()/16, 1500)
	model := w.Model.ForSummary(ctx, len(text)/models.CharsPerToken)
	limit, density := len(text), w.density()
	for attempt := 1; ; attempt++ {
		limit = min(limit, int(float64(w.Model.Models.Window(model))*density*warnAt/100))
		reply, err := w.Model.Chat(ctx, int(float64(limit+len(summaryRules))/density), false, llm.Request{
			Model: model, System: fmt.Sprintf(summaryRules, words),
			Messages: []llm.Message{{Role: llm.User, Content: shorten.To(text, limit) + "\n\nWrite the summary now."}},
		})
		summary := strings.TrimSpace(reply.Message.Text())
		switch {
		case err != nil && event.Code(err) == event.CodeContext && attempt < 3:
			limit /= 3
		case err != nil:
			return "", fmt.Errorf("the summary failed: %w", err)
		case summary == "":
			return "", errors.New("the summary came back empty")
		default:
			return summary, nil
		}
	}
}

func flatten(messages []llm.Message) string {
	var text strings.Builder
	for _, message := range messages {
		if message.Role == llm.ToolResult {
			message.Content = shorten.To(message.Content, 3000)
		}
		if content := message.Text(); content != "" {
			fmt.Fprintf(&text, "%s: %s\n\n", message.Role, content)
		}
		if len(message.Images) > 0 {
			fmt.Fprintf(&text, "(%d image(s) were shown)\n\n", len(message.Images))
		}
		for _, call := range message.Calls {
			fmt.Fprintf(&text, "assistant called %s %s\n\n", call.Name, shorten.To(string(call.Arguments), 1000))
		}
	}
	return text.String()
}

// skillsIn returns the end of a summary that names the skills loaded in messages, or "".
func skillsIn(messages []llm.Message) string {
	var names []string
	for _, message := range messages {
		if _, earlier, found := strings.Cut(message.Content, lostSkills); found && isNote(message) {
			names = append(names, strings.Split(earlier, ", ")...)
		}
		if rest, invoked := strings.CutPrefix(message.Content, "Follow this skill now.\nSkill "); invoked {
			name, _, _ := strings.Cut(rest, ",")
			names = append(names, name)
		}
		for _, call := range message.Calls {
			var skill struct{ Name string }
			if call.Name == "load_skill" && json.Unmarshal(call.Arguments, &skill) == nil && len(skill.Name) <= 100 {
				names = append(names, skill.Name)
			}
		}
	}
	if names == nil {
		return ""
	}
	slices.Sort(names)
	return lostSkills + strings.Join(slices.Compact(names), ", ")
}
