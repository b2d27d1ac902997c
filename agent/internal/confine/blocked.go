package confine

import (
	"fmt"
	"slices"
	"strings"

	"crucible/perm"
	"crucible/perm/sandbox"
)

const maxNamed = 4

// Toolchains try to make these folders, and to write paths with these parts, in passing. They do well without.
const (
	ownFolders   = `~/.cargo ~/go`
	housekeeping = `/pkg/mod/cache/lock/ /.package-cache /.global-cache /.rustc_info.json/ /CACHEDIR.TAG/
		/.pytest_cache/ /pytest-cache-files- /var/cache/man/ /coredump_filter/ /tmp/hsperfdata_`
)

// Relevant leaves out the refusals that programs meet when they work as they should.
func Relevant(refusals []sandbox.Refusal, roots perm.Roots) []sandbox.Refusal {
	return slices.DeleteFunc(slices.Clone(refusals), func(r sandbox.Refusal) bool {
		isPart := func(part string) bool { return strings.Contains(r.Target+"/", part) }
		return slices.Contains(strings.Fields(ownFolders), roots.Show(r.Target)) || slices.ContainsFunc(strings.Fields(housekeeping), isPart)
	})
}

// Describe says in a few words what was blocked.
func Describe(refusals []sandbox.Refusal, roots perm.Roots) string {
	var parts []string
	for _, r := range refusals[:min(len(refusals), maxNamed)] {
		parts = append(parts, fmt.Sprintf("%s %.200q", r.What, roots.Show(r.Target)))
	}
	if len(refusals) > maxNamed {
		parts = append(parts, "and more")
	}
	return strings.Join(parts, ", ")
}
