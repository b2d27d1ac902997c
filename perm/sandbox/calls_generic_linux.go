//go:build arm64 || riscv64

package sandbox

func oldOpen() calls { return nil }

// Each of these numbers is a call on one of the two processors, and unused on the other.
func architectureRules() []rule {
	const renameat, hwprobe, flushICache = 38, 258, 259
	return []rule{calls{renameat}.watch(noteWrite(present, at(0).itself(), at(2).itself())), calls{hwprobe, flushICache}.allow()}
}
