// Package harness is what the black-box suites share. A test makes a World, which is a project, a
// home and a scripted endpoint of its own. It runs the built binary there, in a pipe, on a terminal
// or in tmux, and checks what a user would see. Wherever a model takes part, it is a script.
//
// The real peers need the build tag interop, and the measuring helpers need the tag bench.
package harness
