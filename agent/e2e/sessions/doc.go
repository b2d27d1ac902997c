// Package sessions tests what the built binary saves: resuming, rewinding, and what is left after
// a kill or on a full disk.
package sessions
