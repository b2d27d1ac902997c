package skill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"crucible/agent/proc"
)

const gitTimeout = 10 * time.Minute

// An origin says where an installed skill came from. It is kept beside the skill.
type origin struct {
	Source string `json:"source"` // a git URL, or an absolute path
	Ref    string `json:"ref,omitempty"`
	Path   string `json:"path,omitempty"` // of the skill inside the source
	Commit string `json:"commit,omitempty"`
}

// parseSource reads a source as the user typed it. What exists on disk is a local path.
func parseSource(source string) (origin, error) {
	o := origin{Source: source}
	pathStart := len(regexp.MustCompile(`(?s)^(.*?://[^/]*|[^/:]*:)`).FindString(source)) // after scheme://host or host:
	at := strings.LastIndexByte(source, '@')
	if at > pathStart && source[at-1] != '/' && !exists(strings.TrimPrefix(source, "file://")) {
		o.Source, o.Ref = source[:at], source[at+1:]
	}
	var err error
	switch parts := strings.Split(o.Source, "/"); {
	case exists(o.Source):
		o.Source, err = filepath.Abs(o.Source)
	case len(parts) > 6 && parts[2] == "github.com" && (parts[5] == "tree" || parts[5] == "blob"): // from a browser
		o = origin{Source: strings.Join(parts[:5], "/"), Ref: parts[6], Path: strings.Join(parts[7:], "/")}
	case pathStart > 0:
	case len(parts) == 2 && parts[0] != "" && parts[1] != "" && !strings.ContainsAny(parts[0][:1], ".~-"):
		o.Source = "https://github.com/" + strings.TrimSuffix(o.Source, ".git") + ".git"
	default:
		err = fmt.Errorf("%q is not an existing path, a git URL or owner/repo", source)
	}
	return o, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// public is the source without a password or a token.
func (o origin) public() string {
	if u, err := url.Parse(o.Source); err == nil && u.User != nil && strings.HasPrefix(u.Scheme, "http") {
		u.User = nil
		return u.String()
	}
	return o.Source
}

func (o origin) String() string {
	text := o.public()
	if o.Ref != "" {
		text += "@" + o.Ref
	}
	if o.Commit != "" {
		text += fmt.Sprintf(" (commit %.12s)", o.Commit)
	}
	return text
}

// fetch returns the source's files, and notes their commit. A local path without a ref is taken as
// it is, with uncommitted changes; anything else is cloned into scratch.
func (o *origin) fetch(ctx context.Context, scratch string) (root string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, gitTimeout, fmt.Errorf("git took more than %v", gitTimeout))
	defer cancel()
	bare := exists(filepath.Join(o.Source, "HEAD")) && exists(filepath.Join(o.Source, "objects"))
	if filepath.IsAbs(o.Source) && o.Ref == "" && !bare {
		o.Commit, _ = git(ctx, o.Source, "rev-parse", "--verify", "HEAD") // a plain folder has none
		return filepath.EvalSymlinks(o.Source)
	}
	if strings.HasPrefix(o.Source, "-") || strings.HasPrefix(o.Ref, "-") {
		return "", errors.New("a source or a ref cannot start with a dash")
	}
	root = filepath.Join(scratch, "clone")
	operands := []string{"--", o.Source, root}
	clone := func(options ...string) error {
		_, err := git(ctx, scratch, slices.Concat(strings.Fields("clone --quiet --template= --no-local"), options, operands)...)
		return err
	}
	var branch []string
	if o.Ref != "" && o.Ref != "HEAD" {
		branch = []string{"--branch=" + o.Ref}
	}
	if err = clone(append(branch, "--depth=1")...); err != nil && strings.Contains(err.Error(), "shallow") { // plain HTTP servers cannot do that
		err = clone(branch...)
	}
	if err != nil && len(o.Ref) >= 4 && strings.Trim(o.Ref, "0123456789abcdefABCDEF") == "" {
		if err = clone("--no-checkout"); err == nil {
			_, err = git(ctx, root, "checkout", "--quiet", "--detach", o.Ref+"^{commit}", "--")
		}
	}
	if err == nil {
		o.Commit, err = git(ctx, root, "rev-parse", "--verify", "HEAD")
	}
	if err != nil {
		return "", errors.New(strings.ReplaceAll(err.Error(), o.Source, o.public()))
	}
	return filepath.EvalSymlinks(root)
}

// git runs with the user's own configuration, for credentials and mirrors, but with no hook, no
// question and no transport that starts a command. Variables that point at a repository are
// dropped: inside a git hook they name the user's own.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	env := slices.DeleteFunc(proc.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}, name)
	})
	env = append(env, "GIT_TERMINAL_PROMPT=0", "GIT_LFS_SKIP_SMUDGE=1", "LC_ALL=C",
		"GIT_ALLOW_PROTOCOL="+cmp.Or(os.Getenv("GIT_ALLOW_PROTOCOL"), "file:git:http:https:ssh"))
	cmd := proc.Command(ctx, dir, env, append([]string{"git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"}, args...)...)
	var stdout, stderr proc.Tail
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", cmp.Or(context.Cause(ctx), fmt.Errorf("git %s: %s", args[0], cmp.Or(stderr.String(), err.Error())))
	}
	return stdout.String(), nil
}

// choose returns the folder or Markdown file that want names inside root: by its path, by the name
// of a skill, or, if want is empty, by being the only skill there. A Markdown file is found by name
// only in a folder called skills.
func choose(root, want string) (string, error) {
	if want != "" && !filepath.IsLocal(want) {
		return "", fmt.Errorf("--path %q must stay inside the source", want)
	}
	start, err := resolve(filepath.Join(root, want), root)
	switch {
	case err == errOutside:
		return "", fmt.Errorf("--path %q is a link that leads out of the source", want)
	case err != nil:
		start = root
	case filepath.Base(start) == skillFile:
		return filepath.Dir(start), nil
	case isSkill(start):
		return start, nil
	default:
		want = ""
	}
	var all, named []string
	filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == ".git" && entry.IsDir() || entry.Name() == "node_modules" && entry.IsDir() {
			return fs.SkipDir
		}
		name, loose := strings.CutSuffix(entry.Name(), ".md")
		loose = loose && entry.Type().IsRegular() && name != "README" && filepath.Base(filepath.Dir(path)) == "skills"
		if entry.Name() == skillFile {
			path = filepath.Dir(path)
			name = filepath.Base(path)
		} else if !loose {
			return nil
		}
		inside, _ := filepath.Rel(root, path)
		if all = append(all, inside); want == "" || name == want || declaredName(path) == want {
			named = append(named, inside)
		}
		return nil
	})
	switch {
	case len(all) == 0:
		return "", errors.New("there is no " + skillFile + " in it; for a skill that is one .md file, give that file as --path")
	case len(named) == 0:
		return "", fmt.Errorf("it has no skill %q; choose one with --path:\n  %s", want, strings.Join(all, "\n  "))
	case len(named) > 1:
		return "", fmt.Errorf("it has %d skills; choose one with --path:\n  %s", len(named), strings.Join(named, "\n  "))
	}
	return filepath.Join(root, named[0]), nil
}

func isSkill(path string) bool { return exists(filepath.Join(path, skillFile)) || isMarkdownFile(path) }

func isMarkdownFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && isMarkdown(path)
}

// declaredName is the name in the front matter of the skill in dir, if it is usable.
func declaredName(dir string) string {
	d, err := folder{mustStayIn: dir}.readDocument(filepath.Join(dir, skillFile), maxFrontMatter)
	if err != nil || checkName(d.name) != nil || strings.Contains(d.name, " ") {
		return ""
	}
	return d.name
}
