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

// divide decides what a compaction summarises and what it keeps, for a history that may take space
// bytes. What is kept leaves room for the summary. It has the prompt being answered, and never a
// call without its results.
func divide(messages []llm.Message, space int) (summarised, kept []llm.Message) {
	var prompts []int
	for i, message := range messages {
		if isPrompt(message) {
			prompts = append(prompts, i)
		}
	}
	if prompts == nil {
		return nil, messages
	}
	fitsFrom := func(i int) bool { return Size(messages[i:]...) <= space/8*7 }
	n := len(prompts)
	latest, start := prompts[n-1], prompts[max(0, n-2)]
	if latest == len(messages)-1 && n > 3 && fitsFrom(prompts[n-3]) {
		start = prompts[n-3] // a prompt alone is not yet a turn
	}
	// An earlier summary is not worth summarising by itself, unless it is large.
	onlySummary := start == prompts[0] && Size(messages[:start]...) <= space/4
	if onlySummary && fitsFrom(0) {
		return nil, messages
	} else if !onlySummary && fitsFrom(start) {
		return messages[:start], messages[start:]
	}

	kept, lost := shrink(messages[start:], latest-start, space)
	if onlySummary && lost == 0 {
		return nil, slices.Concat(messages[:start], kept)
	}
	return messages[:start+lost], kept
}

// shrink brings turns down to about half of space, so that the next compaction is not due at once.
// The oldest tool results are shortened, and then the oldest steps go. The first lost messages hold
// all that the model had seen and no longer has.
func shrink(turns []llm.Message, prompt, space int) (kept []llm.Message, lost int) {
	kept = slices.Clone(turns)
	space -= Size(turns[prompt])
	unseen := len(turns)
	for turns[unseen-1].Role == llm.ToolResult {
		unseen--
	}
	// The results that the model is waiting for are cut only if they alone are too much.
	var waiting []string
	room := space / 2
	for i := unseen; i < len(kept); i++ {
		if len(kept[i].Images)*imageSize > room {
			kept[i].Images, kept[i].Content = nil, kept[i].Content+"\n[An image is left out here: the context window is too small for it.]"
		}
		waiting, room = append(waiting, kept[i].Content), room-Size(llm.Message{Images: kept[i].Images})
	}
	for i, short := range shorten.Together(waiting, room) {
		kept[unseen+i].Content = short
	}
	goal := max(space/2, space/4+min(Size(kept[unseen:]...), space/2))
	excess := Size(kept...) - Size(turns[prompt]) - goal

	for i := 0; i < unseen && excess > 0; i++ {
		if short := shorten.To(turns[i].Content, shorten.Least); turns[i].Role == llm.ToolResult && short != turns[i].Content {
			excess -= len(turns[i].Content) - len(short)
			kept[i].Content, lost = short, i+1
		}
	}
	gone := 0
	for ; gone < len(kept) && (excess > 0 || kept[gone].Role == llm.ToolResult); gone++ {
		if gone != prompt {
			excess -= Size(kept[gone])
		}
	}
	// A prompt that has had its answer must not be left standing alone, as if it still wanted one.
	answered := turns[len(turns)-1].Role == llm.Assistant
	if kept = kept[gone:]; gone > prompt && (len(kept) > 0 || !answered) {
		kept = slices.Insert(kept, 0, turns[prompt])
	}
	return kept, max(lost, gone)
}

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
