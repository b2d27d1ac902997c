package skill

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"crucible/agent/internal/disk"
	"crucible/agent/skill/yaml"
	"crucible/agent/tool/charset"
	"crucible/store/jsonc"
)

const skillFile = "SKILL.md"

// Limits, in bytes.
const (
	usualHead      = 1 << 10 // read at start-up, unless the front matter is longer
	maxFrontMatter = 64 << 10
	maxBody        = 28_000 // fits a tool result
	maxPrompt      = 64_000
	maxList        = 32_000
	maxDescription = 1024
	minDescription = 60
)

// A Skill is a file of instructions.
type Skill struct {
	Name        string // of its file or folder
	Description string // on one line
	Scope       string // "project" or "user"
	Dir         string // the folder that its relative paths start from
	Path        string
	Manual      bool // only the user runs it, and the model is not told of it

	folder folder
}

// Skills returns the skills in order of name, and for each one left out its path and the reason.
func (p Places) Skills() (skills []Skill, skipped []string) {
	const batch = 32
	entries, skipped := p.entries("skills")
	heads, errs := make([]document, len(entries)), make([]error, len(entries))
	var readers sync.WaitGroup
	for first := 0; first < len(entries); first += batch { // the first request waits for this
		readers.Go(func() {
			buffer := make([]byte, 8*usualHead)
			for i := first; i < min(first+batch, len(entries)); i++ {
				heads[i], errs[i] = entries[i].describe(buffer)
			}
		})
	}
	readers.Wait()
	taken := make(map[string]bool, len(entries))
	for i, e := range entries { // NAME comes before NAME.md, so the folder wins
		if !taken[e.name] && errs[i] != nil {
			skipped = append(skipped, about(e.file, errs[i]).Error())
		} else if !taken[e.name] {
			found := Skill{e.name, heads[i].description, e.scope, filepath.Dir(e.file), e.file, heads[i].manual || e.commands, e.folder}
			skills, taken[e.name] = append(slices.Grow(skills, len(entries)-i), found), true
		}
	}
	slices.SortFunc(skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return skills, skipped
}

func isMarkdown(name string) bool { return strings.EqualFold(filepath.Ext(name), ".md") }

// describe reads the description, from as short a head as will do. The last try is the costly
// one, which resolves links and says why a skill is broken.
func (e *entry) describe(buffer []byte) (document, error) {
	if err := checkName(e.name); err != nil {
		return document{}, err
	}
	for size := usualHead; e.Type()&fs.ModeSymlink == 0 && size <= len(buffer); size *= 8 {
		head, more, err := e.read(e.file, e.target, buffer[:size])
		if d, unparsed := parseDocument(head, more); err == nil && unparsed == nil {
			return d, nil
		}
	}
	e.file = disk.AnyCase(e.file)
	return e.readDocument(e.file, maxFrontMatter)
}

// Body returns the instructions as they are on disk now, after a line that names the skill and its
// folder. It fits a tool result: a longer text is cut, and ends by saying where the rest is.
func (s Skill) Body() (string, error) { return s.instructions(maxBody) }

// Prompt returns the message that "/NAME args" sends. The arguments replace $ARGUMENTS, or else
// follow the instructions.
func (s Skill) Prompt(args string) (string, error) {
	text, err := s.instructions(maxPrompt)
	if err != nil {
		return "", err
	}
	if args = strings.TrimSpace(args); strings.Contains(text, "$ARGUMENTS") {
		text = strings.ReplaceAll(text, "$ARGUMENTS", args)
	} else if args != "" {
		text += "\n\nArguments: " + args
	}
	return "Follow this skill now.\n" + text, nil
}

func (s Skill) instructions(limit int) (string, error) {
	d, err := s.folder.readDocument(s.Path, maxFrontMatter+2*limit+2) // UTF-16 takes twice the room
	if err != nil {
		return "", about(s.Path, err)
	}
	body := strings.TrimRight(d.body, " \t\n")
	if len(body) > limit {
		body = charset.Cut(body, limit)
		if end := strings.LastIndexByte(body, '\n'); end > limit/2 {
			body = body[:end+1]
		}
		body += fmt.Sprintf("\n[The skill is cut at %d KB. Read the rest with read_file: %s, offset %d.]",
			limit/1000, s.Path, d.bodyLine+strings.Count(body, "\n"))
	}
	return fmt.Sprintf("Skill %s, whose folder is %s\n\n%s", s.Name, s.Dir, cmp.Or(strings.TrimLeft(body, "\n"), d.description)), nil
}

func (f folder) readDocument(path string, limit int) (document, error) {
	head, more, err := f.read(path, "", make([]byte, limit))
	if errors.Is(err, fs.ErrNotExist) && exists(path) {
		return document{}, errors.New("the link leads nowhere")
	} else if err != nil {
		return document{}, err
	}
	return parseDocument(head, more)
}

// Describe returns the part of the system message that lists the skills, or "" if there are none.
// To keep to its limit it shortens the longest descriptions first, and only then leaves skills
// out. If it did either, cut is a notice for the user.
func Describe(skills []Skill) (text, cut string) {
	if len(skills) == 0 {
		return "", ""
	}
	size := func(each int) (total int) {
		for _, s := range skills {
			total += len("- : …\n") + len(s.Name) + min(len(s.Description), each)
		}
		return total
	}
	each := maxDescription
	for each > minDescription && size(each) > maxList {
		each = max(each*9/10, minDescription)
	}
	var list strings.Builder
	list.Grow(min(size(each), maxList))
	shortened, listed := 0, 0
	for _, s := range skills {
		description := charset.Cut(s.Description, each)
		if list.Len()+len("- : …\n")+len(s.Name)+len(description) > maxList {
			fmt.Fprintf(&list, "(%d more skills are not listed. They load by name.)\n", len(skills)-listed)
			break
		}
		if listed++; description != s.Description {
			description, shortened = description+"…", shortened+1
		}
		fmt.Fprintf(&list, "- %s: %s\n", s.Name, description)
	}
	if listed < len(skills) {
		cut = fmt.Sprintf("the list of skills is cut at %d KB: the model sees %d of %d, and /NAME runs any", maxList/1000, listed, len(skills))
	} else if shortened > 0 {
		cut = fmt.Sprintf("the model sees %d of %d skill descriptions cut to %d bytes (the limits are %d bytes each and %d KB in all)",
			shortened, len(skills), each, maxDescription, maxList/1000)
	}
	return "Skills are instructions for certain tasks. When a task fits one of these, call load_skill with its name first.\n" + list.String(), cut
}

// A document is a skill's file, or the head of it.
type document struct {
	name, description string
	body              string
	bodyLine          int
	manual            bool
}

// parseDocument splits a file at its front matter; more says that data is only its head. Without
// a description, the first line of the instructions stands in.
func parseDocument(data []byte, more bool) (d document, err error) {
	text := strings.ReplaceAll(strings.ReplaceAll(jsonc.Text(data), "\r\n", "\n"), "\r", "\n")
	if strings.Contains(charset.Cut(text, 512), "\x00") {
		return d, errors.New("it is not a text file")
	}
	text = strings.ReplaceAll(text, "\x00", "")
	d.body = text
	if first, rest, _ := strings.Cut(strings.TrimLeft(text, " \t\n\ufeff"), "\n"); isDivider(first, "-") {
		front, closed := rest, false
		d.body = rest
		for line := range strings.Lines(rest) {
			front, d.body = rest[:len(rest)-len(d.body)], d.body[len(line):]
			if closed = (isDivider(line, "-") || isDivider(line, ".")) && (!more || strings.HasSuffix(line, "\n")); closed {
				break
			}
		}
		if !closed && more {
			return d, fmt.Errorf("the front matter is not closed by a --- line within %d KB", maxFrontMatter>>10)
		} else if !closed {
			return d, errors.New("the front matter is never closed by a --- line")
		}
		root, _ := yaml.Parse(front) // empty if it is not YAML, which field allows for
		d.name, _ = field(root, front, "name")
		manual, _ := field(root, front, "disable-model-invocation")
		d.manual = strings.EqualFold(manual, "true")
		if d.description, err = field(root, front, "description"); err != nil {
			return d, err
		}
	}
	d.bodyLine = 1 + strings.Count(text[:len(text)-len(d.body)], "\n")
	if d.description == "" {
		first, _, whole := strings.Cut(strings.TrimLeft(d.body, "# \t\n"), "\n")
		if more && !whole && len(data) < maxFrontMatter {
			return d, errors.New("the head is too short")
		}
		if d.description = oneLine(charset.Cut(first, maxDescription)); d.description == "" {
			return d, errors.New("it has neither a description nor instructions")
		}
	}
	return d, nil
}

func isDivider(line, sign string) bool {
	line = strings.TrimRight(line, " \t\n")
	return len(line) >= 3 && strings.Trim(line, sign) == ""
}

// field returns a top-level value of the front matter, on one line. Much published front matter is
// not YAML: a colon in plain text, a stray quote in some other key. So where the whole does not
// give the value as text, its own lines are tried alone, and then taken as they stand.
func field(root yaml.Node, front, key string) (string, error) {
	for _, item := range root.Items {
		if item.Key == key && item.Kind == yaml.Text {
			return oneLine(item.Text), nil
		}
	}
	value := linesOf(front, key)
	if value == "" {
		return "", nil
	}
	if alone, err := yaml.Parse("key: " + value); err == nil && alone.Items[0].Kind == yaml.Text {
		return oneLine(alone.Items[0].Text), nil
	} else if err == nil && alone.Items[0].Kind == yaml.Null {
		return "", nil
	}
	if header, rest, _ := strings.Cut(value, "\n"); strings.Trim(header, " \t|>+-") == "" {
		value = rest
	}
	value = oneLine(value)
	if value != "" && (value[0] == '"' || value[0] == '\'') {
		switch closing := strings.LastIndexByte(value, value[0]); closing {
		case 0:
			return "", fmt.Errorf("the quote that opens the %s is never closed", key)
		case len(value) - 1:
			value = value[1:closing]
		}
	}
	return value, nil
}

// linesOf returns what follows a top-level key, up to the next one, with further lines indented.
func linesOf(front, key string) string {
	var value strings.Builder
	margin, found := -1, false
	for line := range strings.Lines(front) {
		text := strings.TrimLeft(line, " \t")
		indent := len(line) - len(text)
		name, rest, isKey := strings.Cut(text, ":")
		name = strings.Trim(name, `"' `)
		isKey = isKey && !strings.ContainsAny(name, " #")
		if isKey && margin < 0 {
			margin = indent
		}
		switch top := indent <= margin; {
		case top && isKey && found:
			return value.String()
		case top && isKey && strings.EqualFold(name, key):
			found = true
			value.WriteString(rest)
		case found && !(top && strings.HasPrefix(text, "#")):
			value.WriteString(" " + line)
		}
	}
	return value.String()
}

func oneLine(text string) string {
	isOtherSpace := func(r rune) bool { return r != ' ' && unicode.IsSpace(r) }
	if text = strings.TrimSpace(text); strings.Contains(text, "  ") || strings.ContainsFunc(text, isOtherSpace) {
		return strings.Join(strings.Fields(text), " ")
	}
	return text // most are like this, and splitting them would delay the first request
}
