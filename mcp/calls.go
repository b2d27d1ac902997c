package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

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
	s, err := h.server(tool.Server, "")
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
	for _, content := range result.Content {
		if content.image != nil && len(images) < imageLimit {
			images = append(images, content.image)
			content.text = strings.Replace(content.text, ", not shown]", "]", 1)
		}
		parts = append(parts, content.text)
	}
	if !slices.ContainsFunc(result.Content, func(b block) bool { return b.isText }) && !isNull(result.StructuredContent) {
		parts = append(parts, string(result.StructuredContent)) // beside text, it would only be a repeat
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
	s, err := h.server(prompt.Server, "")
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
	free, firstWord := slices.Clone(item.arguments), regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)'|([^\s\pZ]*))`)
	for rest = strings.TrimSpace(line); rest != "" && len(free) > 0; {
		name, after, isPair := strings.Cut(rest, "=")
		i := slices.IndexFunc(free, func(a argument) bool { return isPair && a.Name == name })
		if i >= 0 {
			rest = after
		}
		i = max(i, 0)
		found := firstWord.FindStringSubmatch(rest)
		word, remaining := found[1]+found[2]+found[3], strings.TrimSpace(rest[len(found[0]):])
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

// A block is one piece of a tool's result or of a prompt. Anything but text is named in brackets.
type block struct {
	text   string
	image  []byte
	isText bool // the server gave text, and not a thing that is only named
}

// UnmarshalJSON keeps only text and images, since a result may have a hundred thousand blocks.
func (b *block) UnmarshalJSON(data []byte) error {
	var sent struct {
		Type, Text, Data, MimeType, URI, Name string
		Resource                              contents
	}
	err := json.Unmarshal(data, &sent)
	switch sent.Type {
	case "text", "":
		b.text, b.isText = sent.Text, sent.Text != ""
	case "image":
		b.text, b.image = notShown(sent.Type, sent.MimeType, sent.Data), decoded(sent.Data)
	case "audio":
		b.text = notShown(sent.Type, sent.MimeType, sent.Data)
	case "resource_link":
		b.text = fmt.Sprintf("[link to the resource %q: %s]", sent.Name, sent.URI)
	case "resource":
		b.text = sent.Resource.String()
		if strings.HasPrefix(sent.Resource.MimeType, "image/") && isBinary(decoded(sent.Resource.Blob)) {
			b.image = decoded(sent.Resource.Blob)
		}
	default: // its members may have any shape
		b.text, err = fmt.Sprintf("[content of type %q, not shown]", sent.Type), nil
	}
	return err
}

// contents is the body of a resource.
type contents struct{ URI, MimeType, Text, Blob string }

func (c contents) String() string { return fmt.Sprintf("[resource %s]\n%s", c.URI, c.body()) }

// body also shows a blob that turns out to be text.
func (c contents) body() string {
	if c.Blob == "" {
		return c.Text
	}
	if data := decoded(c.Blob); data != nil && !isBinary(data) {
		return string(data)
	}
	return notShown("binary data", c.MimeType, c.Blob)
}

func isBinary(data []byte) bool {
	return !utf8.Valid(data) || slices.ContainsFunc(data, func(b byte) bool { return b < ' ' && b != '\n' && b != '\r' && b != '\t' })
}

// decoded returns nil for anything but base64 with something in it.
func decoded(encoded string) []byte {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil || len(data) == 0 {
		return nil
	}
	return data
}

func notShown(kind, mimeType, encoded string) string {
	size := base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(encoded, "=")))
	return fmt.Sprintf("[%s, %s, %d bytes, not shown]", kind, cmp.Or(mimeType, "unknown type"), size)
}

func joinContent(parts []string) string { return cmp.Or(strings.Join(parts, "\n"), "(no content)") }

func oneLine(text string, limit int) string {
	return clip(strings.Join(strings.Fields(text), " "), limit)
}

// clip cuts text to about limit bytes, between characters.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
