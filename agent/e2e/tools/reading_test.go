package tools

import (
	"fmt"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

func TestReadingAndSearching(t *testing.T) {
	t.Parallel()
	read := func(path string, more ...any) llmtest.Reply {
		return harness.CallWith("read_file", append([]any{"path", path}, more...)...)
	}
	w := filesWorld(t, read("gbk"), harness.CallWith("grep", "pattern", "hello"), harness.CallWith("grep", "pattern", "word"),
		read("log", "offset", -2), read("log", "offset", -500, "limit", 1), harness.CallWith("ls"), read("large.png"), read("picture.txt"))
	const png = "\x89PNG\r\n\x1a\n\x00"
	w.Write("gbk", "hello \xC4\xE3\xBA\xC3\n")
	w.Write("wide", "\xFF\xFEw\x00o\x00r\x00d\x00")
	w.Write("log", numbered("entry %d\n", 100))
	w.Write("picture.txt", png)
	w.Write("large.png", png+strings.Repeat("x", 4<<20))
	harness.WantResults(t, w.Stream("-p", "go").Succeeded(), "encoding is unknown", "encoding is unknown",
		"[skipped 1 UTF-16 file; iconv -f UTF-16 converts one]\n[skipped 2 binary files]", "99\tentry 99\n100\tentry 100",
		"1\tentry 1\n[cut", "gbk\t11\n", "!above the limit", "image/png")
	harness.Contains(t, string(w.LastRequest().Body), "data:image/png;base64,iVBORw0KGgoA")
}

func TestALongGrepReachesEveryFile(t *testing.T) {
	t.Parallel()
	w := filesWorld(t, harness.CallWith("grep", "pattern", "needle", "context", 2), harness.CallWith("grep", "pattern", "needle", "path", "a0"))
	for i := range 20 {
		w.Write(fmt.Sprint("a", i), numbered("a needle in line %d of many\nhay\n", 3000))
	}
	w.Write("z", "hay\nthe needle that matters\n")
	w.Run("-p", "go").Succeeded()
	told := filesTold(w)
	harness.Contains(t, told[0], "a19: 3000 matching lines\na19:1:a needle in line 1 of many\na19:3:", "z:2:the needle that matters", "60001 matching lines in 21 files")
	harness.Contains(t, told[1], "a0: 3000 matching lines", "a0:99:")
	if max(len(told[0]), len(told[1])) > 8000 {
		t.Errorf("the results have %d and %d bytes", len(told[0]), len(told[1]))
	}
}
