package history

import (
	"slices"

	"crucible/agent/internal/shorten"
	"crucible/llm"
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
	space = max(space-Size(turns[prompt]), 0)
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
