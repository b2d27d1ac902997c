package confine

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"crucible/perm"
)

// Environ returns env without its secrets, and with the toolchains pointed at folders that they can write.
// What the user has downloaded, such as Go's modules and Cargo's registry, is read where it is.
func (s Space) Environ(env []string, mode perm.Mode) []string {
	cache := s.cache(mode)
	own := []string{
		"TMPDIR=" + s.Temp, "XDG_CACHE_HOME=" + cache, "GOCACHE=" + cache + "/go-build", "npm_config_cache=" + cache + "/npm",
		// Without these, tools would try the network for nothing, or wait for it.
		"CARGO_NET_OFFLINE=true", "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_RETRIES=0",
		"npm_config_update_notifier=false", "npm_config_audit=false", "npm_config_fetch_retries=0",
	}
	if mode == perm.Look {
		own = append(own, "GIT_OPTIONAL_LOCKS=0")
	}
	for _, name := range strings.Fields("TMP TEMP GOTMPDIR") {
		if lookup(env, name) != "" {
			own = append(own, name+"="+s.Temp)
		}
	}
	for _, name := range strings.Fields("CARGO_TARGET_DIR CCACHE_DIR NPM_CONFIG_CACHE PIP_CACHE_DIR PYTHONPYCACHEPREFIX UV_CACHE_DIR") {
		if filepath.IsAbs(lookup(env, name)) {
			own = append(own, name+"="+filepath.Join(cache, strings.ToLower(name)))
		}
	}
	usual := cmp.Or(lookup(env, "XDG_CACHE_HOME"), lookup(env, "HOME")+"/.cache")
	for name, folder := range map[string]string{
		"COREPACK_HOME": "node/corepack", "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright", "POETRY_VIRTUALENVS_PATH": "pypoetry/virtualenvs",
	} {
		if path := filepath.Join(usual, folder); lookup(env, name) == "" && exists(path) {
			own = append(own, name+"="+path)
		}
	}
	return append(slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return looksSecret(name, value) && !slices.Contains(s.PassEnv, name)
	}), own...)
}

func lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// looksSecret goes by a variable's name, and by a password in a URL.
func looksSecret(name, value string) bool {
	if name == "PWD" || name == "OLDPWD" || name == "CRUCIBLE_SCRIPT" || strings.HasPrefix(name, "GIT_CONFIG_") {
		return false // git fails if one of its numbered pairs is missing
	}
	if address, err := url.Parse(value); err == nil {
		if _, hasPassword := address.User.Password(); hasPassword {
			return true
		}
	}
	name = "_" + strings.ToUpper(name) + "_"
	return slices.ContainsFunc(strings.Fields(secretNames), func(part string) bool { return strings.Contains(name, part) })
}

// secretNames are parts of names. An underscore also stands for a name's start or end.
const secretNames = `SECRET TOKEN PASSWORD PASSWD PASSPHRASE CREDENTIAL AUTHORIZATION COOKIE WEBHOOK CONNECTION_STRING
	KEY_ KEYS_ PASS_ PWD_ AUTH_ _PW_ _PAT_ _DSN_ _JWT_ _CREDS_`
