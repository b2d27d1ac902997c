package llm

import (
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Reasoning is what a model thought before a reply, in the forms in which providers
// want it back. It goes only to the model that made it.
type Reasoning struct {
	field   string // the name under which text arrived
	text    string
	blocks  []thinkingBlock
	details []reasoningDetail
	items   []outputItem // of the Responses API, in order
	prefix  uint64       // a hash of everything before the message: signatures hold only while it does

	promptSize, promptTokens int // of the request behind the message, in bytes and by the server's count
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

const (
	thinkOpen  = "<think>"
	thinkClose = "</think>"
	blanks     = " \t\r\n"
)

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

// A display passes on a reply's text, leaving out reasoning and what an earlier attempt has shown.
type display struct {
	show    func(string)
	shown   []byte
	matched int  // how much of shown this attempt has said
	begun   bool // this attempt has come to its answer
	thought bool // it has passed a closing tag
}

// follow shows the latest piece of content, once it is certain that the answer has begun.
func (d *display) follow(content, piece string) {
	if d.begun {
		d.write(piece)
		return
	}
	if isBlank(piece) {
		return
	}
	start := strings.TrimLeft(content, blanks)
	d.thought = d.thought || strings.Contains(content[max(0, len(content)-len(piece)-len(thinkClose)):], thinkClose)
	if d.thought || !strings.HasPrefix(start, thinkOpen) && !strings.HasPrefix(thinkOpen, start) {
		d.begin(content)
	}
}

func (d *display) begin(content string) {
	text := Message{Role: Assistant, Content: content}.Text()
	d.begun = text != ""
	d.write(text)
}

func (d *display) write(text string) {
	for text != "" && d.matched < len(d.shown) && text[0] == d.shown[d.matched] {
		text, d.matched = text[1:], d.matched+1
	}
	if text == "" {
		return
	}
	fresh := text
	if d.matched < len(d.shown) {
		// This attempt says something else: go on in a new paragraph, from the word that differs.
		same := string(d.shown[:d.matched])
		fresh = "\n\n" + same[strings.LastIndexAny(same, blanks)+1:] + text
	}
	d.shown = append(d.shown[:d.matched], text...)
	d.matched = len(d.shown)
	if d.show != nil {
		d.show(fresh)
	}
}
