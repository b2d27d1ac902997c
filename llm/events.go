package llm

import (
	"cmp"
	"slices"
	"strings"
)

// A responseEvent is one event of a Responses stream.
type responseEvent struct {
	Type         string
	Delta, Error loose
	Item         outputItem
	Response     struct {
		Output     []outputItem
		Error      loose
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input   loose      `json:"input_tokens"`
			Output  loose      `json:"output_tokens"`
			Details cacheUsage `json:"input_tokens_details"`
			Cost    loose
		}
	}
}

// An outputItem is a message, a piece of reasoning or a call in a reply from Responses.
type outputItem struct {
	Type, ID, Phase, Name string
	Content               []outputText
	Summary, Arguments    loose
	Encrypted             string `json:"encrypted_content"`
	CallID                string `json:"call_id"`
}

type outputText struct{ Text, Refusal string }

func (item outputItem) text() (text string) {
	for _, part := range item.Content {
		text += part.Text + part.Refusal
	}
	return text
}

// addEvent is addChunk for Responses. Only text is taken from the deltas: some servers stream nothing else.
func (x *exchange) addEvent(data []byte, a *assembly) (text string, generated int, err error) {
	var e responseEvent
	if decode(data, &e) != nil {
		return "", 0, errNotJSON
	}
	if e.Type == "error" || (chunk{Error: e.Error}).failed() {
		return "", 0, x.client.classify(0, data)
	}
	before := a.content.Len()
	switch e.Type {
	case "response.output_text.delta", "response.refusal.delta":
		a.addItemText(string(e.Delta))
		a.refusal = a.refusal || e.Type == "response.refusal.delta"
	case "response.output_item.done":
		a.addItem(e.Item)
	case "response.completed", "response.incomplete", "response.failed":
		a.endResponse(e)
	}
	if e.Type == "response.failed" {
		return "", 0, x.client.classify(0, []byte(cmp.Or(e.Response.Error, "the response failed")))
	}
	text = a.content.String()[before:]
	generated = max(len(text), len(e.Delta))
	a.size += generated
	return text, generated, nil
}

// addItemText starts a new paragraph for each message of the reply.
func (a *assembly) addItemText(text string) {
	if text != "" && a.itemText > 0 && a.itemText == a.content.Len() {
		a.content.WriteString("\n\n")
	}
	a.content.WriteString(text)
}

func (a *assembly) addItem(item outputItem) {
	switch item.Type {
	case "message":
		if a.itemText == a.content.Len() { // it had no deltas
			a.addItemText(item.text())
		}
		a.refusal = a.refusal || slices.ContainsFunc(item.Content, func(part outputText) bool { return part.Refusal != "" })
		item.Content = []outputText{{Text: strings.TrimPrefix(a.content.String()[a.itemText:], "\n\n")}}
		a.itemText = a.content.Len()
	case "function_call":
		a.calls = append(a.calls, &partialCall{Call: Call{ID: item.CallID, Name: item.Name, Arguments: []byte(item.Arguments)}})
		item.Content = nil
	case "reasoning":
		if item.Content = nil; !strings.HasPrefix(string(item.Summary), "[") || decode([]byte(item.Summary), new([]struct{})) != nil {
			item.Summary = ""
		}
	default:
		return
	}
	a.size += len(item.ID) + len(item.Phase) + len(item.Summary) + len(item.Encrypted) + len(item.CallID) + len(item.Name) + len(item.Arguments)
	a.reasoning.items = append(a.reasoning.items, item)
}

// endResponse takes the final event, and from it the items that had no event of their own.
func (a *assembly) endResponse(e responseEvent) {
	r, done := e.Response, map[string]int{}
	for _, item := range a.reasoning.items {
		done[item.Type]++
	}
	for _, item := range r.Output {
		if done[item.Type]--; done[item.Type] < 0 {
			a.addItem(item)
		}
	}
	if a.itemText < a.content.Len() {
		a.addItem(outputItem{Type: "message"})
	}
	a.usage = wireUsage{Prompt: r.Usage.Input, Completion: r.Usage.Output, Details: r.Usage.Details, Cost: r.Usage.Cost}.usage()
	switch {
	case r.Incomplete.Reason == "content_filter":
		a.finish = "content_filter"
	case r.Incomplete.Reason != "" || e.Type == "response.incomplete":
		a.finish = "length"
	default:
		a.finish = "stop"
	}
}
