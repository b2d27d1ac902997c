package agent

import (
	"slices"
	"strings"

	"crucible/llm"
	"crucible/store"
)

// maxListed bounds Sessions.
const maxListed = 500

func noSessions() error { return fail(CodeUsage, "no stored session is opened under --no-session") }

// Sessions lists this project's sessions that can be resumed, the latest first.
func (a *Agent) Sessions() ([]store.SessionInfo, error) {
	if a.options.NoSession {
		return nil, noSessions()
	}
	sessions, err := a.project.Sessions(maxListed)
	return sessions, storageError(err)
}

// Latest returns the id of this project's latest session, or "".
func (a *Agent) Latest() (string, error) {
	sessions, err := a.project.Sessions(1)
	if len(sessions) == 0 {
		return "", storageError(err)
	}
	return sessions[0].ID, nil
}

// Resume moves to another session. If that fails, the present one goes on.
func (a *Agent) Resume(id string) error {
	if id == a.currentSession().ID {
		return nil
	}
	return a.open(id)
}

// Clear moves to a new session, and reads the instruction files and skills afresh.
func (a *Agent) Clear() error { return a.open("") }

func (a *Agent) open(id string) error {
	session, past, err := a.openStored(id)
	if err != nil {
		return storageError(err)
	}
	state := session.State()
	if state.Status == "busy" { // left by a process that was killed
		a.setState(session, "idle", state.Next)
	}
	a.mu.Lock()
	previous := a.session
	a.session, a.history, a.briefing, a.next = session, resumed(past), nil, state.Next
	a.mu.Unlock()
	a.release(previous)
	a.ledger.reset(a.Router())
	a.observe(sessionStart)
	return nil
}

func (a *Agent) openStored(id string) (*store.Session, store.Conversation, error) {
	switch {
	case a.options.NoSession && id != "":
		return nil, store.Conversation{}, noSessions()
	case a.options.NoSession:
		return store.Unsaved(), store.Conversation{}, nil
	case id == "":
		session, err := a.project.NewSession()
		return session, store.Conversation{}, err
	}
	session, past, err := a.project.OpenSession(id)
	if past.Damaged > 0 {
		a.noticef("session %s: skipped %d damaged record(s); the rest has loaded", id, past.Damaged)
	}
	return session, past, err
}

func (a *Agent) release(session *store.Session) {
	if a.options.KeepEmpty {
		session.Close()
	} else {
		session.Discard()
	}
}

func (a *Agent) setState(session *store.Session, status, next string) {
	if err := session.SetState(store.State{Status: status, Next: next}); err != nil {
		a.noticef("cannot save the session's state: %v", err)
	}
}

func (a *Agent) currentSession() *store.Session {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.session
}

func (a *Agent) currentHistory() *history {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.history
}

// History returns the whole conversation as the user saw it, from before any compaction too.
func (a *Agent) History() ([]llm.Message, error) {
	messages, err := a.currentHistory().all(), error(nil)
	if session := a.currentSession(); session.Saved() {
		messages, err = session.Transcript()
	}
	return slices.DeleteFunc(paired(messages), isNudge), err
}

// Turns returns the start of each turn's prompt.
func (a *Agent) Turns() ([]string, error) { return a.currentSession().Prompts() }

// PromptHistory returns the lines typed in earlier sessions, oldest first.
func (a *Agent) PromptHistory() []string { return a.home.PromptHistory() }

// Remember adds a typed line to PromptHistory.
func (a *Agent) Remember(line string) {
	if a.options.NoSession || strings.TrimSpace(line) == "" {
		return
	}
	if err := a.home.Remember(a.mask(line)); err != nil {
		a.noticef("cannot save the line in the history: %v", err)
	}
}

// Audit lists every call of a session of this project.
func (a *Agent) Audit(id string) ([]store.AuditEntry, error) {
	entries, damaged, err := a.project.Audit(id)
	if damaged > 0 {
		a.noticef("session %s: skipped %d damaged record(s), so calls may be missing", id, damaged)
	}
	return entries, err
}
