package shell

import (
	"path"
	"slices"
	"strings"
)

// Past these limits the working directory counts as unknown, which keeps the work per command bounded.
const (
	maxDirs      = 8
	maxDirLength = 512
)

// A place is every working directory that the shell can be in at some point of the line.
type place struct {
	dirs  []string
	lost  bool // it can also be in one that is known only at run time
	moves int  // how many changes of directory led here
}

// An outcome is where a command leaves the shell.
type outcome struct{ ok, failed place }

func (p place) or(other place) place {
	dirs := slices.Clip(p.dirs)
	for _, dir := range other.dirs {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return place{dirs[:min(len(dirs), maxDirs)], p.lost || other.lost || len(dirs) > maxDirs, max(p.moves, other.moves)}
}

// paths returns what a word can name from here, and whether that is certain.
func (r *reader) paths(word Word) (paths []string, known bool) {
	name, known := word.Text, word.Form <= Home
	first, rest, _ := strings.Cut(name, "/")
	switch {
	case word.Form == Literal:
	case first == "~" || first == "$HOME" || first == "${HOME}":
		name, known = r.start.UserHome+"/"+rest, known && r.start.UserHome != ""
	case first == "$PWD" || first == "${PWD}":
		name = "./" + rest
	}
	if path.IsAbs(name) {
		return []string{name}, known
	}
	for _, dir := range r.at.dirs {
		paths = append(paths, dir+"/"+name)
	}
	return paths, known && !r.at.lost
}

// changeDir follows cd, pushd or popd. Like bash, it takes .. to drop a name, and not to follow links.
func (r *reader) changeDir(words []Word, redirected bool) outcome {
	args := operands(words)
	if len(args) == 0 {
		args = []Word{{Text: "~", Form: Home}}
	}
	target := args[len(args)-1]
	paths, known := r.paths(target)
	known = known && len(words) > 1 && len(args) == 1 && words[0].Text != "popd" &&
		!strings.HasPrefix(target.Text, "-") && !strings.HasPrefix(target.Text, "+")
	entered, certain := place{lost: !known, moves: r.at.moves + 1}, known && !redirected
	for _, typed := range paths {
		dir := path.Clean(typed)
		if len(dir) > maxDirLength {
			entered = entered.or(place{dirs: r.at.dirs, lost: true})
			continue
		}
		climbs := strings.Contains(target.Text, "..")
		if !r.start.IsDir(dir) || climbs && !r.start.IsDir(typed) {
			certain = false
			entered.lost = entered.lost || climbs // bash then tries again, following links
		}
		entered = entered.or(place{dirs: []string{dir}})
	}
	if certain {
		return outcome{entered, entered}
	}
	return outcome{entered, r.at}
}

// repeated reads commands that can run any number of times. If they change directory, then no
// relative path in them or after them is certain.
func (r *reader) repeated(read func()) {
	before, commands, files := r.at, len(r.line.Commands), len(r.line.Files)
	read()
	if r.at.moves == before.moves {
		return
	}
	r.at = r.at.or(before)
	r.at.lost = true
	for i := range r.line.Commands[commands:] {
		r.line.Commands[commands+i].Enters = nil
	}
	for i := range r.line.Files[files:] {
		r.line.Files[files+i].Guessed = true
	}
}
