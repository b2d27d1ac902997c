// Package repl tests the interactive prompt as a user types at it: on a terminal, in tmux and over SSH.
package repl
