package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

// A page is a Markdown file of the manual.
type page struct {
	name   string   // the path from the top of the checkout
	prose  []string // the lines outside code blocks
	blocks []block
}

// A block is a fenced code block.
type block struct {
	language string
	line     int // of the opening fence
	lines    []string
}

// readManual returns the README, and then the pages of docs/.
func readManual(t *testing.T) (pages []page) {
	t.Helper()
	root := harness.Checkout()
	docs, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	for _, path := range append([]string{filepath.Join(root, "README.md")}, docs...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, parsePage(t, strings.TrimPrefix(path, root+"/"), string(text)))
	}
	return pages
}

func parsePage(t *testing.T, name, text string) page {
	t.Helper()
	p := page{name: name}
	var open block
	var indent, fence string // of the open block
	for i, line := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		bare := strings.TrimSpace(line)
		switch {
		case fence != "" && bare == fence:
			p.blocks, fence = append(p.blocks, open), ""
		case fence != "":
			open.lines = append(open.lines, strings.TrimPrefix(line, indent))
		case strings.HasPrefix(bare, "```"):
			open = block{language: strings.TrimLeft(bare, "`"), line: i + 1}
			indent, _, _ = strings.Cut(line, "`")
			fence = strings.TrimSuffix(bare, open.language)
		default:
			p.prose = append(p.prose, line)
		}
	}
	if fence != "" {
		t.Fatalf("%s:%d: this code block is never closed", name, open.line)
	}
	return p
}
