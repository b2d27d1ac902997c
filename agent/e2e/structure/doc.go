// Package structure tests the source rather than the binary's behaviour: which package may import
// which, and that the released Go API stays.
package structure
