package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"crucible/store/internal/chunks"
	"crucible/store/internal/tree"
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
	for i := 0; i < len(all) && len(listed) != limit; i++ {
		if _, all[i].Prompt = p.head(all[i].ID); all[i].Prompt != "" {
			listed = append(listed, all[i])
		}
	}
	return listed, err
}

// ids returns the sessions that have a file with this suffix.
func (p Project) ids(suffix string) (ids []string, err error) {
	entries, err := os.ReadDir(p.dir)
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), suffix); ok {
			ids = append(ids, id)
		}
	}
	if isAbsent(err) {
		return nil, nil
	}
	return ids, err
}

func (p Project) sessionFiles() (all []SessionInfo, err error) {
	ids, err := p.ids(".jsonl")
	for _, id := range ids {
		if info, err := os.Lstat(p.path(id + ".jsonl")); err == nil {
			all = append(all, SessionInfo{ID: id, Updated: p.lastUse(id, info), Size: info.Size()})
		}
	}
	slices.SortFunc(all, func(a, b SessionInfo) int { return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(b.ID, a.ID)) })
	// The times cannot tell if the clock has been set back, or if they lie within one tick of it.
	used, _ := os.ReadFile(p.path("used"))
	i := slices.IndexFunc(all, func(info SessionInfo) bool { return info.ID == string(used) })
	if i > 0 && (all[0].Updated.After(time.Now()) || all[0].Updated.Sub(all[i].Updated) < 20*time.Millisecond) {
		all = slices.Concat(all[i:i+1], all[:i], all[i+1:])
	}
	return all, err
}

// lastUse returns the time of a session's last record, unless its file is older. A copy or a touch
// can make a file newer.
func (p Project) lastUse(id string, info fs.FileInfo) time.Time {
	last := info.ModTime()
	withFile(p.path(id+".jsonl"), os.O_RDONLY, func(file *os.File) error {
		block := make([]byte, 4<<10)
		for end := info.Size(); end > 0; end -= int64(len(block)) - 100 { // blocks overlap by more than a type and a time
			n, _ := file.ReadAt(block, max(0, end-int64(len(block))))
			start := bytes.LastIndex(block[:n], []byte("\n{"))
			_, stamp, _ := bytes.Cut(block[max(start, 0):n], []byte(`","time":"`))
			stamp, _, _ = bytes.Cut(stamp, []byte(`"`))
			if written, err := time.Parse(time.RFC3339, string(stamp)); start >= 0 && err == nil {
				last = slices.MinFunc([]time.Time{last, written}, time.Time.Compare)
				break
			}
		}
		return nil
	})
	return last
}

// head returns a session's project and its first prompt, which is "" if the session is empty.
func (p Project) head(id string) (root, prompt string) {
	spoke := false
	err := withFile(p.path(id+".jsonl"), os.O_RDONLY, func(file *os.File) error {
		damaged, err := scan(io.NewSectionReader(file, 0, 8<<10), 0, func(r record) {
			root, prompt, spoke = cmp.Or(root, r.Project), cmp.Or(prompt, r.Prompt), spoke || r.Type != "session"
		}, "session", "turn", "message")
		spoke = spoke || damaged > 0
		return err
	})
	if prompt == "" && (spoke || err != nil) {
		prompt = "(the first prompt cannot be read)"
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

// Delete removes a session that no process has open, and frees all that only it kept.
func (p Project) Delete(ctx context.Context, id string) error {
	if err := p.discard(id); err != nil {
		return err
	}
	return p.free(ctx)
}

// Prune deletes the sessions that were last used before a time, but for those that are open. It also
// finishes the freeing that a kill or a failure has cut short.
func (p Project) Prune(ctx context.Context, limit time.Time) (deleted, open []string, err error) {
	all, err := p.sessionFiles()
	for _, info := range slices.DeleteFunc(all, func(info SessionInfo) bool { return !info.Updated.Before(limit) }) {
		switch failure := p.discard(info.ID); {
		case failure == nil:
			deleted = append(deleted, info.ID)
		case errors.Is(failure, ErrSessionLocked):
			open = append(open, info.ID)
		case !errors.Is(failure, ErrUnknownSession): // another process was quicker
			err = errors.Join(err, failure)
		}
	}
	if marked, _ := p.ids(".deleted"); marked != nil {
		err = errors.Join(err, p.free(ctx))
	}
	return deleted, open, err
}

func (p Project) discard(id string) error {
	s, err := p.hold(id, 0)
	if err != nil {
		return err
	}
	defer s.Close()
	return os.Rename(s.file.Name(), p.path(id+".deleted"))
}

// free removes the files of deleted sessions, and the contents that no other session needs.
func (p Project) free(ctx context.Context) error {
	if err := p.contents().Use(ctx, func() error { return p.collect(ctx, p.contents()) }); err != nil {
		return fmt.Errorf("not all the room in %s is freed: %w. Mend the cause, and run crucible sessions prune", p.dir, err)
	}
	return nil
}

func (p Project) collect(ctx context.Context, store *chunks.Store) error {
	deleted, _ := p.ids(".deleted")
	staying, err := p.ids(".jsonl")
	inUse, released := map[chunks.Hash]bool{}, map[chunks.Hash]bool{}
	for _, id := range staying {
		if err := cmp.Or(mark(store, p.path(id+".jsonl"), inUse), context.Cause(ctx)); err != nil && !isMissing(p.path(id+".jsonl")) {
			return fmt.Errorf("cannot tell what session %s still needs: %w", id, err)
		}
		mark(store, p.path(id+".deleted"), inUse) // if it was deleted just now, a fork that is not listed may need its contents
	}
	for _, id := range deleted {
		mark(store, p.path(id+".deleted"), released)
	}
	if err == nil && !inUse[p.latestTree()] {
		err = os.RemoveAll(p.path(latestTreeFile))
	}
	if err != nil {
		return err
	}
	chunks.Sync(p.dir) // after a power cut, no session may come back without its contents
	if len(staying) == 0 {
		err = os.RemoveAll(store.Dir)
	} else {
		err = store.Sweep(ctx, inUse, released)
	}
	for _, id := range deleted {
		for _, suffix := range []string{".kept", ".state.json", ".state.json.saving", ".deleted"} {
			if err == nil {
				err = os.RemoveAll(p.path(id + suffix))
			}
		}
	}
	return err
}

// mark adds the contents that a session file needs. Of its trees that is only the last one.
func mark(store *chunks.Store, path string, inUse map[chunks.Hash]bool) error {
	file, err := openRegular(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	var last chunks.Hash
	var changes []chunks.Hash
	_, err = scan(file, 0, func(r record) {
		if r.File != nil {
			inUse[r.File.Hash], inUse[r.File.Next] = true, true
		} else if r.Type == "checkpoint" {
			last, changes = r.Tree, append(changes, r.Changes)
		}
	}, "session", "snapshot", "written", "checkpoint")
	for _, hash := range append(changes, last) {
		if top, failure := tree.Load(store, hash); failure == nil {
			inUse[hash] = true
			top.Each(func(_ string, n *tree.Node) { inUse[n.Hash] = true })
		} else if !errors.Is(failure, chunks.ErrDamaged) {
			return failure
		}
	}
	return err
}
