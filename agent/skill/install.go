package skill

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crucible/store/jsonc"
)

const originFile = ".install.json"

// InstallOptions are the flags of "skill install".
type InstallOptions struct {
	Path  string // a folder of the source, or the name of one of its skills
	Force bool   // replace a skill of the same name
}

// Install copies one skill from source: owner/repo on GitHub or a git URL, each with an optional
// @ref, or a local path, which is relative to the working directory. It runs nothing from the
// source, and on failure leaves what was there. The copy goes to the home if p has one.
func (p Places) Install(ctx context.Context, source string, options InstallOptions) (report string, err error) {
	from, err := parseSource(source)
	if err != nil {
		return "", err
	}
	from.Path = cmp.Or(options.Path, from.Path)
	folders := p.folders("skills")
	if len(folders) == 0 {
		return "", errors.New("there is no folder to install into")
	}
	if report, err = folders[len(folders)-1].install(ctx, from, "", options.Force); err != nil {
		return "", fmt.Errorf("cannot install from %s: %w", from, err)
	}
	return "Installed " + report, nil
}

// Update installs a skill again from its recorded origin, or all that have one if name is empty.
// One that fails keeps its old copy and spares the others, so a report can come with an error.
func (p Places) Update(ctx context.Context, name string) (report string, err error) {
	var reports []string
	entries, failures := p.entries("skills")
	for _, e := range entries {
		record := filepath.Join(e.path, originFile)
		if name != "" && e.Name() != name || !exists(record) {
			continue
		}
		if report, err := e.update(ctx, record); err != nil {
			failures = append(failures, fmt.Sprintf("cannot update %s, which stays as it was: %v", e.Name(), err))
		} else {
			reports = append(reports, "Updated "+report)
		}
	}
	switch report = strings.Join(reports, "\n"); {
	case failures != nil:
		return report, errors.New(strings.Join(failures, "\n"))
	case report != "":
		return report, nil
	case name != "":
		return "", absent(fmt.Sprintf(`no skill named %q has a recorded origin: only "skill install" records one`, name))
	}
	return "No skill has a recorded origin, so there is nothing to update.", nil
}

func (e entry) update(ctx context.Context, record string) (report string, err error) {
	data, _, err := e.read(record, make([]byte, maxFrontMatter))
	if err != nil {
		return "", about(record, err)
	}
	var from origin
	if _, err := jsonc.Decode(record, data, &from); err != nil {
		return "", err
	}
	if from.Source == "" {
		return "", errors.New(record + ` names no "source"`)
	}
	from.Path = cmp.Or(from.Path, ".") // the same folder, never some other skill of the source
	return e.install(ctx, from, e.Name(), true)
}

// install takes the skill's name from the source, unless it is given.
func (f folder) install(ctx context.Context, from origin, name string, force bool) (report string, err error) {
	scratch, err := os.MkdirTemp("", "crucible-skill-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	root, err := from.fetch(ctx, scratch)
	if err != nil {
		return "", err
	}
	if name != "" && !isSkill(filepath.Join(root, from.Path)) {
		return "", fmt.Errorf("%s no longer has a skill at %s", from, from.Path)
	}
	chosen, err := choose(root, from.Path)
	if err != nil {
		return "", err
	}
	if from.Path, _ = filepath.Rel(root, chosen); !filepath.IsLocal(from.Path) { // the source was a SKILL.md
		from.Source, from.Path = chosen, "."
	}
	name = cmp.Or(name, nameFor(chosen, from))
	if err := checkName(name); err != nil {
		return "", err
	}
	target := filepath.Join(f.dir, name)
	if !force && (exists(target) || exists(target+".md")) {
		return "", fmt.Errorf("the %s skill %s exists already; --force replaces it", f.scope, name)
	}
	if f.scope == projectScope { // the record may well be committed
		from.Source = from.public()
	}
	notes, err := f.put(ctx, chosen, target, from)
	return fmt.Sprintf("%s in %s, from %s%s", name, target, from, notes), err
}

// nameFor prefers the folder's name, except for a whole repository, whose name is often a project's.
func nameFor(chosen string, from origin) string {
	name := filepath.Base(chosen)
	if isMarkdownFile(chosen) {
		return strings.TrimSuffix(name, filepath.Ext(name))
	}
	if from.Path == "." && exists(filepath.Join(chosen, ".git")) {
		source := strings.TrimSuffix(strings.TrimRight(from.Source, "/"), "/.git")
		return cmp.Or(declaredName(chosen), strings.TrimSuffix(source[strings.LastIndexAny(source, "/:")+1:], ".git"))
	}
	return name
}

// put builds the copy in a hidden folder beside the target, and swaps it in only when it is whole.
// The notes name what was left out.
func (f folder) put(ctx context.Context, chosen, target string, from origin) (notes string, err error) {
	file := filepath.Join(chosen, skillFile)
	if isMarkdownFile(chosen) {
		file = chosen
	}
	if _, err := readDocument(file, bounds{mustStayIn: chosen}, maxFrontMatter); err == errOutside {
		return "", errors.New(skillFile + " is a link that leads out of the skill")
	} else if err != nil {
		return "", about(filepath.Base(file), err)
	}
	c := copier{mode: 0o700, room: maxInstallBytes}
	if f.scope == projectScope {
		c.mode = 0o755
	}
	if _, err = resolve(filepath.Dir(f.dir), f.mustStayIn); err != errOutside { // or a folder would be made outside
		err = os.MkdirAll(f.dir, c.mode)
	}
	if err == nil {
		c.destination, err = resolve(f.dir, f.mustStayIn)
	}
	if err != nil {
		return "", about(f.dir, err)
	}
	stage, err := os.MkdirTemp(c.destination, ".install-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(stage)
	fresh, old := filepath.Join(stage, "new"), filepath.Join(stage, "old")
	record, _ := json.MarshalIndent(from, "", "  ") // text always encodes
	if err := c.copySkill(ctx, chosen, fresh); err != nil {
		return "", err
	} else if err := os.WriteFile(filepath.Join(fresh, originFile), append(record, '\n'), c.mode&0o666); err != nil {
		return "", err
	} else if err := os.Rename(target, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err = os.Rename(fresh, target); err != nil {
		os.Rename(old, target)
	}
	return c.notes, err
}

// Remove deletes the user's skill of that name, or else the project's. Of a skill that is a link,
// only the link goes.
func (p Places) Remove(name string) (report string, err error) {
	entries, failures := p.entries("skills")
	var scope string
	var removed []string
	for _, c := range slices.Backward(candidates(entries)) {
		if c.Name != name || c.entry.IsDir() && !exists(c.path) && !exists(filepath.Join(c.Dir, originFile)) {
			continue
		}
		if scope = cmp.Or(scope, c.Scope); c.Scope != scope {
			return report + "\nThe project has its own " + name + ", which --project removes", nil
		}
		if scope == projectScope && failures != nil { // the user's own may be in the folder that failed
			break
		}
		if err := os.RemoveAll(c.entry.path); err != nil {
			return report, err
		}
		removed = slices.Insert(removed, 0, c.entry.path)
		report = "Removed " + strings.Join(removed, " and ")
	}
	if failures != nil {
		return report, errors.New(strings.Join(failures, "\n"))
	} else if report == "" {
		return "", absent(fmt.Sprintf(`there is no skill named %q to remove; "skill list" shows them`, name))
	}
	return report, nil
}

const (
	maxInstallBytes = 100 << 20
	maxInstallFiles = 10_000
)

// A copier copies one skill's files.
type copier struct {
	destination string // the folder of skills, which is never copied, though it may lie inside the source
	mode        fs.FileMode
	room        int64 // bytes
	files       int
	notes       string // a line for each thing that is left out
}

// copySkill copies a folder, or makes one for a single Markdown file.
func (c *copier) copySkill(ctx context.Context, from, to string) error {
	if isMarkdownFile(from) {
		return errors.Join(os.Mkdir(to, c.mode), c.copyFile(from, filepath.Join(to, skillFile)))
	}
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		if c.files++; c.files > maxInstallFiles {
			return fmt.Errorf("a skill can hold at most %d files", maxInstallFiles)
		}
		name, _ := filepath.Rel(from, path)
		target := filepath.Join(to, name)
		switch skipped := entry.Name() == ".git" || name == originFile || path == c.destination; {
		case skipped && entry.IsDir():
			return fs.SkipDir
		case skipped:
			return nil
		case entry.IsDir():
			return os.Mkdir(target, c.mode)
		case entry.Type().IsRegular():
			return c.copyFile(path, target)
		case entry.Type()&fs.ModeSymlink != 0:
			// The link is written anew, as its old text may go through places that are not copied.
			if resolved, err := resolve(path, from); err == nil {
				link, _ := filepath.Rel(filepath.Dir(path), resolved)
				return os.Symlink(link, target)
			}
		}
		c.notes += fmt.Sprintf("\nLeft out %q: it is neither a file nor a link inside the skill", name)
		return nil
	})
}

func (c *copier) copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if c.room -= info.Size(); c.room < 0 {
		return fmt.Errorf("a skill's files can be at most %d MB in all", maxInstallBytes>>20)
	}
	mode := c.mode
	if info.Mode()&0o100 == 0 {
		mode &= 0o666
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.CopyN(target, source, info.Size())
	return errors.Join(err, target.Close())
}
