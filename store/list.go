package store

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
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
	Size       int64 // of its file, without the contents that it keeps
}

// Sessions returns up to limit sessions that have had a turn, the latest first.
func (p Project) Sessions(limit int) (listed []SessionInfo, err error) {
	all, err := p.sessionFiles()
	for _, info := range all {
		if len(listed) == limit {
			break
		}
		if _, info.Prompt = p.head(info.ID); info.Prompt != "" {
			listed = append(listed, info)
		}
	}
	return listed, err
}

func (p Project) sessionFiles() (all []SessionInfo, err error) {
	entries, err := os.ReadDir(p.dir)
	if err != nil && !isAbsent(err) {
		return nil, err
	}
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".jsonl"); ok {
			if info, err := entry.Info(); err == nil {
				all = append(all, SessionInfo{ID: id, Updated: p.lastUse(id, info), Size: info.Size()})
			}
		}
	}
	slices.Reverse(all) // ids sort by age, which settles equal times
	slices.SortStableFunc(all, func(a, b SessionInfo) int { return b.Updated.Compare(a.Updated) })
	// The times cannot tell if the clock has been set back, or if they lie within one tick of it.
	used, _ := os.ReadFile(p.path("used"))
	i := slices.IndexFunc(all, func(info SessionInfo) bool { return info.ID == string(used) })
	if i > 0 && (all[0].Updated.After(time.Now()) || all[0].Updated.Sub(all[i].Updated) < 20*time.Millisecond) {
		all = slices.Concat(all[i:i+1], all[:i], all[i+1:])
	}
	return all, nil
}

// lastUse returns the time of a session's last record, unless its file is older. A copy or a touch
// can make a file newer.
func (p Project) lastUse(id string, info fs.FileInfo) time.Time {
	file, err := p.openSessionFile(id, os.O_RDONLY)
	if err != nil {
		return info.ModTime()
	}
	defer file.Close()
	const mark = `","time":"`
	block := make([]byte, 4<<10)
	for end := info.Size(); end > 0; end -= int64(len(block)) - 100 { // blocks overlap by more than a mark and a time
		n, _ := file.ReadAt(block, max(0, end-int64(len(block))))
		for rest := block[:n]; bytes.Contains(rest, []byte("\n{")); {
			start := bytes.LastIndex(rest, []byte("\n{"))
			_, stamp, _ := bytes.Cut(rest[start:], []byte(mark))
			stamp, _, _ = bytes.Cut(stamp, []byte(`"`))
			if last, err := time.Parse(time.RFC3339, string(stamp)); err == nil {
				return slices.MinFunc([]time.Time{last, info.ModTime()}, time.Time.Compare)
			}
			rest = rest[:start]
		}
	}
	return info.ModTime()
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
func (h Home) Projects() []Project {
	return slices.DeleteFunc(h.AllProjects(), func(p Project) bool { return p.Root == "" })
}

// AllProjects also returns those without a session that names them. Their Root is empty.
func (h Home) AllProjects() (projects []Project) {
	folders, _ := os.ReadDir(h.Path("projects"))
	for _, folder := range folders {
		p := Project{dir: h.Path("projects/" + folder.Name())}
		if latest, _ := p.Sessions(1); len(latest) > 0 {
			p.Root, _ = p.head(latest[0].ID)
		}
		if folder.IsDir() {
			projects = append(projects, p)
		}
	}
	return projects
}
