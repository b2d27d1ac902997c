package store

import (
	"encoding/json"
	"os"
	"reflect"
	"time"
)

// A Run says who runs a session, and what is in force.
type Run struct {
	User     string                     `json:"user"`
	UID      int                        `json:"uid"`
	Host     string                     `json:"host"`
	Folder   string                     `json:"folder"`
	Added    []string                   `json:"added,omitempty"` // the other folders that may be written
	Version  string                     `json:"version"`
	Endpoint string                     `json:"endpoint"`
	Model    string                     `json:"model"`
	Mode     string                     `json:"mode"`
	Inspect  bool                       `json:"inspect,omitempty"`
	Sandbox  string                     `json:"sandbox"`
	Offline  bool                       `json:"offline,omitempty"`
	Allow    []string                   `json:"allow,omitempty"`
	Deny     []string                   `json:"deny,omitempty"`
	Policy   map[string]json.RawMessage `json:"policy,omitempty"` // by its file
}

// AddRun records a run, unless that is just as this process last recorded it.
func (s *Session) AddRun(run Run) (err error) {
	if !reflect.DeepEqual(s.run.Load(), &run) {
		if err = s.write(record{Type: "run", Run: &run}); err == nil {
			s.run.Store(&run)
		}
	}
	return err
}

// EachRun visits the start of each run of a session, and each change in one.
func (p Project) EachRun(id string, visit func(time.Time, *Run)) error {
	file, err := p.openSessionFile(id, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = scan(file, 0, func(r record) { visit(r.Time, r.Run) }, "run")
	return err
}
