package agent

import (
	"crucible/llm"
	"crucible/store"
)

// Sessions lists this project's sessions that can be resumed, the latest first.
func (a *Agent) Sessions() ([]store.SessionInfo, error) { return a.sessions.List() }

// Latest returns the id of this project's latest session, or "".
func (a *Agent) Latest() (string, error) { return a.sessions.Latest() }

// Resume moves to another session. If that fails, the present one goes on.
func (a *Agent) Resume(id string) error {
	if id == a.sessions.Current().ID {
		return nil
	}
	return a.open(id)
}

// Clear moves to a new session, and reads the instruction files and skills afresh.
func (a *Agent) Clear() error { return a.open("") }

func (a *Agent) open(id string) error {
	err := a.sessions.Open(id)
	if err == nil {
		a.models.Opened(a.sessions.Current().Session)
	}
	return err
}

// History returns the whole conversation as the user saw it, from before any compaction too.
func (a *Agent) History() ([]llm.Message, error) { return a.sessions.Current().Conversation() }

// LastTurn is the end of History, from the last prompt on. It reads no file.
func (a *Agent) LastTurn() []llm.Message { return a.sessions.Current().History.LastTurn() }

// Turns returns the start of each turn's prompt.
func (a *Agent) Turns() ([]string, error) { return a.sessions.Current().Prompts() }

// Rewind goes back to just before a turn, and reports what it did and what it could not undo.
func (a *Agent) Rewind(options RewindOptions) (report string, err error) {
	a.children.Own(func() { report, err = a.sessions.Rewind(options) })
	return report, err
}

// RewindSession is Rewind for a stored session. The agent need not be started, so no hook runs.
func (a *Agent) RewindSession(id string, options RewindOptions) (string, error) {
	return a.sessions.RewindStored(id, options)
}

// Changes lists what the tools and the commands of a turn changed. Zero is the last turn.
func (a *Agent) Changes(turn int) ([]store.Change, error) { return a.sessions.Changes(turn) }

// Audit lists every call of a session of this project.
func (a *Agent) Audit(id string) ([]store.AuditEntry, error) { return a.sessions.Audit(id) }

// PromptHistory returns the lines typed in earlier sessions, oldest first.
func (a *Agent) PromptHistory() []string { return a.config.Home.PromptHistory() }

// Remember adds a typed line to PromptHistory.
func (a *Agent) Remember(line string) { a.sessions.RememberLine(line) }
