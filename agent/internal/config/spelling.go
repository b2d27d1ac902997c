package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"crucible/agent/internal/event"
	"crucible/agent/internal/hooks"
	"crucible/agent/internal/text"
	"crucible/store"
)

// Review shows the warnings that reading a settings file gave, unless CheckSpelling fails.
func Review(out *event.Sink, file string, warnings []string, byEvent map[string][]store.Hook) error {
	err := CheckSpelling(file, warnings, byEvent)
	if err == nil {
		out.Warn(warnings)
	}
	return err
}

// CheckSpelling fails if a file seems to hold a guard under a wrong name, since its author counts on that guard.
func CheckSpelling(file string, warnings []string, byEvent map[string][]store.Hook) error {
	for _, warning := range warnings {
		place, rest, _ := strings.Cut(warning, `unknown key "`)
		key, _, _ := strings.Cut(rest, `" is ignored`)
		if meant := meantGuard(strings.TrimPrefix(key, "permissions.")); meant != "" && meant != key {
			return fmt.Errorf("%sthe key %q looks like a misspelt %q; correct it or remove it", place, key, meant)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byEvent)) {
		if meant := meantEvent(name); meant != "" && !slices.Contains(hooks.Names(), name) {
			return fmt.Errorf("%s: the hook event %q looks like a misspelt %q; correct it or remove it", file, name, meant)
		}
	}
	return nil
}

// meantGuard also knows keys that only start as a guard's does, such as denyRules or sandbox_mode.
func meantGuard(key string) string {
	for start, meant := range map[string]string{"deny": "deny", "denie": "deny", "sandbox": "sandbox", "hook": "hooks"} {
		if strings.HasPrefix(plain(key), start) {
			return meant
		}
	}
	return text.Nearest(plain(key), []string{"deny", "sandbox"})
}

func meantEvent(name string) string {
	byPlain := map[string]string{}
	for _, known := range hooks.Names() {
		byPlain[plain(known)] = known
	}
	return byPlain[text.Nearest(plain(name), slices.Sorted(maps.Keys(byPlain)))]
}

func plain(key string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(key))
}
