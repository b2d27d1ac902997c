package store

import "crucible/llm"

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
	if s.file == nil {
		return all, nil
	}
	return all, s.eachSaid("seen", func(r record) { all[r.Seen.Path] = *r.Seen })
}

// AddUsage records what a model call used. main says that its prompt was this conversation.
func (s *Session) AddUsage(model string, usage llm.Usage, main bool) error {
	return s.write(record{Type: "usage", Model: model, Usage: usage, Main: main})
}

// EachUsage visits every model call of the session, rewound or not.
func (s *Session) EachUsage(visit func(model string, usage llm.Usage)) error {
	if s.file == nil {
		return nil
	}
	_, err := scan(s.file, 0, func(r record) { visit(r.Model, r.Usage) }, "usage")
	return err
}
