package models

import (
	"encoding/base64"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// pixel is a GIF of one pixel.
const pixel = "GIF89a\x01\x00\x01\x00\x00\x00\x00,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;"

func hasPixel(r llmtest.Request) bool {
	return strings.Contains(string(r.Body), "data:image/gif;base64,"+base64.StdEncoding.EncodeToString([]byte(pixel)))
}

func TestImagesOutliveAResumeAndARefusal(t *testing.T) {
	t.Parallel()
	w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.Model == "blind" && hasPixel(r):
			return llmtest.Fail(500, "image input is not supported")
		case len(r.Messages) == 2:
			return llmtest.Call("read_file", `{"path":"shot.txt"}`)
		}
		return llmtest.Text("seen")
	})
	w.Write("shot.txt", pixel)
	for _, api := range []string{"chat", "responses"} {
		w.Config(`{"api": "` + api + `"}`)
		if w.Run("--continue", "-p", "look").Succeeded(); !hasPixel(w.LastRequest()) {
			t.Errorf("no image went by %s: %s", api, w.LastRequest().Body)
		}
		harness.Contains(t, w.Run("--model", "blind", "--continue", "-p", "again").Succeeded().Stderr, "does not take images")
		harness.Contains(t, string(w.LastRequest().Body), "An image is left out")
	}
}
