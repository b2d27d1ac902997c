//go:build interop

package tools

import (
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
	"crucible/llm/llmtest"
)

// The manuals come from Debian's git-doc and python3-doc. The model is a script that reads each
// page to its end, by the offsets that the results name.
func TestInteropFetchRealManuals(t *testing.T) {
	const manuals = "/usr/share/doc/"
	site, rule := fetchServer(t, http.StripPrefix("/", http.FileServer(http.Dir(manuals))))
	more := regexp.MustCompile(`\n\[cut: .* offset=(\d+) for more\]$`)
	for page, c := range map[string]struct{ kept, dropped []string }{
		"git-doc/git-commit.html": {
			kept: []string{
				"\n## SYNOPSIS\n\n```\ngit commit [-a | --interactive | --patch]", "\n1. by using [git-add(1)](" + site + "/git-doc/git-add.html)",
				"\n--amend\n", "```\n$ edit hello.c\n$ git rm goodbye.c\n", "\n## SEE ALSO\n",
			},
			dropped: []string{"font-family", "asciidoc.install", "Last updated", "&lt;"},
		},
		"git-doc/user-manual.html": {kept: []string{"Git User Manual", "$ git bisect start\n", "Notes and todo list for this manual"}},
		"python3-doc/html/library/json.html": {
			kept: []string{
				"\n# `json` — JSON encoder and decoder\n", "```\n>>> import json\n>>> json.dumps(", "\n## Encoders and Decoders\n",
				"| JSON | Python |\n  | --- | --- |\n  | object | dict |\n", "(" + site + "/python3-doc/html/library/pickle.html#module-pickle)",
			},
			dropped: []string{"¶", "Previous topic", "Table of Contents", "Show Source", "Copyright", "@media"},
		},
		"python3-doc/html/library/stdtypes.html": {
			kept:    []string{"| `x + y` | sum of x and y |", "| `x \\| y` |", "\n## Special Attributes\n"},
			dropped: []string{"Next topic"},
		},
	} {
		t.Run(page, func(t *testing.T) {
			source, err := os.ReadFile(manuals + page)
			if err != nil {
				t.Fatalf("a manual is missing; run make interop: %v", err)
			}
			w := harness.NewWorld(t, func(r llmtest.Request) llmtest.Reply {
				offset := 0
				if cut := more.FindStringSubmatch(r.Last().Content); cut != nil {
					offset, _ = strconv.Atoi(cut[1])
				} else if r.Last().Role == "tool" {
					return llmtest.Text("done")
				}
				return harness.CallWith("fetch_url", "url", site+"/"+page, "offset", offset)
			})
			w.Run("-p", "read the manual", "--allow", rule).Succeeded()
			var text string
			for _, part := range filesTold(w) {
				text += more.ReplaceAllString(part, "")
			}
			harness.Contains(t, text, c.kept...)
			harness.Lacks(t, text, append(c.dropped, "<div", "<span")...)
			if strings.Count(text, "```")%2 != 0 {
				t.Error("a code block is left open")
			}
			t.Logf("%d bytes of HTML gave %d of text", len(source), len(text))
		})
	}
}
