package sandbox

import "golang.org/x/sys/unix"

const thisArchitecture = unix.AUDIT_ARCH_AARCH64

func oldOpen() calls { return nil }
func architectureRules() []rule {
	return []rule{calls{unix.SYS_RENAMEAT}.watch(noteMove(at(0), at(2)))}
}
