package confine

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crucible/perm"
)

// Environ returns env without its secrets, and with the toolchains pointed at folders that they can write.
// What the user has downloaded, such as Go's modules and Cargo's registry, is read where it is.
func (s Space) Environ(env []string, mode perm.Mode) []string {
	cache := s.Cache
	if mode != perm.Work || cache == "" {
		cache = filepath.Join(s.Temp, "cache-"+string(mode))
	}
	env = append(slices.DeleteFunc(slices.Clone(env), s.isSecret),
		"TMPDIR="+s.Temp, "GOTMPDIR=", "XDG_CACHE_HOME="+cache, "GOCACHE="+cache+"/go-build", "npm_config_cache="+cache+"/npm",
		// Without these, tools would try for a lock or the network in vain, or wait for it.
		"GIT_OPTIONAL_LOCKS=0", "CARGO_NET_OFFLINE=true", "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_RETRIES=0",
		"npm_config_update_notifier=false", "npm_config_audit=false", "npm_config_fetch_retries=0")
	for name := range strings.FieldsSeq("CARGO_TARGET_DIR CCACHE_DIR NPM_CONFIG_CACHE PIP_CACHE_DIR PYTHONPYCACHEPREFIX UV_CACHE_DIR") {
		if filepath.IsAbs(os.Getenv(name)) {
			env = append(env, name+"="+filepath.Join(cache, name))
		}
	}
	for name, folder := range map[string]string{
		"COREPACK_HOME": "node/corepack", "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright", "POETRY_VIRTUALENVS_PATH": "pypoetry/virtualenvs",
	} {
		if usual, err := os.UserCacheDir(); err == nil && os.Getenv(name) == "" { // these hold downloads
			env = append(env, name+"="+filepath.Join(usual, folder))
		}
	}
	return env
}

// isSecret goes by a variable's name, and by a password in a URL.
func (s Space) isSecret(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	if name == "PWD" || name == "CRUCIBLE_SCRIPT" || slices.Contains(s.PassEnv, name) || strings.HasPrefix(name, "GIT_CONFIG_") {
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
	KEY_ KEYS_ PASS_ _PWD_ AUTH_ _PW_ _PAT_ _DSN_ _JWT_ _CREDS_`
