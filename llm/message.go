// Package llm talks to an OpenAI-compatible endpoint, by Chat Completions or by Responses:
// a LiteLLM proxy, a provider, or a local server.
//
// Callers keep history as plain Messages. The Client turns any such history into a
// request that the chosen model accepts, whichever models wrote it, and turns the
// stream that comes back into one Message. It retries what is worth retrying, gives
// up on a silent endpoint, and remembers what each model refused.
package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The roles of a Message. The system message is part of the Request.
const (
	User       = "user"
	Assistant  = "assistant"
	ToolResult = "tool"
)

// A Message is one entry of a conversation. Its JSON form is the one kept in session files.
type Message struct {
	Role      string    `json:"role"`
	Content   string    `json:"content,omitempty"`
	Images    []Image   `json:"images,omitempty"` // of a User message or a ToolResult
	Calls     []Call    `json:"calls,omitempty"`
	CallID    string    `json:"callId,omitempty"` // the call that a ToolResult answers
	Model     string    `json:"model,omitempty"`  // the model that wrote an Assistant message
	Reasoning Reasoning `json:"-"`
}

const thinkOpen, thinkClose, blanks = "<think>", "</think>", " \t\r\n"

// Text returns what the message says, without the reasoning that a reply may open with.
func (m Message) Text() string {
	if m.Role != Assistant {
		return m.Content
	}
	thought, opened := strings.CutPrefix(strings.TrimLeft(m.Content, blanks), thinkOpen)
	if !opened {
		return afterLeak(m.Content)
	}
	_, text, _ := strings.Cut(thought, thinkClose)
	return afterLeak(strings.TrimLeft(text, blanks))
}

// afterLeak returns what follows reasoning that has only its closing tag, as when the server's
// template wrote the opening one. A tag that the text merely speaks of ends nothing.
func afterLeak(text string) string {
	for {
		thought, rest, closed := strings.Cut(text, thinkClose)
		if !closed || strings.Contains(thought, thinkOpen) || strings.Count(thought, "`")%2 == 1 {
			return text
		}
		before, _ := utf8.DecodeLastRuneInString(strings.TrimRight(thought, " "))
		inSentence := strings.HasSuffix(thought, " ") && unicode.IsLetter(before)
		if (inSentence || before == '"' || before == '\'') && !strings.HasPrefix(rest, "\n") {
			return text
		}
		text = strings.TrimLeft(rest, blanks)
	}
}

// Saved returns m without any reasoning: what may be written to disk.
func (m Message) Saved() Message {
	m.Content, m.Reasoning = m.Text(), Reasoning{}
	return m
}

// Reasoning is what a model thought before a reply, in the forms in which providers
// want it back. It goes only to the model that made it.
type Reasoning struct {
	field   string // the name under which text arrived
	text    string
	blocks  []thinkingBlock
	details []reasoningDetail
	items   []item // of the Responses API, in order
	prefix  uint64 // a hash of everything before the message: signatures hold only while it does

	promptSize, promptTokens int // of the request behind the message, in bytes and by the server's count
}

// MaxImageBytes is the size limit of an image. It is 5 MiB in base64, the most that every provider takes.
const MaxImageBytes = 3840 << 10

// An Image is a picture for the model, in the bytes of its file. It is never decoded.
type Image struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data,omitempty"`
}

// ImageType returns the media type of a PNG, JPEG, GIF or WebP file, and "" for anything
// else. The file's first 16 bytes are enough.
func ImageType(start []byte) string {
	switch mediaType := http.DetectContentType(start); mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return mediaType
	}
	return ""
}

// NewImage checks the type and the size of an image file's content.
func NewImage(data []byte) (Image, error) {
	mediaType := ImageType(data)
	if mediaType == "" {
		return Image{}, errors.New("it is not a PNG, JPEG, GIF or WebP image: convert it to one of those")
	}
	if len(data) > MaxImageBytes {
		return Image{}, fmt.Errorf("the image is over the limit of %g MiB: scale it down or crop it", float64(MaxImageBytes)/(1<<20))
	}
	return Image{mediaType, data}, nil
}

// A Call is a model's request to run a tool.
type Call struct {
	ID        string          `json:"id"` // never empty; may hold any character
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`        // always valid JSON; {} if Broken
	Broken    bool            `json:"broken,omitempty"` // the arguments were cut or malformed: do not run it

	// Opaque signatures, which go back with the call to the model that made it.
	ExtraContent   json.RawMessage `json:"extraContent,omitempty"`
	ProviderFields json.RawMessage `json:"providerFields,omitempty"`
}

// A Tool is a function offered to the model. Parameters is a JSON Schema.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

// Usage counts tokens. Input includes those read from and written to the cache.
type Usage struct {
	Input      int     `json:"input,omitempty"`
	Output     int     `json:"output,omitempty"`
	CacheRead  int     `json:"cacheRead,omitempty"`
	CacheWrite int     `json:"cacheWrite,omitempty"`
	Cost       float64 `json:"cost,omitempty"` // in USD, if the endpoint reported it
}

// Plus returns the sum of u and v.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Cost + v.Cost}
}

// A Request is one model call.
type Request struct {
	Model, System string
	Messages      []Message
	Tools         []Tool
	NoCalls       bool // the tools are listed, but no call is allowed or returned
	MaxTokens     int
	Provider      string // from the catalogue; may be empty
	Traits        Traits // from the catalogue, or from an earlier Reply
	Local         Local  // from Client.Local
	Effort        string // one of Efforts, or "" for the model's own default
	CacheKey      string // the same for all requests of one conversation

	// These may be nil. They are called on the goroutine that called Chat.
	OnText   func(string)    // the text to display as it streams; a retry repeats none of it
	OnNotice func(string)    // retries and adaptations
	OnOutput func(bytes int) // anything generated, reasoning and arguments included
}

// Efforts lists the levels of reasoning effort, the lowest first. A model takes only some of them.
func Efforts() []string { return strings.Fields("none minimal low medium high xhigh max") }

// Traits say how a model is to be asked. A Client finds most of them out by itself, at the cost of a request.
type Traits struct {
	Responses    bool `json:"responses,omitempty"`    // it needs the Responses API
	Claude       bool `json:"claude,omitempty"`       // it caches only what is marked
	NoImages     bool `json:"noImages,omitempty"`     // it reads only text
	NestedEffort bool `json:"nestedEffort,omitempty"` // it takes effort in OpenRouter's form
}

// A Reply is the outcome of a Request.
type Reply struct {
	Message    Message
	Usage      Usage
	Wasted     Usage  // of attempts that failed
	Cut        bool   // the token cap ended it
	Refused    bool   // the model declined, or the provider's filter ended the reply
	Degenerate bool   // the text ends in one passage, repeated over and over
	Learned    Traits // Responses and Claude, as this call found them
}
