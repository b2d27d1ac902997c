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

	"crucible/agent/tool/charset"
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

	path   string
	bounds bounds
}

// Skills returns the skills in order of name, and for each one left out its path and the reason.
func (p Places) Skills() (skills []Skill, skipped []string) {
	entries, skipped := p.entries("skills")
	found := candidates(entries)
	var readers sync.WaitGroup
	for batch := range slices.Chunk(found, 32) { // the first request waits for this
		readers.Go(func() {
			buffer := make([]byte, 8*usualHead)
			for i := range batch {
				batch[i].err = batch[i].describe(buffer)
			}
		})
	}
	readers.Wait()
	taken := map[string]bool{}
	for _, c := range found { // NAME comes before NAME.md, so the folder wins
		switch {
		case taken[c.Name]:
		case c.err != nil:
			skipped = append(skipped, about(c.path, c.err).Error())
		default:
			skills, taken[c.Name] = append(skills, c.Skill), true
		}
	}
	slices.SortFunc(skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return skills, skipped
}

// A candidate is an entry that looks like a skill: a Markdown file, or a folder that may hold one.
type candidate struct {
	Skill
	entry    entry
	ordinary bool  // it is no link and is not hidden, so a quick read will do
	err      error // why it is not a skill
}

func candidates(entries []entry) (found []candidate) {
	for _, e := range entries {
		s, target := Skill{Name: e.Name(), Scope: e.scope, Dir: e.path, path: e.path, bounds: e.bounds}, e.target
		if isMarkdown(e.Name()) && !e.IsDir() && e.stem() != "README" {
			s.Name, s.Dir = e.stem(), e.dir
		} else if e.IsDir() || !e.Type().IsRegular() && !isMarkdown(e.Name()) {
			s.path, target = s.path+"/"+skillFile, target+"/"+skillFile
		} else {
			continue
		}
		ordinary := e.Type()&fs.ModeSymlink == 0 && !e.hide(s.path) && (target == s.path || !e.hide(target))
		found = append(found, candidate{Skill: s, entry: e, ordinary: ordinary})
	}
	return found
}

func isMarkdown(name string) bool { return strings.EqualFold(filepath.Ext(name), ".md") }

// describe reads the description, from as short a head as will do. The last try is the costly
// one, which resolves links and says why a skill is broken.
func (c *candidate) describe(buffer []byte) error {
	if err := checkName(c.Name); err != nil {
		return err
	}
	for size := usualHead; c.ordinary && size <= len(buffer); size *= 8 {
		head, more, err := readHead(c.path, buffer[:size])
		if d, unparsed := parseDocument(head, more); err == nil && unparsed == nil {
			c.Description = d.description
			return nil
		}
	}
	d, err := readDocument(c.path, c.bounds, maxFrontMatter)
	c.Description = d.description
	return err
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
	d, err := readDocument(s.path, s.bounds, maxFrontMatter+2*limit+2) // UTF-16 takes twice the room
	if err != nil {
		return "", about(s.path, err)
	}
	body := strings.TrimRight(d.body, " \t\n")
	if len(body) > limit {
		body = charset.Cut(body, limit)
		if end := strings.LastIndexByte(body, '\n'); end > limit/2 {
			body = body[:end+1]
		}
		body += fmt.Sprintf("\n[The skill is cut at %d KB. Read the rest with read_file: %s, offset %d.]",
			limit/1000, s.path, d.bodyLine+strings.Count(body, "\n"))
	}
	return fmt.Sprintf("Skill %s, whose folder is %s\n\n%s", s.Name, s.Dir, cmp.Or(strings.TrimLeft(body, "\n"), d.description)), nil
}

func readDocument(path string, within bounds, limit int) (document, error) {
	head, more, err := within.read(path, make([]byte, limit))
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
