package agent

import (
	"slices"

	"crucible/llm"
)

// divide decides what a compaction summarises, and what it keeps within room characters.
//
// The last two turns are kept, with their tool results shortened if need be. If that is not
// enough, their oldest steps go too, but never the latest prompt, and never a call without its
// results. What is shortened is also summarised, unless the model has yet to see it.
func divide(messages []llm.Message, room int, insist bool) (summarised, kept []llm.Message) {
	var prompts []int
	for i, message := range messages {
		if isPrompt(message) {
			prompts = append(prompts, i)
		}
	}
	if prompts == nil {
		return nil, messages
	}
	latest, turns := prompts[len(prompts)-1], 2
	if latest == len(messages)-1 && len(prompts) > 3 && size(messages[prompts[len(prompts)-3]:]...) <= room {
		turns++ // a prompt alone is not yet a turn
	}
	cut := prompts[max(0, len(prompts)-turns)]
	nothingOlder := cut == prompts[0]

	target := room
	if nothingOlder || insist && size(messages[:cut]...) < size(messages[cut:]...)/4 {
		// Dropping the older turns frees little, and yet the endpoint counts this as too much.
		target = min(room, size(messages...)/2)
	}
	short := slices.Clone(messages)
	through := cut + shortenResults(short[cut:], target)
	if nothingOlder && through == cut && insist {
		room = target
	}
	for total := size(short[cut:]...); cut < len(short) && (total > room || short[cut].Role == llm.ToolResult); cut++ {
		if cut != latest {
			total -= size(short[cut])
		}
	}

	if cut > latest {
		kept = append(kept, messages[latest])
	}
	kept = append(kept, short[cut:]...)
	unseen := len(messages)
	for messages[unseen-1].Role == llm.ToolResult {
		unseen--
	}
	if through > unseen {
		through = unseen - 1
	}
	summarised = messages[:max(cut, through)]
	if len(kept) == len(messages)-prompts[0] && len(summarised) <= prompts[0]+1 {
		return nil, append(messages[:prompts[0]:prompts[0]], kept...) // an earlier summary stays as it is
	}
	return summarised, kept
}

// shortenResults cuts tool results, the oldest first and ever harder, until the messages fit.
// It returns the number of messages up to the last one that it changed.
func shortenResults(messages []llm.Message, room int) (through int) {
	total, whole := size(messages...), slices.Clone(messages)
	for _, limit := range []int{12_000, 4000, 1200, 300} {
		for i := 0; i < len(messages) && total > room; i++ {
			if messages[i].Role != llm.ToolResult {
				continue
			}
			if short := shorten(whole[i].Content, limit); len(short) < len(messages[i].Content) {
				total -= len(messages[i].Content) - len(short)
				messages[i].Content, through = short, max(through, i+1)
			}
		}
	}
	return through
}
