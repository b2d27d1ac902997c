package acp

import (
	"encoding/json"
	"time"
)

// The shapes that are sent to the editor.

// sessionState answers session/new, session/load and session/set_config_option.
type sessionState struct {
	SessionID string         `json:"sessionId,omitempty"`
	Modes     modeState      `json:"modes,omitzero"`
	Options   []configOption `json:"configOptions"`
}

type modeState struct {
	Current   string   `json:"currentModeId"`
	Available []choice `json:"availableModes"`
}

// A choice has an ID as a mode, and a Value as an entry of a configOption.
type choice struct {
	ID          string `json:"id,omitempty"`
	Value       string `json:"value,omitempty"`
	Name        string `json:"name"`
	Description string `json:"description"`
}

type configOption struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Category string   `json:"category"`
	Type     string   `json:"type"`
	Current  string   `json:"currentValue"`
	Options  []choice `json:"options"`
}

type sessionList struct {
	Sessions []sessionInfo `json:"sessions"`
	Next     string        `json:"nextCursor,omitempty"`
}

type sessionInfo struct {
	ID      string    `json:"sessionId"`
	Cwd     string    `json:"cwd"`
	Title   string    `json:"title"`
	Updated time.Time `json:"updatedAt"`
}

type turnEnd struct {
	StopReason string `json:"stopReason"`
}

// An update is any kind of session/update but those about a tool call.
type update struct {
	Kind     string         `json:"sessionUpdate"`
	Content  textBlock      `json:"content,omitzero"`
	Commands []command      `json:"availableCommands,omitzero"`
	Mode     string         `json:"currentModeId,omitempty"`
	Options  []configOption `json:"configOptions,omitzero"`
	*usage
}

type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type command struct {
	Name        string       `json:"name"`
	Description string       `json:"description"`
	Input       commandInput `json:"input,omitzero"`
}

type commandInput struct {
	Hint string `json:"hint"`
}

type usage struct {
	Used int  `json:"used"`
	Size int  `json:"size"`
	Cost cost `json:"cost,omitzero"`
}

type cost struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency"`
}

// A toolCall announces a call or changes it. Without Update it is the subject of a question.
type toolCall struct {
	Update    string          `json:"sessionUpdate,omitempty"`
	ID        string          `json:"toolCallId"`
	Title     string          `json:"title,omitempty"`
	Kind      string          `json:"kind,omitempty"`
	Status    string          `json:"status,omitempty"`
	Content   []toolContent   `json:"content,omitempty"`
	Locations []location      `json:"locations,omitempty"`
	Input     json.RawMessage `json:"rawInput,omitempty"`
}

// toolContent is text, or a diff.
type toolContent struct {
	Type    string    `json:"type"`
	Content textBlock `json:"content,omitzero"`
	Path    string    `json:"path,omitempty"`
	Old     *string   `json:"oldText,omitempty"` // nil for a new file
	New     *string   `json:"newText,omitempty"`
}

type location struct {
	Path string `json:"path"`
}

type question struct {
	SessionID string   `json:"sessionId"`
	Call      toolCall `json:"toolCall"`
	Options   []option `json:"options"`
}

type option struct {
	ID   string `json:"optionId"`
	Kind string `json:"kind"`
	Name string `json:"name"`
}
