// Package perm decides what a model may do.
//
// A tool describes a call as a Request, and Gate.Decide answers allow, ask or deny from the user's
// rules, the mode and the ceiling. Deciding changes nothing: it looks at links on disk and at
// nothing else. Rules judge what a call says it will do, so they are a guard rail; what a program
// does once it runs is bounded only by package sandbox.
package perm

// A Kind is the sort of effect that a tool has.
type Kind string

// The kinds. All but Free can be named in a rule.
const (
	Read  Kind = "read"
	Write Kind = "write"
	Bash  Kind = "bash"
	Fetch Kind = "fetch"
	MCP   Kind = "mcp"
	Spawn Kind = "spawn"
	Free  Kind = "free"
)

// A Request is one call, as the gate sees it.
type Request struct {
	Tool     string
	Kind     Kind
	Target   string // a resolved absolute path, a command line, a URL, or server:tool
	Typed    string // a path as it was typed, made absolute
	Edit     bool   // a write that also reads: its result tells the model what the file holds
	ReadOnly bool   // an MCP tool that claims to change nothing, or a spawn of sub-agents that only read
	Outside  bool   // a command that asks not to be confined by the mode
}

// AsRead returns the request to read the file that r is about.
func (r Request) AsRead() Request {
	r.Kind, r.Edit = Read, false
	return r
}

// A Decision is the gate's answer. The zero value refuses.
type Decision int

// The decisions.
const (
	Deny Decision = iota
	Ask
	Allow
)

func (d Decision) String() string {
	return [...]string{Deny: "deny", Ask: "ask", Allow: "allow"}[d]
}

// A Verdict is a decision and its grounds.
type Verdict struct {
	Decision Decision
	By       string // the rule, mode or ceiling that decided
	Reason   string // a sentence for the user and the model
	Confine  Mode   // how a command must run once it is allowed; "" is free
}

// A Mode lets calls run without a question because the kernel confines them. In the default, "", commands ask.
type Mode string

// The modes.
const (
	Look Mode = "look" // commands change no file, and reach no network and no other program
	Work Mode = "work" // edits and commands may also write in the project and added directories
)
