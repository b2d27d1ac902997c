package prompt

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"crucible/perm"
	"crucible/store"
)

const (
	noteMarker = "\n\n[crucible] This turn:\n"
	maxListed  = 400 // characters of one list in the note

	labelRules = `End each turn with two bold labels, each followed by one short line: **Done:** (what you did) and **Next:** (the best next action). ` +
		`If the user writes Portuguese, use **Feito:** and **Próximo:**.`
	planRules = `Plan mode is on. Explore, but change nothing. Write the plan to .crucible/plan.md, the only file that you may write: ` +
		`the goal, numbered steps with their files, the risks, and how to verify. Then stop. The user approves it with /go.`
	readOnlyRules = `You can only read here. Report what you find, with paths and line numbers.`
	confinedRules = "Any command runs without approval, confined: no network, services or secrets, and it writes only in "
	lookRules     = "Mode: look. " + confinedRules + "$TMPDIR. Edits need approval."
	workRules     = "Mode: work. " + confinedRules + "the project and $TMPDIR; what it leaves running ends with this session. Edits in the project need no approval."
)

// TurnNote returns what is added to the message that starts a turn: all that can change within a
// session, and that the model would otherwise spend steps to learn.
func (p *Prompts) TurnNote(_ context.Context, reader Reader) string {
	gate, ceiling := reader.Gate, reader.Gate.Ceiling
	lines := []string{"Date: " + time.Now().Format(time.DateOnly) + "."}
	switch {
	case ceiling.Inspect || ceiling.ReadOnly:
		lines = append(lines, readOnlyRules)
	case ceiling.Plan:
		lines = append(lines, planRules)
	default:
		lines = append(lines, modeRules(gate))
	}
	lines = append(lines, machine(), listed("Allowed", gate.Allow), listed("Denied", gate.Deny), listed("Also writable", gate.Roots.Added))
	if reader.CanAsk {
		lines = append(lines, "The user can be asked for approval.")
	} else {
		lines = append(lines, "Nobody can be asked: what needs approval is refused.")
	}
	lines = append(lines, describeGit(reader.Git, gate))
	if p.Config.Options.Labels && !reader.Subagent {
		lines = append(lines, labelRules)
	}
	return noteMarker + p.Config.Mask(strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n"))
}

func modeRules(gate perm.Gate) (rules string) {
	switch confinement := gate.Confinement(perm.Request{Kind: perm.Bash}); {
	case gate.ApproveAll:
		rules = "Mode: approve-all. Whatever is not denied runs."
	case confinement == perm.Look:
		rules = lookRules
	case confinement == perm.Work:
		rules = workRules
	case gate.Mode == perm.Work:
		rules = "Mode: work. Edits in the project need no approval. Commands do, so prefer the file tools."
	default:
		rules = "Mode: default. Edits and commands need approval unless a rule allows them, so read with the file tools."
	}
	if gate.Ceiling.Sandbox != "" {
		rules += " Sandbox: " + gate.Ceiling.Sandbox + "."
	}
	return rules
}

func machine() string {
	name, system := fmt.Sprint("uid ", os.Getuid()), runtime.GOOS+"/"+runtime.GOARCH
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	host, _ := os.Hostname()
	release, _, _ := store.ReadHead("/etc/os-release", 4<<10)
	if _, rest, ok := strings.Cut(string(release), "PRETTY_NAME="); ok {
		pretty, _, _ := strings.Cut(rest, "\n")
		system += ", " + strings.Trim(pretty, `"'`)
	}
	return fmt.Sprintf("User %s on host %s (%s). Process %d is crucible itself: never signal it.", name, host, system, os.Getpid())
}

// ReadGit asks git about the project, unless that is not trusted.
func (p *Prompts) ReadGit(ctx context.Context) store.GitState {
	if p.Config.Options.Inspect {
		return store.GitState{}
	}
	return p.Config.Project.ReadGit(ctx, p.Policy.WrapHelper)
}

func describeGit(state store.GitState, gate perm.Gate) string {
	if state.Branch == "" {
		return ""
	}
	hides, top := gate.Hider(), store.Repository(gate.Roots.Project)
	shown := slices.DeleteFunc(slices.Clone(state.Modified), func(name string) bool { return hides(filepath.Join(top, strings.Trim(name, `"`))) })
	return "Git: branch " + store.Abridge(state.Branch, 100) + ". " + cmp.Or(listed("Dirty", shown), "No readable file is dirty.")
}

func listed[T any](heading string, items []T) string {
	if len(items) == 0 {
		return ""
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return heading + ": " + store.Abridge(strings.Join(texts, ", "), maxListed)
}
