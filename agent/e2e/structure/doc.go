// Package structure tests how the code is built rather than what it does: which package may import
// which, which functions have an effect, how long the kernel and the binary are, and that the
// released Go API stays.
package structure
