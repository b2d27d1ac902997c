package confine

import (
	"fmt"
	"slices"
	"strings"

	"crucible/perm"
	"crucible/perm/sandbox"
)

const maxNamed = 4

// housekeeping are parts of the paths that toolchains try to write in passing, and do well without.
const housekeeping = `/go/telemetry/ /.config/procps/ /__pycache__/ /.pytest_cache/ /pytest-cache-files-
	/.package-cache /.global-cache /CACHEDIR.TAG/`

// Relevant leaves out the refusals that programs meet when they work as they should.
func Relevant(refusals []sandbox.Refusal, roots perm.Roots) []sandbox.Refusal {
	return slices.DeleteFunc(slices.Clone(refusals), func(r sandbox.Refusal) bool {
		isPart := func(part string) bool { return strings.Contains(r.Target+"/", part) }
		return roots.Show(r.Target) == "~/.config" || slices.ContainsFunc(strings.Fields(housekeeping), isPart)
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
