package mcp

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"
)

const (
	maxName   = 64
	maxImages = 8 // of one result
)

// An Item is a server's tool, or its template for a prompt, which the user runs as a command.
type Item struct {
	Name        string // mcp__server__remote, in a form that model APIs accept
	Server      string
	Remote      string // the server's own name for it
	Description string

	Schema   json.RawMessage // a tool's, mended for the model
	ReadOnly bool            // the server's own claim about a tool

	marks     marks      // a tool's
	arguments []argument // a prompt's
}

// Tools returns the tools that are known now, in a fixed order.
func (h *Hub) Tools() []Item { return h.gather(toolList) }

// Prompts returns the prompts that are known now, in a fixed order.
func (h *Hub) Prompts() []Item { return h.gather(promptList) }

func (h *Hub) gather(kind string) (items []Item) {
	for _, s := range h.servers {
		items = append(items, s.listed(kind)...)
	}
	assignNames(items)
	return items
}

// assignNames keeps to the letters and the length that model APIs allow. A name that is too long or
// would clash ends in a hash of the real one, so it is the same in every run; in a clash, a name
// that needed no change stays.
func assignNames(items []Item) {
	uses, exactUses := map[string]int{}, map[string]int{}
	for _, item := range items {
		uses[safeName(item.exactName())]++
		exactUses[item.exactName()]++
	}
	for i, item := range items {
		name := safeName(item.exactName())
		unique := uses[name] == 1 || name == item.exactName() && exactUses[name] == 1
		if !unique || len(name) > maxName {
			sum := sha256.Sum256([]byte(item.Server + "\x00" + item.Remote))
			suffix := fmt.Sprintf("_%x", sum[:4])
			name = name[:min(len(name), maxName-len(suffix))] + suffix
		}
		items[i].Name = name
	}
}

func (item Item) exactName() string { return "mcp__" + item.Server + "__" + item.Remote }

func safeName(name string) string {
	return strings.Map(func(r rune) rune {
		if isNameRune(r) {
			return r
		}
		return '_'
	}, name)
}

func isNameRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}

// Call is CallTool without the images.
func (h *Hub) Call(ctx context.Context, tool Item, args json.RawMessage) (text string, isError bool, err error) {
	result, err := h.call(ctx, tool, args, 0)
	return result.Text, result.IsError, err
}

// A Result is what a tool returned.
type Result struct {
	Text    string   // it names each image
	Images  [][]byte // the content of image files, of a type that has not been checked
	IsError bool     // the tool's own report of a failure
}

// CallTool runs a tool. An error means that no result came.
func (h *Hub) CallTool(ctx context.Context, tool Item, args json.RawMessage) (Result, error) {
	return h.call(ctx, tool, args, maxImages)
}

func (h *Hub) call(ctx context.Context, tool Item, args json.RawMessage, imageLimit int) (Result, error) {
	s, err := h.server(tool.Server)
	if err != nil {
		return Result{}, err
	}
	if isNull(args) {
		args = json.RawMessage("{}")
	}
	var result struct {
		Content           []block
		StructuredContent json.RawMessage
		IsError           bool
	}
	call := func() error { return s.request(ctx, "tools/call", params{Name: tool.Remote, Arguments: args}, &result) }
	// Wrong headers mean that the schema has changed, and that the tool has not run.
	if err = call(); hasStatus(err, http.StatusBadRequest) && hasCode(err, headerMismatch) && s.fetch(ctx, toolList) == nil {
		err = call()
	}
	if err != nil {
		return Result{}, s.errorf("%w", err)
	}
	var parts []string
	var images [][]byte
	hasText := false
	for _, content := range result.Content {
		if content.image != nil && len(images) < imageLimit {
			images = append(images, content.image)
			content.text = strings.Replace(content.text, ", not shown]", "]", 1)
		}
		parts, hasText = append(parts, content.text), hasText || content.isText
	}
	if !hasText && !isNull(result.StructuredContent) { // beside text, it is only a repeat
		parts = append(parts, string(result.StructuredContent))
	}
	return Result{joinContent(parts), images, result.IsError}, nil
}

type argument struct {
	Name     string
	Required bool
}

// Hint shows a prompt's arguments, as in "<city> [state]".
func (item Item) Hint() string {
	var words []string
	for _, a := range item.arguments {
		if a.Required {
			words = append(words, "<"+a.Name+">")
		} else {
			words = append(words, "["+a.Name+"]")
		}
	}
	return strings.Join(words, " ")
}

// GetPrompt fills in a prompt from what the user typed after its name, and returns its text.
func (h *Hub) GetPrompt(ctx context.Context, prompt Item, args string) (string, error) {
	s, err := h.server(prompt.Server)
	if err != nil {
		return "", err
	}
	values, rest, err := prompt.bind(args)
	if err != nil {
		return "", err
	}
	var result struct {
		Messages []struct {
			Role    string
			Content block
		}
	}
	if err := s.request(ctx, "prompts/get", params{Name: prompt.Remote, Arguments: rawJSON(values)}, &result); err != nil {
		return "", s.errorf("%w", err)
	}
	var parts []string
	for _, message := range result.Messages {
		text := message.Content.text
		if message.Role == "assistant" {
			text = "[assistant]\n" + text + "\n[end of assistant]"
		}
		parts = append(parts, text)
	}
	if strings.Join(parts, "") == "" {
		return "", s.errorf("the prompt %q is empty", prompt.Remote)
	}
	return strings.TrimSpace(strings.Join(append(parts, rest), "\n\n")), nil
}

// bind gives each word to the next free argument, or to the one that it names as name=value.
// Quotes join words, and the last free argument takes the rest of the line. Text for which there
// is no argument is returned, so that nothing typed is lost.
func (item Item) bind(line string) (values map[string]string, rest string, err error) {
	values = map[string]string{}
	free := slices.Clone(item.arguments)
	for rest = strings.TrimSpace(line); rest != "" && len(free) > 0; {
		name, after, isPair := strings.Cut(rest, "=")
		i := slices.IndexFunc(free, func(a argument) bool { return isPair && a.Name == name })
		if i >= 0 {
			rest = after
		}
		i = max(i, 0)
		word, remaining := cutWord(rest)
		if len(free) == 1 && remaining != "" {
			word, remaining = rest, ""
		}
		values[free[i].Name], rest = word, remaining
		free = slices.Delete(free, i, i+1)
	}
	for _, a := range free {
		if a.Required {
			return nil, "", fmt.Errorf("%q is missing: write /%s %s", a.Name, item.Name, item.Hint())
		}
	}
	return values, rest, nil
}

func cutWord(text string) (word, rest string) {
	if strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		if word, rest, closed := strings.Cut(text[1:], text[:1]); closed {
			return word, strings.TrimSpace(rest)
		}
	}
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}
