package repl

import (
	"os"

	"crucible/agent/term"
)

// A Link joins the REPL's terminal to the user's, which may go away and be replaced by another.
// It tells of either by SIGWINCH.
type Link interface {
	Presence() (present, redraw bool) // redraw is set once for a terminal that has missed output
	Publish(Summary)
	Parting(session string) Summary // the last that was published for a session
	HandOver(session string) bool   // if another REPL has the session, sends the user there when this one ends
	Detach(farewell string) bool    // lets the terminal go, unless no other could attach
	Suspend()                       // stops the user's job
}

// A Summary tells other processes of a REPL.
type Summary struct {
	Session, Project, State string
	Turns                   int    // that are saved
	Screen, Draft           string // only once it has ended with the user away
}

// followLink catches up with the user's terminal. Without one, the REPL lasts only while it has work.
func (r *repl) followLink(working bool) {
	if r.link == nil {
		return
	}
	present, redraw := r.link.Presence()
	if redraw { // the terminal may be of another kind
		r.tty.Renew()
		r.newScreen()
		r.screen.Print("\n" + r.lastLines())
		r.screen.Preview(r.reply.wrap.held())
	}
	if !present && !r.away.Load() && !r.outlivesTerminal() {
		r.stop(errHangUp)
	} else if r.away.Store(!present); !present && !working && len(r.agent.Status().Tasks) == 0 {
		r.stop(errQuit)
	}
}

func (r *repl) outlivesTerminal() bool {
	setting := r.agent.Config().OnHangup
	return setting == "continue" || setting == "" && os.Getenv("SSH_CONNECTION") != ""
}

// followWhileLent is followLink while another program has the terminal.
func (r *repl) followWhileLent() {
	if r.followLink(r.working.Load()); r.screen.Unsent() > 0 {
		r.screen.Release()
	}
}

// publish says what the REPL is doing. With last set it adds what an absent user has not seen.
func (r *repl) publish(last bool) {
	if r.link == nil || !r.started {
		return
	}
	status := r.agent.Status()
	summary := Summary{Session: status.SessionID, Project: status.Project, State: r.doing}
	if r.saves {
		summary.Turns = status.Turns
	}
	if last && r.saves && r.away.Load() {
		summary.Screen, summary.Draft = r.agent.Mask(term.Clean(r.lastLines())), r.agent.Mask(r.draft.Text())
	}
	r.link.Publish(summary)
}

// showParting shows how the session ended while the user was away, and reports whether it did so.
func (r *repl) showParting() bool {
	if r.link == nil {
		return false
	}
	status := r.agent.Status()
	parting := r.link.Parting(status.SessionID)
	if parting.Screen == "" || parting.Turns != status.Turns {
		return false
	}
	r.sayEach("", "", parting.Screen)
	r.draft.SetText(term.Clean(parting.Draft))
	r.gap()
	r.remark("That is how it ended while you were away.")
	return true
}

// detach is /detach.
func (r *repl) detach(string) {
	status := r.agent.Status()
	switch r.screen.Release(); {
	case r.cancelWork == nil && len(status.Tasks) == 0 && (status.Turns == 0 || !r.saves):
		r.remark("Nothing runs and nothing is saved, so there would be nothing to attach to. /exit leaves.")
	case r.link != nil && r.link.Detach(r.t("Detached. crucible attach brings this session back.")):
		r.away.Store(true)
	default:
		r.warn("/detach needs Linux, /dev/ptmx and a home folder that can hold named pipes.")
	}
}
