package call

import (
	"context"
	"io"
	"io/fs"
	"net/url"
	"time"

	"crucible/agent/internal/search"
)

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
