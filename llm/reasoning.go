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

// A thinkFilter leaves a <think> block out of a reply as it streams, holding back what may be part of a tag.
type thinkFilter struct {
	state int
	held  string
}

const (
	beforeText = iota
	thinking
	afterThinking
	inText
)

func (f *thinkFilter) write(piece string) (visible string) {
	piece, f.held = f.held+piece, ""
	if f.state == beforeText {
		trimmed := strings.TrimLeft(piece, blanks)
		if thought, opened := strings.CutPrefix(trimmed, thinkOpen); opened {
			piece, f.state = thought, thinking
		} else if strings.HasPrefix(thinkOpen, trimmed) {
			f.held = piece
			return ""
		} else {
			f.state = inText
		}
	}
	if f.state == thinking {
		_, text, closed := strings.Cut(piece, thinkClose)
		if !closed {
			f.held = piece[max(0, len(piece)-len(thinkClose)):]
			return ""
		}
		piece, f.state = text, afterThinking
	}
	if f.state == afterThinking {
		if piece = strings.TrimLeft(piece, blanks); piece != "" {
			f.state = inText
		}
	}
	return piece
}

// flush returns what was held back as the start of a tag that never came.
func (f *thinkFilter) flush() string {
	if f.state != beforeText {
		return ""
	}
	return f.held
}
