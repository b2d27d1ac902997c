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
	language          text.Language
	place, user, host string
	tokens            int // of all sessions, in the last five hours
	streamed          int // tokens of the reply under way
}

func newFooter(project string, language text.Language) footer {
	name := os.Getenv("USER")
	if name == "" {
		if account, err := user.Current(); err == nil {
			name = account.Username
		}
	}
	host, _ := os.Hostname()
	if host, _, _ = strings.Cut(host, "."); cmp.Or(os.Getenv("SSH_CONNECTION"), os.Getenv("SSH_CLIENT"), os.Getenv("SSH_TTY")) != "" {
		name += "@" + host
	}
	return footer{language: language, place: oneLine(placeName(project)), user: oneLine(name), host: oneLine(host)}
}

// placeName returns the repository's name and the way down to dir, or else dir's own name.
func placeName(dir string) string {
	root := cmp.Or(store.Repository(dir), dir)
	return filepath.Base(root) + strings.TrimPrefix(dir, root)
}

// countTokens runs once a second, so that the footer does not change with every frame.
func (r *repl) countTokens() {
	r.footer.tokens, r.footer.streamed = r.agent.RecentTokens(), r.agent.Status().Streaming
}

// A state is one of the three that the footer shows.
type state struct {
	name  text.Phrase
	style term.Style
}

// footerRows also names the window, which shows the same state.
func (r *repl) footerRows() []string {
	status := r.agent.Status()
	now, detail := r.state(status)
	r.title = fmt.Sprintf("%s: %s · %s", r.footer.host, r.footer.place, r.t(now.name))
	width, _ := r.room()
	return r.footer.rows(status, now, detail, r.yolo, width)
}

// silentModel is how long a model may send nothing before the footer shows a clock.
const silentModel = 2 * time.Second

const waiting text.Phrase = "waiting"

// state returns the state, and the footer's third line.
func (r *repl) state(status agent.Status) (state, string) {
	working, yourTurn := state{"working", term.Cyan}, state{"your turn", term.Green}
	switch busy := r.cancelWork != nil; {
	case r.questions > 0:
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
		return state{waiting, term.Yellow}, fmt.Sprintf("%s (+%d)", status.Tasks[0], len(status.Tasks)-1)
	case len(status.Tasks) == 1:
		return state{waiting, term.Yellow}, status.Tasks[0]
	}
	return yourTurn, status.Next
}

// rows returns two rows, and a third if there is a detail.
func (f footer) rows(status agent.Status, now state, detail string, yolo bool, width int) []string {
	dot, userRank := "●", 3
	if now.name == waiting {
		dot = term.Blink.Paint(dot)
	}
	if strings.Contains(f.user, "@") { // which server this is matters more than the tokens
		userRank = 0
	}
	rows := []string{
		fitFields(width, dim(1, f.place), dim(userRank, f.user), dim(2, f.language.Sprintf("5h: %.2fM tkn", float64(f.tokens)/1e6))),
		fitFields(width, append([]field{{0, now.style.Paint(dot + " " + f.language.Sprintf(now.name))}}, f.statusFields(status, yolo)...)...),
	}
	if detail != "" {
		rows = append(rows, term.Clip(term.Dim.Paint("↳ "+oneLine(term.Clip(detail, echoedCells))), width))
	}
	return rows
}

func (f footer) statusFields(status agent.Status, yolo bool) []field {
	model, cost, yoloField := oneLine(status.Model), "", dim(6, f.language.Sprintf("yolo off"))
	if status.Auto {
		model = strings.TrimSuffix("AUTO→"+model, "→")
	}
	if status.Priced {
		cost = fmt.Sprintf("$%.2f", status.Cost)
	}
	if yolo {
		yoloField = field{2, term.Red.Paint(f.language.Sprintf("yolo on"))}
	}
	var modes []string
	if status.Mode != "" && !status.Plan && !status.ApproveAll {
		modes = append(modes, term.Cyan.Paint("["+string(status.Mode)+"]"))
	}
	if status.Plan {
		modes = append(modes, term.Magenta.Paint("[plan]"))
	}
	if status.ApproveAll {
		modes = append(modes, term.Yellow.Paint(term.Bold.Paint("[auto]")))
	}
	context := fmt.Sprintf("ctx %d%%", status.Used*100/max(1, status.Window))
	return []field{dim(3, model), dim(4, context), dim(5, cost), {1, strings.Join(modes, " ")}, yoloField}
}

// A field of the footer. In a narrow window the highest rank is dropped first.
type field struct {
	rank int
	text string
}

func dim(rank int, text string) field { return field{rank, term.Dim.Paint(text)} }

func fitFields(width int, fields ...field) string {
	fields = slices.DeleteFunc(fields, func(f field) bool { return f.text == "" })
	for {
		var texts []string
		for _, f := range fields {
			texts = append(texts, f.text)
		}
		row := strings.Join(texts, term.Dim.Paint(" · "))
		if term.Width(row) <= width || len(fields) == 1 {
			return term.Clip(row, width)
		}
		least := slices.MaxFunc(fields, func(a, b field) int { return cmp.Compare(a.rank, b.rank) })
		fields = slices.DeleteFunc(fields, func(f field) bool { return f == least })
	}
}
