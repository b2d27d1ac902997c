package llm

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func png(data string) Image { return Image{"image/png", []byte(data)} }

func picture(data string) Message {
	return Message{Role: User, Content: "look", Images: []Image{png(data)}}
}

func TestNewImage(t *testing.T) {
	for data, want := range map[string]string{
		"\x89PNG\r\n\x1a\n":            "image/png",
		"\xff\xd8\xff\xe0":             "image/jpeg",
		"GIF89a":                       "image/gif",
		"RIFF\x00\x00\x00\x00WEBPVP8 ": "image/webp",
		"RIFF\x00\x00\x00\x00WAVE":     "not a PNG",
		"BM":                           "not a PNG",
		"":                             "not a PNG",
		"GIF89a" + strings.Repeat("x", MaxImageBytes): "limit of 3.75 MiB",
	} {
		image, err := NewImage([]byte(data))
		check(t, fmt.Sprint(image.MediaType, err), want)
	}
}

func TestImagesFollowTheResults(t *testing.T) {
	e := serve(t, says("Hi"))
	e.mustChat(t, ask(
		Message{Role: Assistant, Model: "m", Calls: []Call{{ID: "a", Name: "ls"}, {ID: "b", Name: "ls"}}},
		Message{Role: ToolResult, CallID: "a", Content: "one", Images: []Image{png("a"), png("")}},
		Message{Role: ToolResult, CallID: "b", Content: "two"},
	))
	check(t, e.last(), `"content":"one\n[An image is left out here: it is no longer kept.]"`,
		`"tool_call_id":"b"},{"role":"user","content":[{"type":"text","text":"[crucible] The images`, `{"type":"image_url","image_url":{"url":"data:image/png;base64,YQ=="}}]}]}`)
}

func TestRefusedImages(t *testing.T) {
	seen := Message{Role: Assistant, Content: "I see"}
	for name, c := range map[string]struct {
		refusal  http.HandlerFunc
		textOnly bool
	}{
		"llama.cpp":      {answers(500, `{"error":{"message":"image input is not supported - hint: provide the mmproj"}}`), true},
		"OpenAI":         {refuses("Invalid content type. image_url is only supported by certain models."), true},
		"OpenRouter":     {answers(404, `{"error":{"message":"No endpoints found that support image input"}}`), true},
		"vLLM":           {refuses("m is not a multimodal model"), true},
		"a damaged file": {refuses("Could not process image"), false},
		"a gateway":      {answers(413, "<html>"), false},
		"no reason":      {refuses("content must be a string"), false},
	} {
		t.Run(name, func(t *testing.T) {
			e := serve(t, c.refusal, says("Hi"))
			e.mustChat(t, ask(picture("a"), seen, picture("b")))
			e.mustChat(t, ask(picture("a"), seen, picture("b"), seen, picture("c")))
			if len(e.sent()) != 3 || len(e.notices) != 1 {
				t.Fatalf("%d requests, notices %q", len(e.sent()), e.notices)
			}
			if check(t, e.last(), `look\n[An image is left out here`, "!Yg=="); c.textOnly {
				check(t, e.last(), "!image_url")
			} else {
				check(t, e.last(), "YQ==", "Yw==")
			}
		})
	}
}
