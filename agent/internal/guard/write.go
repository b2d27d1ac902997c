package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"crucible/agent/internal/call"
	"crucible/agent/internal/event"
	"crucible/agent/internal/rescue"
	"crucible/agent/tool/charset"
)

const (
	// appendHead is how much of a file an append reads: enough to tell its encoding and line ends.
	appendHead   = 1 << 20
	lockPatience = 10 * time.Second
)

var errOutdated = errors.New("the file changed after the user was shown the change; nothing was written")

// A draft is a write that has been worked out: the file as it was then, and the text to write.
type draft struct {
	old     call.Content
	info    fs.FileInfo // nil if there is no such file
	text    string
	appends bool
}

func (d *draft) change() *event.Change {
	change := &event.Change{Path: d.old.Path, New: readable(d.text), Creates: !d.old.Exists, Appends: d.appends && d.old.Exists}
	if !d.appends {
		change.Old = readable(d.old.Text)
	}
	return change
}

// readable converts text that is not UTF-8, unless a copy would take much memory.
func readable(text string) string {
	if len(text) > 1<<20 || utf8.ValidString(text) {
		return text
	}
	return string(charset.Lenient([]byte(text)))
}

// Preview returns what a write would do to its file as that is now. It changes nothing.
func (g *Guard) Preview(ctx context.Context, action Action) (*event.Change, error) {
	d, err := (&job{Action: action, guard: g}).preview(ctx)
	return d.change(), err
}

func (j *job) preview(ctx context.Context) (*draft, error) {
	d, unlock, err := j.load(ctx)
	unlock()
	if err == nil {
		err = j.compose(ctx, d)
	}
	return d, j.cannot(err)
}

// write syncs the verdict and a snapshot first, and writes nothing but what the user approved.
func (j *job) write(ctx context.Context) error {
	path, journal := j.request.Target, j.caller.Journal
	j.guard.files.Lock()
	defer j.guard.files.Unlock()
	d, unlock, err := j.load(ctx)
	defer unlock()
	if err == nil {
		err = j.composeAsApproved(ctx, d)
	}
	if err != nil {
		return j.cannot(err)
	}
	if err := journal.BeforeWrite(path, d.text, d.appends && d.old.Exists); err != nil {
		return fmt.Errorf("nothing was written, as the old content could not be saved for rewind: %w", j.stopIfUnrecorded(err))
	}
	if err := cmp.Or(j.stopIfUnrecorded(journal.Sync()), event.Interrupted(ctx)); err != nil {
		return err
	}
	j.guard.Children.Own(func() { err = commit(d) })
	unrecorded := j.stopIfUnrecorded(journal.Written(path))
	if err != nil {
		return j.rescue(d, j.cannot(err))
	}
	j.outcome.Change = d.change()
	if unrecorded == nil {
		// What a hook does to the file, such as formatting it, counts as part of the write in a rewind.
		j.guard.Hooks.AfterWrite(j.caller.SessionID, path, func() { journal.Written(path) })
	}
	return j.runTool(context.WithoutCancel(ctx)) // the write has happened, so it is reported
}

// load reads the target once its post-write hooks have ended, and keeps other crucibles from it until unlock is called.
func (j *job) load(ctx context.Context) (d *draft, unlock func() error, err error) {
	path := j.request.Target
	j.guard.Hooks.AwaitWrites(ctx, path)
	d = &draft{old: call.Content{Path: path, Name: j.guard.Policy.Gate().Roots.Show(path)}, appends: j.call.Op == call.Append}
	file, err := open(path)
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			d.old.Whole, err = true, nil
		} else if errors.Is(err, fs.ErrPermission) { // the write will fail too, and then its content is kept
			d.info, _ = os.Lstat(path)
			d.old.Exists, err = d.info != nil, nil
		}
		return d, func() error { return nil }, err
	}
	for deadline := time.Now().Add(lockPatience); !file.TryLock(); time.Sleep(2 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return d, file.Close, errors.New("another program has it locked; nothing was changed")
		}
	}
	if d.info, err = os.Lstat(path); err != nil || !file.Is(d.info) {
		return d, file.Close, errRelinked
	}
	size, limit := d.info.Size(), int64(call.MaxRewritten)
	if d.appends {
		limit = appendHead
	} else if size > limit {
		return d, file.Close, fmt.Errorf("it has %d bytes, and a file above 32 MB can only be appended to", size)
	}
	var text strings.Builder
	text.Grow(int(min(size, limit)))
	_, err = io.Copy(&text, io.NewSectionReader(file, 0, limit))
	d.old.Exists, d.old.Size, d.old.Text, d.old.Whole = true, size, text.String(), size <= limit
	if !d.old.Whole {
		d.old.Text = charset.Cut(d.old.Text, int(limit)-1)
	}
	return d, file.Close, err
}

// compose does not wait for a cancelled Compose, which has no effect to finish.
func (j *job) compose(ctx context.Context, d *draft) (err error) {
	old := d.old
	d.text, err = contain(ctx, 0, func() (string, error) { return j.call.Compose(ctx, old) })
	return err
}

// composeAsApproved returns errOutdated if the write would differ from the one that the user saw.
func (j *job) composeAsApproved(ctx context.Context, d *draft) error {
	approved := j.approved
	switch {
	case approved == nil:
		return j.compose(ctx, d)
	case approved.old == d.old:
		d.old, d.text = approved.old, approved.text
		return nil
	case d.appends && approved.old.Exists && d.old.Exists && j.compose(ctx, d) == nil && d.text == approved.text:
		return nil // a log has grown, and what is added to it is the same
	}
	return errOutdated
}

// cannot words a failed write, with the path as the model knows it.
func (j *job) cannot(err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := err.(*fs.PathError); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot %s %s: %w", strings.TrimSuffix(j.call.Tool, "_file"), j.guard.Policy.Gate().Roots.Show(j.request.Target), err)
}

// rescue keeps what a failed write would otherwise lose, and adds the way on to its error.
func (j *job) rescue(d *draft, failure error) error {
	if errors.Is(failure, syscall.ENOSPC) || errors.Is(failure, syscall.EDQUOT) { // no model can work around that
		j.stopIfUnrecorded(event.Fail(event.CodeStorage, "the disk is full: %w. Make room, and use --continue to go on", failure))
	}
	switch {
	case j.guard.Keep == nil:
	case errors.Is(failure, errDamaged):
		return rescue.OldContent(j.guard.Keep, d.old, failure)
	case errors.Is(failure, fs.ErrPermission):
		if d.appends && d.old.Whole && !j.guard.Policy.Hider()(d.old.Path) { // the model can read the copy
			d.text, d.appends = d.old.Text+d.text, false
		}
		j.outcome.Install, failure = rescue.NewContent(j.guard.Keep, d.old, d.text, d.appends, failure)
	}
	return failure
}
