package llm

import (
	"encoding/json"
	"slices"
)

// A part is a piece of a message's content in Chat Completions.
type part struct {
	Type         string          `json:"type"`
	Text         string          `json:"text,omitempty"`
	Image        *imageURL       `json:"image_url,omitempty"`
	CacheControl json.RawMessage `json:"cache_control,omitempty"`
}

type imageURL struct {
	URL string `json:"url"`
}

// chatMessages returns the history as Chat Completions takes it.
func (x *exchange) chatMessages() []wireMessage {
	messages := moveImagesOutOfResults(x.messages())
	if x.quirks.alternate {
		messages = alternate(messages)
	}
	marking := x.stream && x.quirks.claude && !x.quirks.noCacheMarks
	lastReply := len(messages) - 1
	for lastReply > 0 && messages[lastReply].Role != Assistant {
		lastReply--
	}
	for i := range messages {
		m := &messages[i]
		// A message keeps its form when the mark moves on.
		if len(m.images) > 0 || marking && m.Role != Assistant {
			parts := m.parts()
			// Claude caches only up to a mark, and looks back only a little way from one. So the
			// system message, the end of the last request and the end of this one each get a mark.
			if marking && (i == 0 || i == lastReply-1 || i == len(messages)-1) {
				parts[len(parts)-1].CacheControl = []byte(`{"type":"ephemeral"}`)
			}
			m.Content = parts
		} else if m.text != "" {
			m.Content = m.text
		}
	}
	return messages
}

func (m wireMessage) parts() (parts []part) {
	if !isBlank(m.text) || len(m.images) == 0 {
		parts = append(parts, part{Type: "text", Text: m.text})
	}
	for _, image := range m.images {
		parts = append(parts, part{Type: "image_url", Image: &imageURL{image.url()}})
	}
	return parts
}

// moveImagesOutOfResults puts the images of a step's results in a user message after them, as a
// result may hold only text.
func moveImagesOutOfResults(messages []wireMessage) []wireMessage {
	var images []Image
	for i := 0; i < len(messages); i++ {
		if messages[i].Role != ToolResult {
			continue
		}
		images, messages[i].images = append(images, messages[i].images...), nil
		if lastResult := i+1 == len(messages) || messages[i+1].Role != ToolResult; lastResult && images != nil {
			messages = slices.Insert(messages, i+1, wireMessage{Role: User, text: "The images in the tool results above, in order:", images: images})
			images = nil
		}
	}
	return messages
}

// alternate suits a template in which user and assistant take turns, and calls and their results
// do not count. It joins neighbours of one role, and puts a few words where a turn is missing.
func alternate(messages []wireMessage) (out []wireMessage) {
	spoke := Assistant // so that the user is due
	for _, m := range messages {
		last := len(out) - 1
		switch {
		case m.Role != User && m.Role != Assistant || len(m.Calls) > 0:
		case m.Role != spoke:
			spoke = m.Role
		case last >= 0 && out[last].Role == m.Role:
			out[last].text += "\n\n" + m.text
			out[last].images, out[last].items = slices.Concat(out[last].images, m.images), nil
			continue
		case m.Role == User:
			out = append(out, wireMessage{Role: Assistant, text: "I have the results."})
		default:
			out = append(out, wireMessage{Role: User, text: "Go on."})
		}
		out = append(out, m)
	}
	return out
}
