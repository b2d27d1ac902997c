package guard

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"crucible/agent/internal/call"
	"crucible/perm"
)

const maxRedirects = 10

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
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unrecorded = err
	return err
}

func portOf(u *url.URL) string {
	if u.Scheme == "http" {
		return cmp.Or(u.Port(), "80")
	}
	return cmp.Or(u.Port(), "443")
}
