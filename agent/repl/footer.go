package repl

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"crucible/agent"
	"crucible/agent/internal/text"
	"crucible/agent/term"
	"crucible/store"
)

// footer holds what the lines under the prompt show besides the agent's status.
type footer struct {
	place, user, host string
	tokens            int // of all sessions, in the last five hours
	streamed          int // tokens of the reply under way
}

func newFooter(project string) footer {
	name := os.Getenv("USER")
	if account, err := user.Current(); name == "" && err == nil {
		name = account.Username
	}
	host, _ := os.Hostname()
	if host, _, _ = strings.Cut(host, "."); cmp.Or(os.Getenv("SSH_CONNECTION"), os.Getenv("SSH_CLIENT"), os.Getenv("SSH_TTY")) != "" {
		name += "@" + host
	}
	root := cmp.Or(store.Repository(project), project)
	return footer{place: oneLine(filepath.Base(root) + strings.TrimPrefix(project, root)), user: oneLine(name), host: oneLine(host)}
}

// countTokens runs once a second, so that the footer does not change with every frame.
func (r *repl) countTokens() {
	r.footer.tokens, r.footer.streamed = r.agent.RecentTokens(), r.agent.Status().Streaming
}

// The footer's three states, and how long a model may send nothing before a clock shows.
const (
	working, waiting, yourTurn text.Phrase = "working", "waiting", "your turn"

	silentModel = 2 * time.Second
)

// state returns the state, and the footer's third line.
func (r *repl) state(status agent.Status, asking bool) (state text.Phrase, detail string) {
	switch busy := r.cancelWork != nil; {
	case asking:
		return yourTurn, r.t("waiting for your answer")
	case busy && r.cancelled:
		return working, r.t("cancelling")
	case busy && !status.Waiting.IsZero() && time.Since(status.Waiting) >= silentModel:
		return working, r.t("waiting for the model") + " · " + clock(time.Since(status.Waiting))
	case busy && r.action == r.t(thinking) && r.footer.streamed > 0: // reasoning or a long call, which show nothing else
		return working, r.action + " · " + r.language.Count(r.footer.streamed, "%d token|%d tokens")
	case busy:
		return working, cmp.Or(r.action, r.t(thinking))
	case len(status.Tasks) > 1:
		return waiting, fmt.Sprintf("%s (+%d)", status.Tasks[0], len(status.Tasks)-1)
	case len(status.Tasks) == 1:
		return waiting, status.Tasks[0]
	}
	return yourTurn, status.Next
}

// footerRows returns two rows, and a third if there is a detail. It also names the window, which shows the same state.
func (r *repl) footerRows(status agent.Status, asking bool, width int) []string {
	f := r.footer
	state, detail := r.state(status, asking)
	r.title = fmt.Sprintf("%s: %s · %s", f.host, f.place, r.t(state))
	dot, userRank := "●", 3
	if state == waiting {
		dot = term.Blink.Paint(dot)
	}
	if strings.Contains(f.user, "@") { // which server this is matters more than the tokens
		userRank = 0
	}
	style := map[text.Phrase]term.Style{working: term.Cyan, waiting: term.Yellow, yourTurn: term.Green}[state]
	rows := []string{
		fitFields(width, dim(1, f.place), dim(userRank, f.user), dim(2, r.t("5h: %.2fM tkn", float64(f.tokens)/1e6))),
		fitFields(width, r.statusFields(style.Paint(dot+" "+r.t(state)), status)...),
	}
	if detail != "" {
		rows = append(rows, term.Clip(term.Dim.Paint("↳ "+oneLine(term.Clip(detail, echoedCells))), width))
	}
	return rows
}

func (r *repl) statusFields(state string, status agent.Status) []field {
	model, cost, modes, yolo := oneLine(status.Model), "", "", dim(6, r.t("yolo off"))
	if status.Auto {
		model = strings.TrimSuffix("AUTO→"+model, "→")
	}
	if status.Priced {
		cost = fmt.Sprintf("$%.2f", status.Cost)
	}
	if r.yolo {
		yolo = field{2, term.Red.Paint(r.t("yolo on"))}
	}
	if status.Plan {
		modes = term.Magenta.Paint("[plan]")
	}
	if status.ApproveAll {
		modes = strings.TrimSpace(modes + " " + term.Yellow.Paint(term.Bold.Paint("[auto]")))
	} else if status.Mode != "" {
		modes = cmp.Or(modes, term.Cyan.Paint("["+string(status.Mode)+"]"))
	}
	used := fmt.Sprintf("ctx %d%%", status.Used*100/max(1, status.Window))
	return []field{{0, state}, dim(3, model), dim(4, used), dim(5, cost), {1, modes}, yolo}
}

// A field of the footer. In a narrow window the highest rank is dropped first.
type field struct {
	rank int
	text string
}

func dim(rank int, text string) field { return field{rank, term.Dim.Paint(text)} }

func fitFields(width int, fields ...field) string {
	for lastRank := slices.MaxFunc(fields, func(a, b field) int { return a.rank - b.rank }).rank; ; lastRank-- {
		var texts []string
		for _, f := range fields {
			if f.text != "" && f.rank <= lastRank {
				texts = append(texts, f.text)
			}
		}
		if row := strings.Join(texts, term.Dim.Paint(" · ")); term.Width(row) <= width || len(texts) <= 1 {
			return term.Clip(row, width)
		}
	}
}
