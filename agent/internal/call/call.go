// Package call is the contract between a tool and the guard.
//
// A tool turns the model's arguments into a Call, which says what it wants to touch. If the guard
// allows that, it runs the call with a Grant, which reaches that one target and nothing else. A
// tool has no other way to the outside: neither it nor this package imports anything that does I/O.
package call

import "context"

const (
	// MaxResult is the size in bytes that a result keeps to, not counting the note on a cut.
	MaxResult = 30_000
	// MaxRewritten is the size in bytes above which a file can only be appended to.
	MaxRewritten = 32 << 20
	// Mask stands for an API key in all that the model and the user are shown.
	Mask = "[API key hidden]"
)

// An Op is what a call does to its target. The guard derives the permission that is needed from it.
type Op int

// The operations, each with its target.
const (
	Read      Op = iota + 1 // a file or a folder
	Write                   // a file, which is created or replaced
	Edit                    // a file, whose old content the result may quote
	Append                  // a file
	Bash                    // a command line
	Task                    // the id of a background task
	Fetch                   // a URL
	MCP                     // none: Tool names the server's tool, and Args has its arguments
	Resources               // an MCP server, or "" for all, whose resources are listed
	Resource                // an MCP server; Args has the URI to read
	Skill                   // the name of a skill
	Spawn                   // none: Tasks has the work of the sub-agents
	AskUser                 // a question
)

// A Call is one use of a tool. Making it has no effect.
type Call struct {
	Tool   string
	Op     Op
	Target string // as the model typed it; the guard resolves it
	Args   []byte
	Tasks  []Subtask
	// Outside is why a command must run outside the confinement of look or work. It is usually empty.
	Outside string

	// Compose returns a write's new content, or the text to append. The guard writes it, and may
	// call Compose again if the file has changed meanwhile.
	Compose func(ctx context.Context, old Content) (string, error)
	// Run carries the call out. For a write it only reports, as the guard has written by then.
	Run func(context.Context, Grant) (Result, error)
}

// A Subtask is the work of one sub-agent.
type Subtask struct {
	Prompt string `json:"prompt"`
	Type   string `json:"type"` // explore, plan or general
}

// ReadOnly reports whether the sub-agent may only read.
func (s Subtask) ReadOnly() bool { return s.Type != "general" }

// Content is a file as a write finds it.
type Content struct {
	Path, Name string // resolved, and as the model knows it
	Exists     bool
	Size       int64
	Text       string
	Whole      bool // false if Text is only the start of a large file, or the file could not be read
}

// A Result is what the model is told.
type Result struct {
	Text    string
	Shown   string   // Text without its advice to the model, for the user; "" if there is no difference
	Images  [][]byte // the content of image files
	Failed  bool     // the call ran, and Text reports a failure
	Partial bool     // only a part of the file was shown
}
