package tree

import (
	"path/filepath"
	"slices"
)

// Diff returns what differs in the roots that both trees have, but for one path. The result can be
// saved like a tree: its children are pairs of nodes, before and after, named by their paths.
// In a pair, the Target of a file is a path that is still a hard link to it.
func Diff(before, after *Node, except string) *Node {
	d := differ{except: except, linked: map[uint64][]*Node{}}
	for _, root := range after.Children {
		if old := before.child(root.Name); old != nil {
			d.compare(root.Name, old, root)
		}
	}
	if len(d.linked) > 0 {
		d.findLinks("", after)
	}
	return &Node{Children: d.pairs}
}

type differ struct {
	except string
	pairs  []*Node
	linked map[uint64][]*Node // the files in pairs that had several names, by inode
}

func (d *differ) findLinks(path string, n *Node) {
	for _, old := range d.linked[n.Inode] {
		if old.Hash == n.Hash {
			old.Target = path
		}
	}
	for _, child := range n.Children {
		d.findLinks(filepath.Join(path, child.Name), child)
	}
}

func (d *differ) compare(path string, before, after *Node) {
	if before == after {
		return
	}
	b, a := flat(path, before), flat(path, after)
	skipped := b.Skipped != Covered || a.Skipped != Covered
	same := b.Mode == a.Mode && b.UID == a.UID && b.GID == a.GID && b.Hash == a.Hash && b.Target == a.Target &&
		(b.Links < 2 || b.Kind() != File || b.Inode == a.Inode)
	if skipped { // a folder that is left out only now may have changed at any depth
		same = b.Stat == a.Stat && (b.Skipped != Covered || b.Kind() != Folder)
	}
	if !same && path != d.except {
		d.pairs = append(d.pairs, b, a)
		if b.Kind() == File && b.Links > 1 && b.Inode != a.Inode {
			d.linked[b.Inode] = append(d.linked[b.Inode], b)
		}
	}
	if skipped {
		return
	}
	var names []string
	for _, side := range []*Node{before, after} {
		for i := 0; side != nil && i < len(side.Children); i++ {
			names = append(names, side.Children[i].Name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		d.compare(filepath.Join(path, name), before.child(name), after.child(name))
	}
}

func flat(path string, n *Node) *Node {
	if n == nil {
		return &Node{Name: path}
	}
	return &Node{Name: path, Stat: n.Stat, Skipped: n.Skipped, Hash: n.Hash, Target: n.Target}
}
