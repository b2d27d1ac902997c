//go:build !amd64 && !arm64 && !riscv64

package sandbox

// No filter is written for other processors: 32-bit ones have more calls for the same things.
func (kernel) strictRules(uint32) []rule { return nil }
func (kernel) looseRules(bool) []rule    { return nil }
