package tree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"crucible/store/internal/chunks"
)

// An ignored file or folder is covered only within these bounds.
const (
	smallFiles = 200
	smallBytes = 2 << 20
)

// A Scanner records folders, and puts the contents of their files in a store.
type Scanner struct {
	Store    *chunks.Store
	MaxFiles int
	MaxBytes int64
	Exclude  string // a path to leave out altogether
	// Ignore, if set, is given the .gitignore text of each folder from a root down. Its result takes
	// the names that lead from that root to a file or a folder.
	Ignore func(texts []string) func(names []string, folder bool) bool
}

type scan struct {
	Scanner
	ctx          context.Context
	start        int64
	stale        map[*Node]bool
	files, nodes int
	bytes        int64
	err          error
}

// A place is an open folder, and the rules that hold in it.
type place struct {
	fd           int
	path         string
	names, texts []string
	ignores      func(names []string, folder bool) bool
	inIgnored    bool
}

// Scan records the roots. It reads only what differs from last, which may be nil, and returns last
// itself if nothing does. What last covers has the first claim on the limits.
func (scanner Scanner) Scan(ctx context.Context, roots []string, last *Node) (*Node, error) {
	s := &scan{Scanner: scanner, ctx: ctx, start: time.Now().UnixNano()}
	roots = slices.Sorted(slices.Values(roots))
	known, top := new(Node), new(Node)
	for _, root := range roots {
		if old := last.child(root); old != nil {
			known.Children = append(known.Children, old)
		}
	}
	s.count(known, 1)
	s.stale = staleFolders(known)
	for _, root := range roots {
		top.Children = append(top.Children, s.node(place{fd: unix.AT_FDCWD}, root, known.child(root)))
	}
	return reuse(last, top), s.err
}

// count adds a tree to what is used of the limits, or with a sign of -1 takes it away.
func (s *scan) count(top *Node, sign int) {
	top.Each(func(n *Node) {
		s.nodes += sign
		if n.Skipped == Covered && (n.Kind() == File || n.Kind() == Link) {
			s.files, s.bytes = s.files+sign, s.bytes+int64(sign)*n.Size
		}
	})
}

func reuse(old, n *Node) *Node {
	if old != nil && old.Stat == n.Stat && old.Skipped == n.Skipped && old.Recent == n.Recent && old.Hash == n.Hash &&
		old.Target == n.Target && slices.Equal(old.Children, n.Children) {
		return old
	}
	return n
}

func (s *scan) node(in place, name string, old *Node) *Node {
	stat, err := Lstat(in.fd, name)
	n := &Node{Name: name, Stat: stat, Recent: s.isRecent(stat.Changed)}
	path, kind := filepath.Join(in.path, name), stat.Kind()
	ignored := in.ignores != nil && in.ignores(append(in.names, name), kind == Folder)
	switch {
	case err != nil:
		n.Skipped = Unreadable
	case kind == Absent:
	case strings.EqualFold(name, ".git") || kind != File && kind != Folder && kind != Link:
		n.Skipped, n.Recent = Special, false
	case ignored && !isSmall(path):
		n.Skipped = Ignored
	case old != nil && old.Stat == stat && old.Skipped == Covered && !old.Recent && !s.stale[old]:
		return old
	case kind == Folder:
		in.inIgnored = in.inIgnored || ignored
		if n.Skipped = s.folder(in, n, old); n.Skipped == Covered {
			return reuse(old, n)
		}
	}
	if old != nil {
		s.count(old, -1)
	}
	if n.Skipped == Covered && kind != Absent {
		n.Skipped = s.content(in.fd, n)
	}
	s.count(n, 1)
	return reuse(old, n)
}

// isRecent allows for the tick of the kernel's clock, and for file systems that keep whole seconds.
func (s *scan) isRecent(changed int64) bool {
	tick := 20 * time.Millisecond
	if changed%int64(time.Second) == 0 {
		tick += 2 * time.Second
	}
	return changed > s.start-int64(tick)
}

func isSmall(path string) bool {
	files, size := 0, int64(0)
	return filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		if files++; files > smallFiles || size > smallBytes {
			return errors.New("not small")
		}
		return nil
	}) == nil
}

// folder fills in the children of n, and counts them in place of those of old.
func (s *scan) folder(in place, n, old *Node) Reason {
	here := place{path: filepath.Join(in.path, n.Name), inIgnored: in.inIgnored}
	var err error
	if here.fd, err = open(in.fd, n.Name, unix.O_DIRECTORY); err != nil {
		return Unreadable
	}
	dir := os.NewFile(uintptr(here.fd), here.path)
	defer dir.Close()
	if _, err := Lstat(here.fd, "."); err != nil {
		return Unreadable
	}
	// Folders and skipped files take memory too. A new folder that cannot fit is left out whole.
	room := 3*s.MaxFiles - s.nodes
	if old != nil && old.Kind() == Folder && old.Skipped == Covered {
		room += len(old.Children)
	} else if in.path != "" {
		room = min(room, s.MaxFiles-s.files)
	}
	names, err := dir.Readdirnames(max(room, 0) + 1)
	if err != nil && err != io.EOF {
		return Unreadable
	} else if len(names) > max(room, 0) {
		return OverLimit
	}
	slices.Sort(names)
	if old == nil {
		s.nodes++
	} else if old.Kind() != Folder {
		s.count(old, -1)
		s.nodes++
	} else {
		for _, child := range old.Children {
			if _, stays := slices.BinarySearch(names, child.Name); !stays {
				s.count(child, -1)
			}
		}
	}
	s.inherit(&here, in, n.Name)
	for _, name := range names {
		if s.err == nil && s.ctx.Err() != nil {
			s.err = context.Cause(s.ctx)
		}
		if s.err != nil || filepath.Join(here.path, name) == s.Exclude {
			continue
		}
		if child := s.node(here, name, old.child(name)); child.Kind() != Absent {
			n.Children = append(n.Children, child)
		}
	}
	return Covered
}

// inherit gives a folder the ignore rules of its parent, and its own.
func (s *scan) inherit(here *place, parent place, name string) {
	if s.Ignore == nil || here.inIgnored {
		return
	}
	if parent.path != "" {
		here.names = append(slices.Clip(parent.names), name)
	}
	var text []byte
	if file := openFile(here.fd, ".gitignore"); file != nil {
		text, _ = io.ReadAll(io.LimitReader(file, 1<<20))
		file.Close()
	}
	here.texts, here.ignores = append(slices.Clip(parent.texts), string(text)), parent.ignores
	if len(text) > 0 {
		here.ignores = s.Ignore(here.texts)
	}
}

// content records what a file holds, or where a link leads.
func (s *scan) content(dir int, n *Node) Reason {
	if s.files >= s.MaxFiles || s.bytes+n.Size > s.MaxBytes {
		return OverLimit
	}
	if n.Kind() == Link {
		target := make([]byte, unix.PathMax)
		length, err := unix.Readlinkat(dir, n.Name, target)
		if err != nil {
			return Unreadable
		}
		n.Target = string(target[:length])
		return Covered
	}
	file := openFile(dir, n.Name)
	if file == nil {
		return Unreadable
	}
	defer file.Close()
	hash, size, err := s.Store.Put(cancellable{s.ctx, io.LimitReader(file, n.Size)}, true)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Op == "read" {
		return Unreadable
	}
	n.Hash, n.Size, s.err = hash, size, errors.Join(s.err, err)
	return Covered
}

// openFile returns nil unless name is a regular file that can be read.
func openFile(dir int, name string) *os.File {
	fd, err := open(dir, name, 0)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), name)
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil
	}
	return file
}

type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.Reader.Read(p)
}
