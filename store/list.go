package store

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
)

// SessionInfo describes a session in a list.
type SessionInfo struct {
	ID, Prompt string
	Updated    time.Time
}

// Sessions returns up to limit sessions that have had a turn, the latest first.
func (p Project) Sessions(limit int) ([]SessionInfo, error) {
	entries, err := os.ReadDir(p.dir)
	if err != nil && !isAbsent(err) {
		return nil, err
	}
	var all, listed []SessionInfo
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".jsonl"); ok {
			if info, err := entry.Info(); err == nil {
				all = append(all, SessionInfo{ID: id, Updated: info.ModTime()})
			}
		}
	}
	slices.Reverse(all) // ids sort by age, which settles equal times
	slices.SortStableFunc(all, func(a, b SessionInfo) int { return b.Updated.Compare(a.Updated) })
	for _, info := range all {
		if len(listed) == limit {
			break
		}
		if _, info.Prompt = p.head(info.ID); info.Prompt != "" {
			listed = append(listed, info)
		}
	}
	return listed, nil
}

// head returns a session's project and its first prompt, which is "" if the session is empty.
func (p Project) head(id string) (root, prompt string) {
	const unreadable = "(the first prompt cannot be read)"
	file, err := p.openSessionFile(id, os.O_RDONLY)
	if err != nil {
		return "", unreadable
	}
	defer file.Close()
	spoke := false
	damaged, err := scan(io.NewSectionReader(file, 0, 8<<10), 0, func(r record) {
		root, prompt, spoke = cmp.Or(root, r.Project), cmp.Or(prompt, r.Prompt), spoke || r.Type != "session"
	}, "session", "turn", "message")
	if prompt == "" && (spoke || damaged > 0 || err != nil) {
		prompt = unreadable
	}
	return root, prompt
}

// Abridge returns text as one line of at most limit characters, with … where it was cut.
func Abridge(text string, limit int) string {
	var line []rune
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		if len(line) > 0 {
			line = append(line, ' ')
		}
		line = append(line, []rune(word[:min(len(word), 4*limit+4)])...)
		if len(line) > limit {
			return string(line[:limit-1]) + "…"
		}
	}
	return string(line)
}

// Projects returns every project that has a session in this home.
func (h Home) Projects() (projects []Project) {
	folders, _ := os.ReadDir(h.Path("projects"))
	for _, folder := range folders {
		p := Project{dir: h.Path("projects/" + folder.Name())}
		if latest, _ := p.Sessions(1); len(latest) > 0 {
			p.Root, _ = p.head(latest[0].ID)
		}
		if p.Root != "" {
			projects = append(projects, p)
		}
	}
	return projects
}
