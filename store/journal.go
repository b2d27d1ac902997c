package store

import (
	"encoding/json"
	"errors"
	"os"
	"time"

	"crucible/llm"
)

// AddMessage records a message, without its reasoning.
func (s *Session) AddMessage(message llm.Message) error {
	return s.write(record{Type: "message", Message: new(message.Saved())})
}

// AddCompaction records the history that replaces all earlier messages. It must hold no reasoning.
func (s *Session) AddCompaction(history []llm.Message) error {
	return s.write(record{Type: "compaction", Messages: history})
}

// Transcript returns every message of the conversation, those that were compacted away too.
func (s *Session) Transcript() (messages []llm.Message, err error) {
	err = s.eachSaid("message", func(r record) { messages = append(messages, *r.Message) })
	return messages, err
}

// Prompts returns the start of each turn's prompt.
func (s *Session) Prompts() (prompts []string, err error) {
	err = s.eachSaid("turn", func(r record) { prompts = append(prompts, r.Prompt) })
	return prompts, err
}

func (s *Session) eachSaid(recordType string, visit func(record)) error {
	t, err := s.timeline()
	if err == nil {
		_, err = t.said(0, visit, recordType)
	}
	return err
}

// Seen says which content of a file the model has been shown.
type Seen struct {
	Path  string `json:"path"`
	Hash  string `json:"hash"`
	Whole bool   `json:"whole,omitempty"` // all of it, and not only a part
}

// AddSeen records that the model has seen a file.
func (s *Session) AddSeen(seen Seen) error { return s.write(record{Type: "seen", Seen: &seen}) }

// Seen returns, by path, what the model last saw of each file in the turns that were not rewound.
func (s *Session) Seen() (map[string]Seen, error) {
	all := map[string]Seen{}
	return all, s.eachSaid("seen", func(r record) { all[r.Seen.Path] = *r.Seen })
}

// AddUsage records what a model call used. main says that its prompt was this conversation.
func (s *Session) AddUsage(model string, usage llm.Usage, main bool) error {
	return s.write(record{Type: "usage", Model: model, Usage: usage, Main: main})
}

// EachUsage visits every model call of a saved session, rewound or not.
func (s *Session) EachUsage(visit func(model string, usage llm.Usage)) error {
	_, err := scan(s.file, 0, func(r record) { visit(r.Model, r.Usage) }, "usage")
	return err
}

// A Decision is the verdict on one call.
type Decision struct {
	Tool    string `json:"tool"`
	Kind    string `json:"kind,omitempty"`
	Target  string `json:"target"`
	Verdict string `json:"verdict"`         // allow or deny
	By      string `json:"by"`              // the rule, mode or key that decided
	Agent   string `json:"agent,omitempty"` // the sub-agent that made the call
	// Confined is the mode whose confinement the command ran in: look or work.
	Confined string `json:"confined,omitempty"`
}

// runsCommand reports whether the call is a command that was allowed, and that can write.
func (d Decision) runsCommand() bool {
	return d.Tool == "bash" && d.Verdict == "allow" && d.Confined != "look"
}

// An AuditEntry is one call and what became of it.
type AuditEntry struct {
	Time time.Time `json:"time"`
	Decision
	Outcome string `json:"outcome"`           // ok, error, refused, vetoed or interrupted
	Partial bool   `json:"partial,omitempty"` // only a part of the file was read
}

// AddVerdict records a decision. The id ties it to its outcome.
func (s *Session) AddVerdict(id string, decision Decision) error {
	return s.write(record{Type: "verdict", ID: id, Decision: &decision, Watched: decision.runsCommand() && s.watchesCommand(decision.Target)})
}

// AddOutcome records how an allowed call ended.
func (s *Session) AddOutcome(id, outcome string, partial bool) error {
	return s.write(record{Type: "outcome", ID: id, Outcome: outcome, Partial: partial})
}

// Audit lists every call of a session, rewound or not, and counts its damaged records.
// It takes no lock, so a running session can be audited.
func (p Project) Audit(id string) (entries []AuditEntry, damaged int, err error) {
	file, err := p.openSessionFile(id, os.O_RDONLY)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	open := map[string]int{}
	damaged, err = scan(file, 0, func(r record) {
		switch i, awaited := open[r.ID]; {
		case r.Type == "verdict":
			entry := AuditEntry{Time: r.Time, Decision: *r.Decision, Outcome: "refused"}
			if entry.Verdict == "allow" {
				entry.Outcome, open[r.ID] = "interrupted", len(entries)
			}
			entries = append(entries, entry)
		case r.Type == "outcome" && awaited:
			entries[i].Outcome, entries[i].Partial = r.Outcome, r.Partial
			delete(open, r.ID)
		}
	}, "verdict", "outcome")
	return entries, damaged, err
}

// A State tells other programs what a session is doing. It is kept beside the session.
type State struct {
	Status string `json:"status"` // busy or idle
	Next   string `json:"next"`   // the next action that the model last named
}

func (s *Session) statePath() string { return s.project.path(s.ID + ".state.json") }

// State returns the saved state, or an empty one.
func (s *Session) State() (state State) {
	data, _ := readOptional(s.statePath())
	json.Unmarshal(data, &state)
	return state
}

// SetState replaces the state in one step. It is not synced: the session holds all that matters.
func (s *Session) SetState(state State) error {
	if s.file == nil {
		return nil
	}
	temp := s.statePath() + ".saving"
	if err := os.WriteFile(temp, marshal(state), 0o600); err != nil {
		os.Remove(temp)
		return err
	}
	return os.Rename(temp, s.statePath())
}

// BackUpState puts a private copy of the state in the temporary folder, in place of the last one.
func (s *Session) BackUpState() error {
	if s.file == nil {
		return nil
	}
	file, err := os.CreateTemp("", "crucible-"+s.ID+"-*.state.json")
	if err != nil {
		return err
	}
	os.Remove(s.backup)
	s.backup = file.Name()
	_, err = file.Write(marshal(s.State()))
	return errors.Join(err, file.Close())
}
