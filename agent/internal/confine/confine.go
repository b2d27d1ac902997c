// Package confine works out what a command under look or work gets: the folders that it may write,
// the files that it may not read, and its environment. Package sandbox has the kernel enforce that.
package confine

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"crucible/perm"
	"crucible/perm/sandbox"
)

// MaxSearched is how many files and folders are looked at, for each command, to find what read denies cover.
const MaxSearched = 100_000

// A Space is what one project's confined commands have to themselves. Its paths have their links resolved.
type Space struct {
	Temp    string   // the private TMPDIR, which goes at exit
	Cache   string   // lasts, and is for work alone, so that look leaves nothing for work to run; may be empty
	Git     string   // the project's git folder, if that lies outside the project
	PassEnv []string // the variables that commands get although they look like secrets
}

// Policy returns the bounds of one script. Complete is false if the search for what read denies cover met its limit.
func (s Space) Policy(gate perm.Gate, mode perm.Mode, script string) (policy sandbox.Policy, complete bool) {
	policy = sandbox.Policy{Writable: []string{s.Temp}, Work: mode == perm.Work}
	isUnset := func(path string) bool { return path == "" }
	if policy.Work {
		policy.Writable = slices.DeleteFunc(append(gate.Roots.Folders(), s.Temp, s.Cache, s.Git), isUnset)
	}
	homes := []string{gate.Roots.UserHome}
	if os.Geteuid() == 0 { // root could read every user's secrets
		others, _ := filepath.Glob("/home/*") // the pattern is well formed
		homes = slices.Compact(append(append(homes, "/root"), others...))
	}
	denied, complete := findDenied(gate, policy.Writable, script)
	policy.Hidden = slices.DeleteFunc(slices.Concat(gate.Roots.Secrets(homes...), gate.Roots.Private(), denied), isUnset)
	return policy, complete
}

// findDenied returns what the read denies cover, other than in writable folders, where nothing can be hidden.
// A pattern that holds anywhere is sought in the project and the added directories, and among the script's words.
func findDenied(gate perm.Gate, writable []string, script string) (found []string, complete bool) {
	starts, hides := gate.DenyStarts(perm.Read), gate.Hider()
	if len(starts) == 0 {
		return nil, true
	}
	// The kernel closes /proc/PID/environ by itself, and a rule there would close every later process's folder.
	hide := func(path string) bool {
		if !hides(path) {
			return false
		}
		if target, err := gate.Roots.Resolve(path); err == nil && (target == "/proc" || !perm.Within("/proc", target)) {
			found = append(found, target)
		}
		return true
	}
	var queue []string
	for _, start := range starts {
		if start == "/" {
			queue = append(queue, gate.Roots.Folders()...)
		} else if !hide(start) {
			queue = append(queue, start)
		}
	}
	for word := range strings.FieldsFuncSeq(script, func(c rune) bool { return strings.ContainsRune(" \t\n'\"<>|&;()=", c) }) {
		if path, err := gate.Roots.Resolve(word); err == nil {
			hide(path)
		}
	}
	seen, left := map[string]bool{}, MaxSearched
	for ; len(queue) > 0 && left > 0; queue = queue[1:] { // the shallow files first
		dir := queue[0]
		if seen[dir] || slices.ContainsFunc(writable, func(folder string) bool { return perm.Within(folder, dir) }) {
			continue
		}
		seen[dir] = true
		for _, entry := range firstEntries(dir, left) {
			if path := filepath.Join(dir, entry.Name()); !hide(path) && entry.IsDir() {
				queue = append(queue, path)
			}
			left--
		}
	}
	return found, left > 0
}

func firstEntries(dir string, count int) []os.DirEntry {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(count)
	return entries
}

// Environ returns env without its secrets, and with the toolchains pointed at folders that they can write.
// What the user has downloaded, such as Go's modules and Cargo's registry, is read where it is.
func (s Space) Environ(env []string, mode perm.Mode) []string {
	cache := s.Cache
	if mode != perm.Work || cache == "" {
		cache = filepath.Join(s.Temp, "cache-"+string(mode))
	}
	password := regexp.MustCompile(passwordInValue)
	env = append(slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return s.isSecret(entry, password) }),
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

// isSecret goes by a variable's name, and by a password in its value.
func (s Space) isSecret(entry string, password *regexp.Regexp) bool {
	name, value, _ := strings.Cut(entry, "=")
	if name == "PWD" || name == "CRUCIBLE_SCRIPT" || slices.Contains(s.PassEnv, name) || strings.HasPrefix(name, "GIT_CONFIG_") {
		return false // git fails if one of its numbered pairs is missing
	}
	name = "_" + strings.ToUpper(strings.TrimRight(name, "0123456789")) + "_"
	return slices.ContainsFunc(strings.Fields(secretNames), func(part string) bool { return strings.Contains(name, part) }) ||
		password.MatchString(value)
}

// secretNames are parts of names. An underscore also stands for a name's start or end.
const secretNames = `SECRET TOKEN PASSWORD PASSWD PASSPHRASE CREDENTIAL AUTHORIZATION COOKIE WEBHOOK CONNECTION_STRING
	KEY_ KEYS_ PASS_ _PWD_ DBPWD AUTH_ _PW_ _PAT_ _DSN_ _JWT_ _CREDS_ _SALT_`

// passwordInValue matches a password in a URL, even a malformed one, and in the connection strings of databases.
const passwordInValue = `://[^/@]*:[^/@]+@|:[^/@]+@tcp\(|(?i:password|pwd)=`
