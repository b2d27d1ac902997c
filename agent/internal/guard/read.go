package guard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"crucible/agent/internal/call"
	"crucible/agent/internal/disk"
	"crucible/agent/internal/search"
	"crucible/perm"
)

var errRelinked = errors.New("the path was replaced after the call was approved; nothing was done")

// stat describes what is at a resolved path, unless a link has appeared in that path since.
func stat(path string) (fs.FileInfo, error) {
	if now, err := (perm.Roots{}).Resolve(path); err != nil || now != path {
		return nil, errRelinked
	}
	return os.Lstat(path)
}

// open opens the regular file at a resolved path. It looks first, as opening a device can act.
func open(path string) (*disk.File, error) {
	info, err := stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a directory; ls lists what it holds")
	case info.Mode()&fs.ModeNamedPipe != 0:
		return nil, errors.New("it is a FIFO, not a regular file")
	case info.Mode()&fs.ModeDevice != 0:
		return nil, errors.New("it is a device, not a regular file")
	case !info.Mode().IsRegular():
		return nil, disk.ErrNotRegular
	}
	file, err := disk.Open(path)
	if err == nil && !file.Is(info) {
		file.Close()
		return nil, errRelinked
	}
	return file, err
}

func (g *grant) Stat() (fs.FileInfo, error) {
	if err := g.allows(call.Read); err != nil {
		return nil, err
	}
	return stat(g.job.request.Target)
}

func (g *grant) Open() (search.File, error) { return g.openWith(open, g.job.request.Target) }

// A grantedFile can be read only while its grant is valid.
type grantedFile struct {
	search.File
	grant *grant
}

func (g *grant) openWith(open func(string) (*disk.File, error), path string) (search.File, error) {
	if err := g.allows(call.Read); err != nil {
		return nil, err
	}
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	return grantedFile{file, g}, nil
}

func (f grantedFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.grant.allows(call.Read); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func (g *grant) List() (visible []call.Entry, skipped search.Skipped, err error) {
	if _, err := g.Stat(); err != nil {
		return nil, skipped, err
	}
	dir, hides := g.job.request.Target, g.job.guard.Policy.Hider()
	entries, err := os.ReadDir(dir)
	for _, found := range entries {
		entry, path := call.Entry{Name: found.Name(), Mode: found.Type()}, filepath.Join(dir, found.Name())
		if !found.IsDir() && hides(path) {
			skipped.Hidden++
			continue
		}
		if entry.Mode&fs.ModeSymlink != 0 {
			entry.Link, _ = os.Readlink(path)
		} else if info, err := found.Info(); err == nil {
			entry.Size = info.Size()
		}
		visible = append(visible, entry)
	}
	return visible, skipped, err
}

func (g *grant) Walk(ctx context.Context, glob search.Glob, visit func(search.Source)) search.Skipped {
	if _, err := g.Stat(); err != nil {
		return search.Skipped{Unreadable: 1}
	}
	root := g.job.request.Target
	tree := search.Tree{Root: root, Project: g.roots.Project, Glob: glob, NoIgnore: g.job.guard.NoIgnore, Disk: disk.Folders{}}
	hides, hidden := g.job.guard.Policy.Hider(), 0
	skipped := tree.Walk(ctx, func(path string) {
		if path != root && hides(path) { // the root itself has been judged
			hidden++
			return
		}
		visit(search.Source{Path: g.roots.Show(path), Open: func() (search.File, error) { return g.openWith(disk.Open, path) }})
	})
	skipped.Hidden = hidden
	return skipped
}
