// Package tree records the state of whole folders, and compares two such records. It follows no link.
package tree

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/binary"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"crucible/store/internal/chunks"
)

// A Stat is what the kernel says of a file. No program can set Changed, the ctime, so a write shows
// even if it keeps the size and the modification time. The zero Stat is that of a missing file.
type Stat struct {
	Mode, UID, GID, Links   uint32
	Size, Modified, Changed int64
	Inode                   uint64
}

func Lstat(path string) (Stat, error) { return statIn(unix.AT_FDCWD, path) }

func statIn(dir int, name string) (Stat, error) {
	var st unix.Stat_t
	err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	switch err {
	case nil:
		return Stat{uint32(st.Mode), st.Uid, st.Gid, uint32(st.Nlink), st.Size, st.Mtim.Nano(), st.Ctim.Nano(), uint64(st.Ino)}, nil
	case unix.EINTR:
		return statIn(dir, name)
	case unix.ENOENT, unix.ENOTDIR:
		return Stat{}, nil
	}
	return Stat{}, err
}

// The kinds of a Stat, besides pipes, sockets and devices.
const (
	Absent = 0
	File   = unix.S_IFREG
	Folder = unix.S_IFDIR
	Link   = unix.S_IFLNK
)

// Kind returns the type bits of the mode.
func (s Stat) Kind() uint32 { return s.Mode & unix.S_IFMT }

// A Reason says why a node's content is not recorded.
type Reason byte

const (
	Covered    Reason = iota
	Special           // .git, a pipe, a socket or a device
	Ignored           // and not small
	Unreadable        // by this user
	OverLimit
)

// An Entry is a file, a link or a folder, without what lies in it.
type Entry struct {
	Name string
	Stat
	Skipped Reason
	Recent  bool        // it changed so shortly before the scan that another change may leave Stat the same
	Hash    chunks.Hash // of a file
	Target  string      // of a link
}

// A Node is never changed once made, so trees share nodes. The top of a tree has no name, and its
// children are named by absolute paths.
type Node struct {
	Entry
	Children []*Node // sorted by name
}

// child returns nil if there is no such child, or n is nil.
func (n *Node) child(name string) *Node {
	if n != nil {
		if i, ok := slices.BinarySearchFunc(n.Children, name, func(c *Node, name string) int { return strings.Compare(c.Name, name) }); ok {
			return n.Children[i]
		}
	}
	return nil
}

func (n *Node) Names() (names []string) {
	for _, child := range n.Children {
		names = append(names, child.Name)
	}
	return names
}

// Each visits n, unless that is nil, and all below it, each with the path of its folder.
func (n *Node) Each(visit func(dir string, n *Node)) { n.each("", visit) }

func (n *Node) each(dir string, visit func(string, *Node)) {
	if n == nil {
		return
	} else if visit(dir, n); len(n.Children) > 0 {
		dir = filepath.Join(dir, n.Name)
	}
	for _, child := range n.Children {
		child.each(dir, visit)
	}
}

// LeftOut returns the paths that were skipped for one of these reasons.
func (n *Node) LeftOut(reasons ...Reason) (paths []string) {
	n.Each(func(dir string, n *Node) {
		if slices.Contains(reasons, n.Skipped) {
			paths = append(paths, filepath.Join(dir, n.Name))
		}
	})
	return paths
}

// Diff returns what differs in the roots that both trees have, but for one path. The result can be
// saved like a tree: its children are pairs of nodes, before and after, named by their paths.
// In a pair, the Target of a file is a path that is still a hard link to it.
func Diff(before, after *Node, except string) *Node {
	pairs := new(Node)
	for _, root := range after.Children {
		if old := before.child(root.Name); old != nil {
			pairs.addChanges(root.Name, old, root, except)
		}
	}
	unlinked := map[uint64][]*Node{} // the files that lost one of several names
	for pair := range slices.Chunk(pairs.Children, 2) {
		if old := pair[0]; old.Kind() == File && old.Links > 1 && old.Inode != pair[1].Inode {
			unlinked[old.Inode] = append(unlinked[old.Inode], old)
		}
	}
	after.Each(func(dir string, n *Node) {
		for _, old := range unlinked[n.Inode] {
			if old.Hash == n.Hash {
				old.Target = filepath.Join(dir, n.Name)
			}
		}
	})
	return pairs
}

func (n *Node) addChanges(path string, before, after *Node, except string) {
	if before == after {
		return
	}
	before, after = cmp.Or(before, new(Node)), cmp.Or(after, new(Node))
	b, a := before.Entry, after.Entry
	skipped := b.Skipped != Covered || a.Skipped != Covered
	same := b.Mode == a.Mode && b.UID == a.UID && b.GID == a.GID && b.Hash == a.Hash && b.Target == a.Target &&
		(b.Links < 2 || b.Kind() != File || b.Inode == a.Inode)
	if skipped { // a folder that is left out only now may have changed at any depth
		same = b.Stat == a.Stat && (b.Skipped != Covered || b.Kind() != Folder)
	}
	if b.Name, a.Name = path, path; !same && path != except {
		n.Children = append(n.Children, &Node{Entry: b}, &Node{Entry: a})
	}
	if !skipped {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(append(before.Names(), after.Names()...)))) {
			n.addChanges(filepath.Join(path, name), before.child(name), after.child(name), except)
		}
	}
}

// Save puts a tree in the store. The contents of its files are there already.
func (n *Node) Save(store *chunks.Store) (chunks.Hash, error) {
	var data []byte
	n.Each(func(_ string, n *Node) {
		flags := uint64(n.Skipped) << 1
		if n.Recent {
			flags++
		}
		for _, number := range [...]uint64{uint64(n.Mode), uint64(n.UID), uint64(n.GID), uint64(n.Links), uint64(n.Size), uint64(n.Modified),
			uint64(n.Changed), n.Inode, flags, uint64(len(n.Children)), uint64(len(n.Name)), uint64(len(n.Target))} {
			data = binary.AppendUvarint(data, number)
		}
		data = append(append(append(data, n.Hash[:]...), n.Name...), n.Target...)
	})
	hash, _, err := store.Put(bytes.NewReader(data), flate.NoCompression)
	return hash, err
}

func Load(store *chunks.Store, hash chunks.Hash) (*Node, error) {
	data, err := io.ReadAll(store.Open(hash))
	if err != nil {
		return nil, err
	}
	top := new(Node)
	if _, ok := top.decode(data); !ok {
		return nil, chunks.ErrDamaged
	}
	return top, nil
}

func (n *Node) decode(data []byte) (rest []byte, ok bool) {
	var v [12]uint64
	for i := range v {
		number, length := binary.Uvarint(data)
		if length <= 0 {
			return nil, false
		}
		v[i], data = number, data[length:]
	}
	children, name, target, left := v[9], v[10], v[11], uint64(len(data))
	if max(children, name, target) > left || 32+name+target+32*children > left {
		return nil, false
	}
	n.Stat = Stat{uint32(v[0]), uint32(v[1]), uint32(v[2]), uint32(v[3]), int64(v[4]), int64(v[5]), int64(v[6]), v[7]}
	n.Skipped, n.Recent = Reason(v[8]>>1), v[8]&1 == 1
	n.Hash, data = chunks.Hash(data), data[32:]
	n.Name, n.Target, data = string(data[:name]), string(data[name:name+target]), data[name+target:]
	nodes := make([]Node, children)
	n.Children = make([]*Node, children)
	for i := range nodes {
		n.Children[i] = &nodes[i]
		if data, ok = nodes[i].decode(data); !ok {
			return nil, false
		}
	}
	return data, true
}
