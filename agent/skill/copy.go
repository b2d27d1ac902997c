package skill

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	maxInstallBytes = 100 << 20
	maxInstallFiles = 10_000
)

// A copier copies one skill's files.
type copier struct {
	destination string // the folder of skills, which is never copied, though it may lie inside the source
	mode        fs.FileMode
	room        int64 // bytes
	files       int
	notes       string // a line for each thing that is left out
}

// copySkill copies a folder, or makes one for a single Markdown file.
func (c *copier) copySkill(ctx context.Context, from, to string) error {
	if isMarkdownFile(from) {
		return errors.Join(os.Mkdir(to, c.mode), c.copyFile(from, filepath.Join(to, skillFile)))
	}
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		if c.files++; c.files > maxInstallFiles {
			return fmt.Errorf("a skill can hold at most %d files", maxInstallFiles)
		}
		name, _ := filepath.Rel(from, path)
		target := filepath.Join(to, name)
		switch skipped := entry.Name() == ".git" || name == originFile || path == c.destination; {
		case skipped && entry.IsDir():
			return fs.SkipDir
		case skipped:
			return nil
		case entry.IsDir():
			return os.Mkdir(target, c.mode)
		case entry.Type().IsRegular():
			return c.copyFile(path, target)
		case entry.Type()&fs.ModeSymlink != 0:
			// The link is written anew, as its old text may go through places that are not copied.
			if resolved, err := resolve(path, from); err == nil {
				link, _ := filepath.Rel(filepath.Dir(path), resolved)
				return os.Symlink(link, target)
			}
		}
		c.notes += fmt.Sprintf("\nLeft out %q: it is neither a file nor a link inside the skill", name)
		return nil
	})
}

func (c *copier) copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if c.room -= info.Size(); c.room < 0 {
		return fmt.Errorf("a skill's files can be at most %d MB in all", maxInstallBytes>>20)
	}
	mode := c.mode
	if info.Mode()&0o100 == 0 {
		mode &= 0o666
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.CopyN(target, source, info.Size())
	return errors.Join(err, target.Close())
}
