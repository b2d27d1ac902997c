package history

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"crucible/llm"
)

// randomHistory ends where a model call could come next. Every message is unique.
func randomHistory(random *rand.Rand) (messages []llm.Message) {
	add := func(message llm.Message, longest int) {
		message.Content += fmt.Sprint("#", len(messages), strings.Repeat("é", random.IntN(longest)))
		messages = append(messages, message)
	}
	if random.IntN(3) == 0 {
		add(Note(summaryHeading), 500)
	}
	for turns := 1 + random.IntN(5); turns > 0; turns-- {
		add(llm.Message{Role: llm.User}, 200)
		for range random.IntN(6) {
			var calls []llm.Call
			for i := range 1 + random.IntN(3) {
				calls = append(calls, llm.Call{ID: fmt.Sprint("c", i)})
			}
			add(llm.Message{Role: llm.Assistant, Calls: calls}, 300)
			for _, call := range calls {
				add(llm.Message{Role: llm.ToolResult, CallID: call.ID}, 1<<random.IntN(15))
			}
		}
		if turns > 1 {
			add(llm.Message{Role: llm.Assistant}, 1000)
		}
	}
	return messages
}

func TestDivide(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		messages, room := randomHistory(random), 2000+random.IntN(60_000)
		original := slices.Clone(messages)
		summarised, kept := divide(messages, room)
		has := func(list []llm.Message, message llm.Message) bool {
			return slices.ContainsFunc(list, func(m llm.Message) bool {
				return m.Content[:min(8, len(m.Content))] == message.Content[:min(8, len(message.Content))]
			})
		}
		prompts := slices.DeleteFunc(slices.Clone(messages), func(m llm.Message) bool { return !isPrompt(m) })
		switch {
		case !reflect.DeepEqual(messages, original):
			t.Fatalf("seed %d: the history was changed in place", seed)
		case !reflect.DeepEqual(llm.Paired(kept, LostResult), kept):
			t.Fatalf("seed %d: a call was parted from its result", seed)
		case !has(kept, prompts[len(prompts)-1]):
			t.Fatalf("seed %d: the latest prompt is gone", seed)
		case Size(slices.DeleteFunc(slices.Clone(kept), isNote)...) > room:
			t.Fatalf("seed %d: %d characters are kept in a room of %d", seed, Size(kept...), room)
		}
		if last := messages[len(messages)-1]; last.Role == llm.ToolResult && Size(messages[len(messages)-3:]...) < room/8 && !slices.ContainsFunc(kept, func(m llm.Message) bool { return m.Content == last.Content }) {
			t.Fatalf("seed %d: a small result was cut before the model saw it", seed)
		}
		for _, message := range messages {
			if !has(kept, message) && !has(summarised, message) {
				t.Fatalf("seed %d: %.20q is neither kept nor summarised", seed, message.Content)
			}
		}
		if len(prompts) > 3 {
			lastTwo := messages[slices.IndexFunc(messages, func(m llm.Message) bool { return m.Content == prompts[len(prompts)-2].Content }):]
			if Size(lastTwo...) <= room/8*7 && (len(kept) < len(lastTwo) || !reflect.DeepEqual(kept[len(kept)-len(lastTwo):], lastTwo)) {
				t.Fatalf("seed %d: the last two turns fit, and were not kept word for word", seed)
			}
		}
	}
}

func TestDivideLeavesNoAnsweredPromptAlone(t *testing.T) {
	turn := []llm.Message{{Role: llm.User, Content: "drop the table"}, {Role: llm.Assistant, Content: strings.Repeat("done ", 2000)}}
	if summarised, kept := divide(turn, Size(turn...)); len(summarised) != 2 || len(kept) != 0 {
		t.Errorf("%d summarised, %d kept", len(summarised), len(kept))
	}
}

func TestDivideDoesNotSummariseAPromptThatItKeeps(t *testing.T) {
	prompt := []llm.Message{{Role: llm.User, Content: strings.Repeat("日本語", 800)}}
	if summarised, kept := divide(prompt, Size(prompt...)/2); len(summarised) != 0 || len(kept) != 1 {
		t.Errorf("%d summarised, %d kept", len(summarised), len(kept))
	}
}

func TestOnlyTheLatestImagesAreKept(t *testing.T) {
	for size, want := range map[int]int{1: maxImages, 3 << 20: 5} {
		var h History
		for range maxImages + 1 {
			h.Add(llm.Message{Role: llm.User, Images: []llm.Image{{Data: make([]byte, size)}}})
		}
		if first := slices.IndexFunc(h.All(), func(m llm.Message) bool { return m.Images[0].Data != nil }); len(h.All())-first != want {
			t.Errorf("images of %d bytes are kept from number %d on", size, first)
		}
	}
}
