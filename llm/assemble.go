package llm

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A chunk is one event of a stream of either API, or a whole unstreamed reply.
type chunk struct {
	responseEvent
	Error, Object loose
	Usage         *wireUsage
	Choices       []struct {
		Index          int
		Delta, Message delta
		Finish         string `json:"finish_reason"`
		Usage          *wireUsage
	}
}

func (c chunk) failed() bool {
	return c.Error != "" && c.Error != "false" && c.Error != "{}" || c.Object == "error" || c.Type == "error"
}

type delta struct {
	Content          json.RawMessage // a string, or a list of parts
	Refusal          string
	Reasoning        string
	ReasoningContent string            `json:"reasoning_content"`
	Blocks           []thinkingBlock   `json:"thinking_blocks"`
	Details          []reasoningDetail `json:"reasoning_details"`
	Calls            []callDelta       `json:"tool_calls"`
}

func (d delta) text() (text string) {
	var parts []struct{ Text string }
	if json.Unmarshal(d.Content, &text) != nil && decode(d.Content, &parts) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text + d.Refusal
}

type callDelta struct {
	Index          *int
	ID             loose
	Function       struct{ Name, Arguments loose }
	ExtraContent   loose `json:"extra_content"`
	ProviderFields loose `json:"provider_specific_fields"`
}

// A thinkingBlock is Claude's reasoning as LiteLLM relays it.
type thinkingBlock struct {
	Type      string  `json:"type"`
	Thinking  *string `json:"thinking,omitempty"`
	Signature string  `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`
}

// A reasoningDetail is one entry of OpenRouter's reasoning_details.
type reasoningDetail struct {
	Type      string          `json:"type"`
	Index     int             `json:"index"`
	ID        json.RawMessage `json:"id,omitempty"`
	Format    string          `json:"format,omitempty"`
	Text      string          `json:"text,omitempty"`
	Summary   string          `json:"summary,omitempty"`
	Data      string          `json:"data,omitempty"`
	Signature string          `json:"signature,omitempty"`
}

// A wireUsage has the names of both APIs and of several providers.
type wireUsage struct {
	Prompt     loose `json:"prompt_tokens"`
	Completion loose `json:"completion_tokens"`
	Input      loose `json:"input_tokens"`
	Output     loose `json:"output_tokens"`
	Read       loose `json:"cache_read_input_tokens"`
	Hit        loose `json:"prompt_cache_hit_tokens"`
	Creation   loose `json:"cache_creation_input_tokens"`
	Cost       loose
	Details    cacheUsage `json:"prompt_tokens_details"`
	InDetails  cacheUsage `json:"input_tokens_details"`
}

type cacheUsage struct {
	Cached   loose `json:"cached_tokens"`
	Creation loose `json:"cache_creation_tokens"`
	Write    loose `json:"cache_write_tokens"`
}

func (w wireUsage) usage() Usage {
	u := Usage{Input: cmp.Or(w.Prompt, w.Input).count(), Output: cmp.Or(w.Completion, w.Output).count(), Cost: w.Cost.cost()}
	details := cmp.Or(w.Details, w.InDetails)
	u.CacheRead = cmp.Or(details.Cached.count(), w.Read.count(), w.Hit.count())
	u.CacheWrite = cmp.Or(details.Creation.count(), w.Creation.count(), details.Write.count())
	if u.CacheRead+u.CacheWrite > u.Input { // this server counts them apart
		u.Input += u.CacheRead + u.CacheWrite
	}
	return u
}

// An assembly collects the chunks of one reply.
type assembly struct {
	content, thought strings.Builder
	unsigned         strings.Builder // thinking that awaits its signature
	reasoning        Reasoning
	detailTexts      [][]byte // the text or summary of each of reasoning.details
	calls            []*partialCall
	finish           string
	usage            Usage
	size             int  // bytes kept
	refusal          bool // the text is a refusal
	claude           bool // the reply bears Anthropic's marks
	itemText         int  // bytes of content that belong to finished items of the Responses API
}

type partialCall struct {
	Call
	index *int
}

// addChunk takes in a chunk of Chat Completions, and returns the number of bytes that the model generated in it.
func (a *assembly) addChunk(c chunk) (generated int) {
	usage := c.Usage
	for _, choice := range c.Choices {
		if choice.Index != 0 {
			continue
		}
		usage, a.finish = cmp.Or(usage, choice.Usage), cmp.Or(strings.ToLower(choice.Finish), a.finish)
		d := choice.Delta
		if a.size == 0 && d.Content == nil && d.Calls == nil && (choice.Message.Content != nil || choice.Message.Calls != nil) {
			d = choice.Message
			for i := range d.Calls {
				d.Calls[i].Index = &i
			}
		}
		written, _ := a.content.WriteString(d.text())
		generated, a.refusal = generated+written+a.addReasoning(d), a.refusal || d.Refusal != ""
		for _, call := range d.Calls {
			generated += len(call.Function.Name) + len(call.Function.Arguments)
			a.addCall(call)
		}
	}
	if usage != nil { // a running total, on the servers that repeat it
		a.usage, a.claude = cmp.Or(usage.usage(), a.usage), a.claude || usage.Creation != ""
	}
	return generated
}

// addReasoning returns the length of the new reasoning, which may come in several forms at once.
func (a *assembly) addReasoning(d delta) int {
	r := &a.reasoning
	if d.ReasoningContent != "" {
		r.field = "reasoning_content"
	}
	plain, _ := a.thought.WriteString(cmp.Or(d.ReasoningContent, d.Reasoning))
	signed := 0
	for _, block := range d.Blocks {
		if block.Thinking != nil {
			a.unsigned.WriteString(*block.Thinking)
			signed += len(*block.Thinking)
		}
		if block.Signature != "" {
			block.Type, block.Thinking = "thinking", new(a.unsigned.String())
			a.unsigned.Reset()
		}
		if block.Signature != "" || block.Type == "redacted_thinking" {
			r.blocks = append(r.blocks, block)
			a.size += len(block.Signature) + len(block.Data)
		}
	}
	for _, part := range d.Details {
		i := slices.IndexFunc(r.details, func(old reasoningDetail) bool {
			return old.Type == part.Type && old.Index == part.Index && old.Data == ""
		})
		if i < 0 {
			i, r.details, a.detailTexts = len(r.details), append(r.details, part), append(a.detailTexts, nil)
		}
		whole := &r.details[i]
		whole.Text, whole.Summary = cmp.Or(whole.Text, part.Text), cmp.Or(whole.Summary, part.Summary)
		whole.Signature, whole.Data = cmp.Or(part.Signature, whole.Signature), part.Data
		a.detailTexts[i] = append(a.detailTexts[i], cmp.Or(part.Text, part.Summary)...)
		signed += len(part.Text) + len(part.Summary)
		a.size += len(part.Signature) + len(part.Data) + len(part.ID) + len(part.Format) + len(part.Type)
	}
	return max(plain, signed)
}

func (a *assembly) addCall(d callDelta) {
	call := a.continued(d)
	if call == nil {
		call = &partialCall{index: d.Index}
		a.calls = append(a.calls, call)
	}
	call.ID = cmp.Or(call.ID, string(d.ID))
	if name := string(d.Function.Name); name != call.Name && len(call.Name) < 256 {
		call.Name += name
	}
	if d.Function.Arguments != "" && string(call.Arguments) == "{}" { // it only stood in for what follows
		call.Arguments = nil
	}
	call.Arguments = append(call.Arguments, d.Function.Arguments...)
	if strings.HasPrefix(string(d.ExtraContent), `{`) && json.Valid([]byte(d.ExtraContent)) {
		call.ExtraContent = []byte(d.ExtraContent)
	}
	if strings.HasPrefix(string(d.ProviderFields), `{`) && json.Valid([]byte(d.ProviderFields)) {
		call.ProviderFields = []byte(d.ProviderFields)
	}
	a.size += len(d.ID) + len(d.ExtraContent) + len(d.ProviderFields)
}

// continued returns the call that d adds to, or nil if d opens one. Neither index nor id
// settles that alone: servers omit, repeat and reuse both.
func (a *assembly) continued(d callDelta) *partialCall {
	if len(a.calls) == 0 {
		return nil
	}
	id, name := string(d.ID), string(d.Function.Name)
	var byIndex, byID *partialCall
	for _, call := range a.calls {
		sameIndex := d.Index != nil && call.index != nil && *call.index == *d.Index
		if sameIndex {
			byIndex = call
		}
		if id != "" && call.ID == id && (byID == nil || sameIndex) {
			byID = call
		}
	}
	call := cmp.Or(byID, byIndex, a.calls[len(a.calls)-1])
	switch {
	case call.ID == "" && call.Name == "": // a signature came ahead of its call
		call.index = cmp.Or(d.Index, call.index)
	case d.Index != nil && byIndex == nil && (name != "" || id != "" && byID == nil):
		return nil
	case name != "" && id != "" && byID == nil && (call.ID != "" || len(call.Arguments) > 0):
		return nil
	case name != "" && byID == nil && (name != call.Name || strings.HasPrefix(string(d.Function.Arguments), "{")) && json.Valid(call.Arguments):
		return nil
	}
	return call
}

// cut reports whether the token cap ended the reply.
func (a *assembly) cut() bool { return a.finish == "length" || a.finish == "max_tokens" }

func (a *assembly) filtered() bool { return a.finish == "content_filter" || a.finish == "refusal" }

func (a *assembly) message() Message {
	m := Message{Role: Assistant, Content: a.content.String(), Reasoning: a.reasoning}
	m.Reasoning.text = a.thought.String()
	for i, text := range a.detailTexts {
		if detail := &m.Reasoning.details[i]; detail.Summary != "" {
			detail.Summary = string(text)
		} else {
			detail.Text = string(text)
		}
	}
	for i, partial := range a.calls {
		call := partial.Call
		if call.Name == "" && len(call.Arguments) == 0 {
			continue
		}
		if call.ID == "" || slices.ContainsFunc(m.Calls, func(c Call) bool { return c.ID == call.ID }) {
			call.ID = rand.Text()[:9]
		}
		call.Arguments, call.Broken = arguments(call.Arguments, a.cut() && i == len(a.calls)-1)
		m.Calls = append(m.Calls, call)
	}
	return m
}

// arguments returns a JSON object, since providers refuse anything else in a history.
func arguments(raw []byte, mayBeCut bool) (object []byte, broken bool) {
	var quoted string
	if json.Unmarshal(raw, &quoted) == nil { // encoded twice, or null
		raw = []byte(quoted)
	}
	if raw = bytes.TrimSpace(raw); len(raw) == 0 {
		return []byte("{}"), mayBeCut
	}
	if !json.Valid(raw) {
		raw = escapeControls(raw)
	}
	if raw[0] != '{' || !json.Valid(raw) {
		return []byte("{}"), true
	}
	return raw, false
}

// escapeControls mends the line breaks and tabs that models leave raw inside JSON strings.
func escapeControls(raw []byte) []byte {
	quoted, control := regexp.MustCompile(`"(?:[^"\\]|\\.)*"`), regexp.MustCompile(`[\x00-\x1f]`)
	escape := func(b []byte) []byte { return fmt.Appendf(nil, `\u%04x`, b[0]) }
	return quoted.ReplaceAllFunc(raw, func(text []byte) []byte { return control.ReplaceAllFunc(text, escape) })
}
