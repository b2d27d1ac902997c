package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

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
