// Package call is the contract between a tool and the guard.
//
// A tool turns the model's arguments into a Call, which says what it wants to touch. If the guard
// allows that, it runs the call with a Grant, which reaches that one target and nothing else. A
// tool has no other way to the outside: neither it nor this package imports anything that does I/O.
package call

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"time"

	"crucible/agent/internal/search"
)

const (
	// MaxResult is the size in bytes that a result keeps to, not counting the note on a cut.
	MaxResult = 30_000
	// MaxRewritten is the size in bytes above which a file can only be appended to.
	MaxRewritten = 32 << 20
	// Mask stands for an API key in all that the model and the user are shown.
	Mask = "[API key hidden]"
)

// ErrIsFolder is the failure to open a folder as a file.
var ErrIsFolder = errors.New("it is a directory")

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

// A Grant reaches the target of one allowed call. No method takes a target, each works only for the
// Op named beside it, and none works after Run has returned. Those from Start on work only once.
//
// A grant bounds where a tool reaches. What a command or an MCP server then does is bounded by the
// sandbox, or not at all.
type Grant interface {
	// Target returns the resolved target, and its name as the model knows it.
	Target() (path, name string)

	Stat() (fs.FileInfo, error)                                            // Read
	Open() (search.File, error)                                            // Read: a regular file
	List() ([]Entry, search.Skipped, error)                                // Read: a folder
	Walk(context.Context, search.Glob, func(search.Source)) search.Skipped // Read: the files under a folder

	Start(context.Context, Wait) (Report, error) // Bash
	Await(context.Context, Wait) (Report, error) // Task
	Get(context.Context) (Page, error)           // Fetch
	Text(context.Context) (Result, error)        // MCP, Resources, Resource, Skill, Spawn, AskUser
}

// An Entry is one name in a folder. List and Walk count hidden files, and never yield them.
type Entry struct {
	Name string
	Mode fs.FileMode
	Size int64
	Link string // where it leads, if it is a link
}

// Wait says how to wait for a command or a task.
type Wait struct {
	Limit      time.Duration // a command is then stopped, and a task left running; 0 is no limit
	Background bool          // make the command a task at once
	Kill       bool          // end the task
	Until      string        // a regular expression, whose appearance in the task's output ends the wait
}

// A State says why a wait has ended.
type State int

// The states of a command.
const (
	Ended State = iota
	TimedOut
	Interrupted
	Killed
	Started  // as a background task
	Detached // the user made it a background task
	Running  // the wait is over, but not the task
)

// A Report is what became of a command.
type Report struct {
	State          State
	Script, TaskID string
	Output         string
	Last           string                           // the last lines of the whole output, for the user
	Lines          int                              // of the whole output
	File           func() (path string, whole bool) // keeps the raw output for the user
	Status         string
	OK             bool
	Note           string // for the model, on the confinement or on a pipeline
	Blocked        string // what confinement refused a command that then failed
}

// GoesOn reports whether the command is still running.
func (r Report) GoesOn() bool { return r.State >= Started }

// A Page is the answer to a fetch. The tool closes Body.
type Page struct {
	URL            *url.URL // after redirects
	Status         int
	StatusText     string
	Redirect       string // where it leads, if that was not followed
	Type, Encoding string // as the headers say
	Sniff          func(body []byte) (mediaType string)
	Body           io.ReadCloser
}
