package store

import (
	"os"
	"time"
)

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

// An AuditEntry is one call and what became of it.
type AuditEntry struct {
	Time time.Time `json:"time"`
	Decision
	Outcome string `json:"outcome"`           // ok, error, refused, vetoed or interrupted
	Partial bool   `json:"partial,omitempty"` // only a part of the file was read
}

// AddVerdict records a decision. The id ties it to its outcome.
func (s *Session) AddVerdict(id string, decision Decision) error {
	return s.write(record{Type: "verdict", ID: id, Decision: &decision})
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
