package guard

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"crucible/agent/internal/call"
	"crucible/agent/internal/children"
	"crucible/agent/internal/disk"
	"crucible/agent/internal/event"
	"crucible/agent/internal/search"
	"crucible/perm"
)

var errNotGranted = errors.New("the tool reached for something that its call did not grant")
var errRelinked = errors.New("the path was replaced after the call was approved; nothing was done")

// A grant implements call.Grant: it is all that a tool can reach.
type grant struct {
	job   job // a copy, since a tool that ignores a cancel may outlive Do
	roots perm.Roots

	spent   atomic.Bool             // it has expired, or its one use is over
	outcome atomic.Pointer[Outcome] // the report on a command, or the failure to record a redirect
}

// allows fails unless the grant is still valid, and is for one of these operations.
// One verdict is good for any number of reads, but for only one command or request.
func (g *grant) allows(ops ...call.Op) error {
	if op := g.job.call.Op; !slices.Contains(ops, op) || !g.spent.CompareAndSwap(false, op != call.Read) {
		return errNotGranted
	}
	return nil
}

func (g *grant) Target() (path, name string) {
	return g.job.request.Target, g.roots.Show(g.job.request.Target)
}

func (g *grant) Start(ctx context.Context, wait call.Wait) (call.Report, error) {
	if err := g.allows(call.Bash); err != nil {
		return call.Report{}, err
	}
	j := g.job
	command := children.Command{Script: j.request.Target, Confine: j.confine}
	if j.onTerminal {
		command.Terminal = j.caller.Front.Terminal
	} else if j.caller.name == "" {
		command.Progress = func(text string) { j.guard.Out.Show(event.Event{Kind: event.ToolOutput, ID: j.started.ID, Text: text}) }
	}
	return g.keepReport(j.guard.Children.Run(ctx, command, wait))
}

func (g *grant) Await(ctx context.Context, wait call.Wait) (call.Report, error) {
	if err := g.allows(call.Task); err != nil {
		return call.Report{}, err
	}
	return g.keepReport(g.job.guard.Children.Await(ctx, g.job.request.Target, wait))
}

func (g *grant) keepReport(report call.Report, err error) (call.Report, error) {
	g.outcome.Store(&Outcome{Report: report})
	return report, err
}

func (g *grant) Text(ctx context.Context) (result call.Result, err error) {
	if err := g.allows(call.MCP, call.Resources, call.Resource, call.Skill, call.Spawn, call.AskUser); err != nil {
		return result, err
	}
	c, caller, hub := g.job.call, g.job.caller, g.job.guard.Children.Servers()
	switch c.Op {
	case call.MCP:
		reply, err := hub.CallTool(ctx, g.job.remote, c.Args)
		return call.Result{Text: reply.Text, Images: reply.Images, Failed: reply.IsError}, err
	case call.Resources:
		result.Text, err = hub.ListResources(ctx, c.Target)
	case call.Resource:
		result.Text, err = hub.ReadResource(ctx, c.Target, string(c.Args))
	case call.Spawn:
		result = caller.Spawn(ctx, c.Tasks)
	case call.AskUser:
		defer caller.Journal.Pause()()
		result.Text, err = caller.Front.AskUser(ctx, c.Target)
	case call.Skill:
		err = fmt.Errorf("there is no skill %q", c.Target)
		for _, skill := range caller.Skills {
			if skill.Name == c.Target {
				result.Text, err = skill.Body()
			}
		}
	}
	return result, err
}

func (g *grant) Get(ctx context.Context) (call.Page, error) {
	if err := g.allows(call.Fetch); err != nil {
		return call.Page{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, g.job.request.Target, nil)
	if err != nil {
		return call.Page{}, err
	}
	request.Header.Set("User-Agent", g.job.guard.UserAgent)
	request.Header.Set("Accept", "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5")
	client := http.Client{Transport: g.job.guard.Transport(), CheckRedirect: g.checkRedirect}
	response, err := client.Do(request)
	if untrusted, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return call.Page{}, fmt.Errorf("%w; the user can name its root certificate in caFile", untrusted)
	} else if err != nil {
		return call.Page{}, errors.Unwrap(err) // the tool names the URL
	}
	page := call.Page{
		URL: response.Request.URL, Status: response.StatusCode, StatusText: http.StatusText(response.StatusCode), Body: response.Body,
		Type: response.Header.Get("Content-Type"), Encoding: response.Header.Get("Content-Encoding"), Sniff: http.DetectContentType,
	}
	if to, err := response.Location(); err == nil && page.Status/100 == 3 {
		page.Redirect = to.String()
	}
	return page, nil
}

// checkRedirect keeps a fetch to the host and the port that were judged. A move to https on that
// host is judged as a call would be, but from port 80 to 443 only a deny rule stops it.
func (g *grant) checkRedirect(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 10
	from, to := earlier[len(earlier)-1].URL, next.URL
	switch {
	case len(earlier) > maxRedirects:
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	case !strings.EqualFold(from.Hostname(), to.Hostname()):
		return http.ErrUseLastResponse
	case from.Scheme == to.Scheme && portOf(from) == portOf(to):
		return nil
	case from.Scheme != "http" || to.Scheme != "https":
		return http.ErrUseLastResponse
	}
	j, request := g.job, g.job.request
	request.Target = to.String()
	verdict := j.guard.Gate(j.caller).Decide(request)
	if verdict.Decision == perm.Ask && portOf(from) == "80" && portOf(to) == "443" {
		verdict = perm.Verdict{Decision: perm.Allow, By: "redirect to https"}
	}
	if verdict.Decision != perm.Allow {
		return http.ErrUseLastResponse
	}
	id, journal := j.started.ID+"_redirect", j.caller.Journal
	err := cmp.Or(j.recordVerdict(id, request.Target, verdict), journal.AddOutcome(id, "ok", false), journal.Sync())
	g.outcome.Store(&Outcome{Stop: err})
	return err
}

func portOf(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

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
		return nil, call.ErrIsFolder
	case info.Mode()&fs.ModeNamedPipe != 0:
		return nil, errors.New("it is a FIFO, not a regular file")
	case info.Mode()&fs.ModeDevice != 0:
		return nil, errors.New("it is a device, not a regular file")
	case !info.Mode().IsRegular():
		return nil, disk.ErrNotRegular
	}
	file, err := disk.OpenResolved(path)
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
		visit(search.Source{Path: g.roots.Show(path), Open: func() (search.File, error) { return g.openWith(disk.OpenResolved, path) }})
	})
	skipped.Hidden = hidden
	return skipped
}
