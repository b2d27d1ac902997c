package store

import (
	"encoding/json"
	"errors"
	"os"
)

// A State tells other programs what a session is doing. It is kept beside the session.
type State struct {
	Status string `json:"status"` // busy or idle
	Next   string `json:"next"`   // the next action that the model last named
}

func (s *Session) statePath() string { return s.project.path(s.ID + ".state.json") }

// State returns the saved state, or an empty one.
func (s *Session) State() (state State) {
	if s.file != nil {
		data, _ := readOptional(s.statePath())
		json.Unmarshal(data, &state)
	}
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
