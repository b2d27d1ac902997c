// Package tree records the state of whole folders, and compares two such records. It follows no link.
package tree

import (
	"bytes"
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

// Lstat returns the Stat of a name in the folder dir, or of an absolute path.
func Lstat(dir int, name string) (Stat, error) {
	var st unix.Stat_t
	err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	switch err {
	case nil:
		return Stat{uint32(st.Mode), st.Uid, st.Gid, uint32(st.Nlink), st.Size, st.Mtim.Nano(), st.Ctim.Nano(), uint64(st.Ino)}, nil
	case unix.EINTR:
		return Lstat(dir, name)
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

// The reasons.
const (
	Covered    Reason = iota
	Special           // .git, a pipe, a socket or a device
	Ignored           // and not small
	Unreadable        // by this user
	OverLimit
)

// A Node is a file, a link or a folder. It is never changed once made, so trees share nodes. The top
// of a tree has no name, and its children are named by absolute paths.
type Node struct {
	Name string
	Stat
	Skipped  Reason
	Recent   bool        // it changed so shortly before the scan that another change may leave Stat the same
	Hash     chunks.Hash // of a file
	Target   string      // of a link
	Children []*Node     // sorted by name
}

// child returns nil if there is no such child, or n is nil.
func (n *Node) child(name string) *Node {
	if n == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(n.Children, name, func(c *Node, name string) int { return strings.Compare(c.Name, name) })
	if !found {
		return nil
	}
	return n.Children[i]
}

// Each visits n and all below it.
func (n *Node) Each(visit func(*Node)) {
	visit(n)
	for _, child := range n.Children {
		child.Each(visit)
	}
}

// Paths returns the paths of the nodes that match, given the path of n.
func (n *Node) Paths(path string, matches func(*Node) bool) (paths []string) {
	for _, child := range n.Children {
		if matches(child) {
			paths = append(paths, filepath.Join(path, child.Name))
		}
		if len(child.Children) > 0 {
			paths = append(paths, child.Paths(filepath.Join(path, child.Name), matches)...)
		}
	}
	return paths
}

// Save puts a tree in the store. The contents of its files are there already.
func (n *Node) Save(store *chunks.Store) (chunks.Hash, error) {
	var data []byte
	n.Each(func(n *Node) {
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
	hash, _, err := store.Put(bytes.NewReader(data), false)
	return hash, err
}

// Load reads a tree that was saved.
func Load(store *chunks.Store, hash chunks.Hash) (*Node, error) {
	content, err := store.Open(hash)
	if err != nil {
		return nil, err
	}
	data := make([]byte, content.Size())
	if _, err := io.ReadFull(content, data); err != nil {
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
