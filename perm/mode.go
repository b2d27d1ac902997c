package perm

import (
	"fmt"
	"slices"
	"strings"
)

// A Mode lets calls run without a question because the kernel confines them. In the default, "", commands ask.
type Mode string

// The modes.
const (
	Look Mode = "look" // commands change no file, and reach no network and no other program
	Work Mode = "work" // edits and commands may also write in the project and added directories
)

// Confinement returns the mode in which a command runs if no rule covers it, or "" if it would run free.
func (g Gate) Confinement(request Request) Mode {
	switch {
	case request.Kind != Bash || request.Outside || g.ApproveAll || !g.CanConfine:
		return ""
	case g.Mode == Work && g.Ceiling.Sandbox == "read-only":
		return Look
	}
	return g.Mode
}

// commandVerdict lets a line run free if rules cover it without the mode's help, and otherwise confines it.
func (g Gate) commandVerdict(request Request, line commandLine) Verdict {
	mode := g.Confinement(request)
	if mode == "" {
		return g.lineVerdict(line)
	}
	g.Mode = ""
	if verdict := g.lineVerdict(line); verdict.Decision == Allow && verdict.By != "free" {
		return verdict
	}
	return Verdict{Allow, string(mode), "it runs confined, under " + string(mode), mode}
}

// These patterns name the system's folders and the homes, and then the places in them that hold projects.
const (
	systemFolders = `/ /etc/** /usr/** /bin/** /sbin/** /lib/** /lib32/** /lib64/** /boot/** /dev/** /proc/** /sys/** /run/** /snap/**
		/var /var/* /var/lib/* /var/log/** /var/spool/** /opt /srv /mnt /media /tmp /root /home /home/* /var/home/* /Users /Users/*`
	projectFolders = `/usr/src/*/** /usr/local/src/*/** /usr/local/www/*/** /usr/share/nginx/*/** /usr/home/*/*/** /dev/shm/*/** /run/media/*/*/**`
)

// CheckWork reports why the project is no place for Work, in which commands can change all of it.
func (r Roots) CheckWork() error {
	isAmong := func(patterns string) bool {
		return slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool { return match(pattern, r.Project) })
	}
	if holds(r.Project, r.places().userHome) || isAmong(systemFolders) && !isAmong(projectFolders) {
		return fmt.Errorf("work is refused in %s, since it is a home directory or a system folder; start in a project's own folder, or use --look", r.Project)
	}
	return nil
}
