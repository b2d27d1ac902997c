package manual

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"crucible/agent/e2e/internal/harness"
)

var (
	codeSpan    = regexp.MustCompile("``.*?``|`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)]*)\)`)
	heading     = regexp.MustCompile(`^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, fault := range brokenLinks(readManual(t)) {
		t.Error(fault)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	text := "# The `--look` flag's use\n## Limits\n## Limits\n```sh\n# Comment\n```\n" +
		"[a](#the---look-flags-use) [b](a.md#limits-1) [c](../go.mod) [d](https://example.com) `[e](code)`\n" +
		"[f](gone.md) [g\ng](#comment) [h](a.md#Limits)"
	got := brokenLinks([]page{parsePage(t, "docs/a.md", text)})
	want := []string{
		"docs/a.md: there is no file docs/gone.md",
		"docs/a.md: docs/a.md has no heading #comment",
		"docs/a.md: docs/a.md has no heading #Limits",
	}
	if !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	pages := readManual(t)
	readme := pages[0]
	// A mention in passing is not enough: the link must be in a table.
	readme.prose = slices.DeleteFunc(readme.prose, func(line string) bool { return !strings.HasPrefix(line, "|") })
	for _, p := range pages[1:] {
		if !slices.Contains(readme.links(), p.name) {
			t.Errorf("the README's table of pages lacks %s", p.name)
		}
	}
}

func brokenLinks(pages []page) (faults []string) {
	anchors := map[string][]string{}
	for _, p := range pages {
		anchors[p.name] = p.anchors()
	}
	for _, p := range pages {
		for _, target := range p.links() {
			file, anchor, hasAnchor := strings.Cut(target, "#")
			if file == "" {
				file = path.Base(p.name)
			}
			file = path.Join(path.Dir(p.name), file)
			_, isPage := anchors[file]
			if _, err := os.Stat(filepath.Join(harness.Checkout(), file)); err != nil && !isPage {
				faults = append(faults, fmt.Sprintf("%s: there is no file %s", p.name, file))
			} else if hasAnchor && !slices.Contains(anchors[file], anchor) {
				faults = append(faults, fmt.Sprintf("%s: %s has no heading #%s", p.name, file, anchor))
			}
		}
	}
	return faults
}

// links returns the targets of a page's links, but not those on the web.
func (p page) links() (targets []string) {
	text := codeSpan.ReplaceAllString(strings.Join(p.prose, "\n"), "")
	for _, match := range link.FindAllStringSubmatch(text, -1) {
		if !strings.Contains(match[1], "://") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

// anchors returns the names that GitHub gives to a page's headings.
func (p page) anchors() (names []string) {
	seen := map[string]int{}
	for _, line := range p.prose {
		match := heading.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		seen[name]++
		if seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}
