package repl

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"crucible/agent"
	"crucible/agent/term"
	"crucible/store"
)

// footer holds what the lines under the prompt show besides the agent's status.
type footer struct {
	place, user string
	tokens      int // of all sessions, in the last five hours
	streamed    int // tokens of the reply under way
}

func newFooter(project string) footer {
	name := os.Getenv("USER")
	if name == "" {
		if account, err := user.Current(); err == nil {
			name = account.Username
		}
	}
	return footer{place: oneLine(placeName(project)), user: oneLine(name)}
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

func (r *repl) footerRows() []string {
	width, _ := r.room()
	action := ""
	switch {
	case r.cancelWork == nil:
	case r.cancelled:
		action = "cancelling"
	case r.action == thinking && r.footer.streamed > 0: // reasoning or a long call, which show nothing else
		action = thinking + " · " + count(r.footer.streamed, "token")
	default:
		action = cmp.Or(r.action, thinking)
	}
	return r.footer.rows(r.agent.Status(), action, r.yolo, width)
}

// rows returns two or three rows. An action means that the agent is working.
func (f footer) rows(status agent.Status, action string, yolo bool, width int) []string {
	state, detail := term.Green.Paint("● your turn"), status.Next
	if action != "" {
		state, detail = term.Cyan.Paint("● working"), action
	} else if len(status.Tasks) > 0 {
		state, detail = term.Yellow.Paint(term.Blink.Paint("●")+" waiting"), status.Tasks[0]
		if more := len(status.Tasks) - 1; more > 0 {
			detail += fmt.Sprintf(" (+%d)", more)
		}
	}
	rows := []string{
		fitFields(width, dim(0, f.place), dim(2, f.user), dim(1, fmt.Sprintf("5h: %.2fM tkn", float64(f.tokens)/1e6))),
		fitFields(width, append([]field{{0, state}}, statusFields(status, yolo)...)...),
	}
	if detail != "" {
		rows = append(rows, term.Clip(term.Dim.Paint("↳ "+oneLine(detail)), width))
	}
	return rows
}

func statusFields(status agent.Status, yolo bool) []field {
	model, cost, yoloField := oneLine(status.Model), "", dim(6, "yolo off")
	if status.Auto {
		model = strings.TrimSuffix("AUTO→"+model, "→")
	}
	if status.Priced {
		cost = fmt.Sprintf("$%.2f", status.Cost)
	}
	if yolo {
		yoloField = field{2, term.Red.Paint("yolo on")}
	}
	var modes []string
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
