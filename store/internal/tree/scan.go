package tree

import (
	"cmp"
	"compress/flate"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"crucible/store/internal/chunks"
)

// An ignored file or folder is covered only within these bounds.
const (
	smallFiles = 200
	smallBytes = 2 << 20
)

// A Scanner records folders once, and puts the contents of their files in a store.
type Scanner struct {
	Store    *chunks.Store
	MaxFiles int
	MaxBytes int64
	Exclude  string                                                      // a path to leave out altogether
	Ignore   func(texts []string) func(names []string, folder bool) bool // as in store.Scope

	ctx          context.Context
	start        int64
	stale        sync.Map // has the path of each folder in which, at any depth, something may have changed
	files, nodes int
	bytes        int64
	err          error
}

// A place is an open folder, and the .gitignore rules that hold in it.
type place struct {
	fd           int
	path         string
	names, texts []string
	ignores      func(names []string, folder bool) bool
	inIgnored    bool
}

// Scan records the roots, which must be sorted. It reads only what differs from last, which may be nil,
// and returns last itself if nothing does. What last covers has the first claim on the limits.
func (s *Scanner) Scan(ctx context.Context, roots []string, last *Node) (*Node, error) {
	s.ctx, s.start = ctx, time.Now().UnixNano()
	top := new(Node)
	for _, root := range roots {
		s.count(last.child(root), 1)
		s.findStale(last.child(root))
	}
	for _, root := range roots {
		top.Children = append(top.Children, s.node(place{fd: unix.AT_FDCWD}, root, last.child(root)))
	}
	return reuse(last, top), s.err
}

// findStale works in parallel, and lists no folder: a new name shows in the Stat of the folder itself.
func (s *Scanner) findStale(root *Node) {
	var checks sync.WaitGroup
	slots := make(chan bool, 8)
	root.Each(func(dir string, folder *Node) {
		for batch := range slices.Chunk(folder.Children, 500) {
			slots <- true
			checks.Go(func() { s.check(filepath.Join(dir, folder.Name), batch); <-slots })
		}
	})
	checks.Wait()
}

func (s *Scanner) check(folder string, children []*Node) {
	dir, err := open(unix.AT_FDCWD, folder, unix.O_DIRECTORY)
	if err == nil {
		defer unix.Close(dir)
	}
	stale := err != nil || slices.ContainsFunc(children, func(n *Node) bool {
		now, err := statIn(dir, n.Name)
		return err != nil || now != n.Stat || n.Recent || n.Skipped > Special // what was left out may fit by now
	})
	for ; stale && folder != "/"; folder = filepath.Dir(folder) {
		s.stale.Store(folder, true)
	}
}

// count adds a tree, if any, to what is used of the limits, or with a sign of -1 takes it away.
func (s *Scanner) count(top *Node, sign int) {
	top.Each(func(_ string, n *Node) {
		if s.nodes += sign; n.Skipped == Covered && (n.Kind() == File || n.Kind() == Link) {
			s.files, s.bytes = s.files+sign, s.bytes+int64(sign)*n.Size
		}
	})
}

func reuse(old, n *Node) *Node {
	if old != nil && old.Entry == n.Entry && slices.Equal(old.Children, n.Children) {
		return old
	}
	return n
}

func (s *Scanner) node(in place, name string, old *Node) *Node {
	stat, err := statIn(in.fd, name)
	n := &Node{Entry: Entry{Name: name, Stat: stat, Recent: s.isRecent(stat.Changed)}}
	path, kind := filepath.Join(in.path, name), stat.Kind()
	_, stale := s.stale.Load(path)
	ignored := in.ignores != nil && in.ignores(append(in.names, name), kind == Folder)
	switch {
	case err != nil:
		n.Skipped = Unreadable
	case kind == Absent:
	case strings.EqualFold(name, ".git") || kind != File && kind != Folder && kind != Link:
		n.Skipped, n.Recent = Special, false
	case ignored && !isSmall(path):
		n.Skipped = Ignored
	case old != nil && old.Stat == stat && old.Skipped == Covered && !old.Recent && !stale:
		return old
	case kind == Folder:
		in.inIgnored = in.inIgnored || ignored
		if n.Skipped = s.folder(in, n, old); n.Skipped == Covered {
			return reuse(old, n)
		}
	}
	if s.count(old, -1); n.Skipped == Covered && kind != Absent {
		n.Skipped = s.content(in, n)
	}
	s.count(n, 1)
	return reuse(old, n)
}

// isRecent allows for the tick of the kernel's clock, and for file systems that keep whole seconds.
func (s *Scanner) isRecent(changed int64) bool {
	tick := 20 * time.Millisecond
	if changed%int64(time.Second) == 0 {
		tick += 2 * time.Second
	}
	return changed > s.start-int64(tick)
}

func isSmall(path string) bool {
	files, size := 0, int64(0)
	return filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			files, size = files+1, size+info.Size()
		}
		if files > smallFiles || size > smallBytes {
			return errors.New("not small")
		}
		return nil
	}) == nil
}

// folder fills in the children of n, and counts them in place of those of old.
func (s *Scanner) folder(in place, n, old *Node) Reason {
	fd, err := open(in.fd, n.Name, unix.O_DIRECTORY)
	if err != nil {
		return Unreadable
	}
	dir := os.NewFile(uintptr(fd), n.Name)
	defer dir.Close()
	// Folders and skipped files take memory too. A new folder that cannot fit is left out whole.
	room := 3*s.MaxFiles - s.nodes
	known := old != nil && old.Kind() == Folder && old.Skipped == Covered
	if known {
		room += len(old.Children)
	} else if in.path != "" {
		room = min(room, s.MaxFiles-s.files)
	}
	names, err := dir.Readdirnames(max(room, 0) + 1)
	if _, unsearchable := statIn(fd, "."); unsearchable != nil || err != nil && err != io.EOF {
		return Unreadable
	} else if len(names) > max(room, 0) {
		return OverLimit
	}
	if slices.Sort(names); known {
		for _, child := range old.Children {
			if _, stays := slices.BinarySearch(names, child.Name); !stays {
				s.count(child, -1)
			}
		}
	} else {
		s.count(old, -1)
		s.nodes++
	}
	here := s.enter(in, n.Name, fd)
	for _, name := range names {
		if s.err = cmp.Or(s.err, context.Cause(s.ctx)); s.err != nil || filepath.Join(here.path, name) == s.Exclude {
			continue
		}
		if child := s.node(here, name, old.child(name)); child.Kind() != Absent {
			n.Children = append(n.Children, child)
		}
	}
	return Covered
}

// enter gives a folder the ignore rules of its parent, and its own.
func (s *Scanner) enter(parent place, name string, fd int) place {
	here := place{fd: fd, path: filepath.Join(parent.path, name), inIgnored: parent.inIgnored}
	if s.Ignore == nil || here.inIgnored {
		return here
	}
	if parent.path != "" {
		here.names = append(slices.Clip(parent.names), name)
	}
	var text []byte
	if file := openFile(fd, ".gitignore"); file != nil {
		text, _ = io.ReadAll(io.LimitReader(file, 1<<20))
		file.Close()
	}
	if here.texts, here.ignores = append(slices.Clip(parent.texts), string(text)), parent.ignores; len(text) > 0 {
		here.ignores = s.Ignore(here.texts)
	}
	return here
}

// content records what a file holds, or where a link leads.
func (s *Scanner) content(in place, n *Node) Reason {
	if s.files >= s.MaxFiles || s.bytes+n.Size > s.MaxBytes {
		return OverLimit
	}
	if n.Kind() == Link {
		if n.Target, _ = os.Readlink(filepath.Join(in.path, n.Name)); n.Target != "" {
			return Covered
		}
	}
	file := openFile(in.fd, n.Name)
	if file == nil {
		return Unreadable
	}
	defer file.Close()
	defer context.AfterFunc(s.ctx, func() { file.Close() })() // so that a cancel need not wait for a large file
	hash, size, err := s.Store.Put(io.LimitReader(file, n.Size), flate.BestSpeed)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Op == "read" && s.ctx.Err() == nil {
		return Unreadable
	}
	n.Hash, n.Size, s.err = hash, size, cmp.Or(s.err, context.Cause(s.ctx), err)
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

// open neither follows a link nor waits for a pipe.
func open(dir int, name string, flags int) (int, error) {
	fd, err := unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == unix.EINTR {
		return open(dir, name, flags)
	}
	return fd, err
}
