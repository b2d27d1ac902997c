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

const (
	originFile      = ".install.json"
	maxInstallBytes = 100 << 20
	maxInstallFiles = 10_000
)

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
	folders := p.own().folders("skills")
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
	entries, failures := p.own().entries("skills")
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
	data, _, err := e.read(record, "", make([]byte, maxFrontMatter))
	if err != nil {
		return "", about(record, err)
	}
	var from origin
	if _, err := jsonc.Decode(record, data, &from); err != nil {
		return "", err
	} else if from.Source == "" {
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
	if isMarkdownFile(chosen) {
		return strings.TrimSuffix(filepath.Base(chosen), filepath.Ext(chosen))
	} else if from.Path != "." || !exists(filepath.Join(chosen, ".git")) {
		return filepath.Base(chosen)
	}
	source := strings.TrimSuffix(strings.TrimRight(from.Source, "/"), "/.git")
	return cmp.Or(declaredName(chosen), strings.TrimSuffix(source[strings.LastIndexAny(source, "/:")+1:], ".git"))
}

// put builds the copy in a hidden folder beside the target, and swaps it in only when it is whole.
// The notes name what was left out.
func (f folder) put(ctx context.Context, chosen, target string, from origin) (notes string, err error) {
	file, copyAs := filepath.Join(chosen, skillFile), "."
	if isMarkdownFile(chosen) {
		file, copyAs = chosen, skillFile
	}
	if _, err := (folder{mustStayIn: chosen}).readDocument(file, maxFrontMatter); err == errOutside {
		return "", errors.New(skillFile + " is a link that leads out of the skill")
	} else if err != nil {
		return "", about(filepath.Base(file), err)
	}
	mode := map[string]fs.FileMode{projectScope: 0o755, userScope: 0o700}[f.scope]
	if _, err = resolve(filepath.Dir(f.dir), f.mustStayIn); err != errOutside { // or a folder would be made outside
		err = os.MkdirAll(f.dir, mode)
	}
	dir, unresolved := resolve(f.dir, f.mustStayIn)
	if err = cmp.Or(err, unresolved); err != nil {
		return "", about(f.dir, err)
	}
	stage, err := os.MkdirTemp(dir, ".install-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(stage)
	fresh, old := filepath.Join(stage, "new"), filepath.Join(stage, "old")
	record, _ := json.MarshalIndent(from, "", "  ") // text always encodes
	if notes, err = copySkill(ctx, chosen, filepath.Join(fresh, copyAs), dir, mode); err != nil {
		return "", err
	} else if err := os.WriteFile(filepath.Join(fresh, originFile), append(record, '\n'), mode&0o666); err != nil {
		return "", err
	} else if err := os.Rename(target, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err = os.Rename(fresh, target); err != nil {
		os.Rename(old, target)
	}
	return notes, err
}

// Remove deletes the user's skill of that name, or else the project's. Of a skill that is a link,
// only the link goes.
func (p Places) Remove(name string) (report string, err error) {
	entries, failures := p.own().entries("skills")
	var scope string
	var removed []string
	for _, e := range slices.Backward(entries) {
		if e.name != name || e.IsDir() && !exists(e.file) && !exists(filepath.Join(e.path, originFile)) {
			continue
		}
		if scope = cmp.Or(scope, e.scope); e.scope != scope {
			return report + "\nThe project has its own " + name + ", which --project removes", nil
		}
		if scope == projectScope && failures != nil { // the user's own may be in the folder that failed
			break
		}
		if err := os.RemoveAll(e.path); err != nil {
			return report, err
		}
		removed = slices.Insert(removed, 0, e.path)
		report = "Removed " + strings.Join(removed, " and ")
	}
	if failures != nil {
		return report, errors.New(strings.Join(failures, "\n"))
	} else if report == "" {
		return "", absent(fmt.Sprintf(`there is no skill named %q to remove; "skill list" shows them, `+
			"but those of a parent folder or of another agent are not removed", name))
	}
	return report, nil
}

// copySkill copies a file or a folder, and returns a line for each thing that it leaves out. It
// passes over the folder of skills, which may lie inside the source.
func copySkill(ctx context.Context, from, to, skills string, mode fs.FileMode) (notes string, err error) {
	var files, size int64
	os.MkdirAll(filepath.Dir(to), mode) // if it fails, so does the copy
	err = filepath.Walk(from, func(path string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(from, path)
		target, skipped := filepath.Join(to, name), filepath.Base(path) == ".git" || name == originFile || path == skills
		switch files++; {
		case skipped && info != nil && info.IsDir():
			return fs.SkipDir
		case skipped || err != nil || ctx.Err() != nil:
			return errors.Join(err, context.Cause(ctx))
		case files > maxInstallFiles:
			return fmt.Errorf("a skill can hold at most %d files", maxInstallFiles)
		case info.IsDir():
			return os.Mkdir(target, mode)
		case info.Mode().IsRegular():
			if size += info.Size(); size > maxInstallBytes {
				return fmt.Errorf("a skill's files can be at most %d MB in all", maxInstallBytes>>20)
			}
			return copyFile(path, target, info, mode)
		case info.Mode()&fs.ModeSymlink != 0:
			// The link is written anew, as its old text may go through places that are not copied.
			if resolved, err := resolve(path, from); err == nil {
				link, _ := filepath.Rel(filepath.Dir(path), resolved)
				return os.Symlink(link, target)
			}
		}
		notes += fmt.Sprintf("\nLeft out %q: it is neither a file nor a link inside the skill", name)
		return nil
	})
	return notes, err
}

func copyFile(from, to string, info fs.FileInfo, mode fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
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
