// Package update finds out whether a newer release exists. It downloads nothing else.
package update

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"crucible/store"
)

const (
	interval  = 24 * time.Hour
	timeout   = 5 * time.Second
	maxAnswer = 1 << 20
)

// Check returns the version that url names if it is above current, and otherwise "". It asks at
// most once a day, whether or not that works.
func Check(ctx context.Context, url, current string, cache store.Cache, now time.Time) string {
	return CheckWith(ctx, nil, url, current, cache, now)
}

// CheckWith is Check through a transport, and so with its proxy and certificates.
func CheckWith(ctx context.Context, transport http.RoundTripper, url, current string, cache store.Cache, now time.Time) string {
	var last struct {
		Checked time.Time `json:"checked"`
		Latest  string    `json:"latest,omitempty"`
	}
	json.Unmarshal(cache.Load(url), &last)
	save := func() error {
		data, _ := json.Marshal(last) // a time and a text always encode
		return cache.Save(url, data)
	}
	if now.Sub(last.Checked).Abs() >= interval {
		// Saved first: without a cache, or with a quick exit, it would ask at every start.
		if last.Checked = now; save() != nil {
			return ""
		}
		last.Latest = cmp.Or(fetch(ctx, transport, url), last.Latest)
		save()
	}
	running, _, prerelease := strings.Cut(current, "-")
	order := slices.Compare(numbers(last.Latest), numbers(running))
	if numbers(last.Latest) == nil || order < 0 || order == 0 && !prerelease {
		return ""
	}
	return last.Latest
}

func fetch(ctx context.Context, transport http.RoundTripper, url string) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return ""
	}
	response, err := (&http.Client{Transport: transport, Timeout: timeout}).Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	var release struct {
		Version string `json:"version"`
		Tag     string `json:"tag_name"`
	}
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&release) != nil {
		return ""
	}
	return strings.TrimPrefix(cmp.Or(release.Version, release.Tag), "v")
}

// numbers returns nil for anything but a plain 1.2.3, so a pre-release is never announced.
func numbers(version string) (parts []uint64) {
	for part := range strings.SplitSeq(version, ".") {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil || strings.Count(version, ".") != 2 {
			return nil
		}
		parts = append(parts, n)
	}
	return parts
}
