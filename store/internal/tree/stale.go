package tree

import (
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A batch is some of the children of one folder.
type batch struct {
	path     string
	folders  []*Node // the folder, and those above it
	children []*Node
	stale    bool
}

// staleFolders returns the folders in which, at any depth, something may differ from the tree. It
// uses all cores, and lists no folder: a new name shows in the Stat of the folder itself.
func staleFolders(top *Node) map[*Node]bool {
	var batches []batch
	var collect func(path string, folders []*Node)
	collect = func(path string, folders []*Node) {
		folder := folders[len(folders)-1]
		for children := range slices.Chunk(folder.Children, 500) {
			batches = append(batches, batch{path: path, folders: folders, children: children})
		}
		for _, child := range folder.Children {
			if len(child.Children) > 0 {
				collect(filepath.Join(path, child.Name), append(slices.Clip(folders), child))
			}
		}
	}
	collect("/", []*Node{top})

	var workers sync.WaitGroup
	var taken atomic.Int64
	for range min(runtime.GOMAXPROCS(0), 1+len(batches)/8) {
		workers.Go(func() {
			for i := int(taken.Add(1)); i <= len(batches); i = int(taken.Add(1)) {
				batches[i-1].check()
			}
		})
	}
	workers.Wait()
	stale := map[*Node]bool{}
	for _, b := range batches {
		if b.stale {
			for _, folder := range b.folders {
				stale[folder] = true
			}
		}
	}
	return stale
}

func (b *batch) check() {
	dir, err := open(unix.AT_FDCWD, b.path, unix.O_DIRECTORY)
	if b.stale = err != nil; b.stale {
		return
	}
	defer unix.Close(dir)
	b.stale = slices.ContainsFunc(b.children, func(n *Node) bool {
		now, err := Lstat(dir, n.Name)
		return err != nil || now != n.Stat || n.Recent || n.Skipped > Special // what was left out may fit by now
	})
}

// open neither follows a link nor waits for a pipe.
func open(dir int, name string, flags int) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != unix.EINTR {
			return fd, err
		}
	}
}
