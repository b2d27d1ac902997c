package perm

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
