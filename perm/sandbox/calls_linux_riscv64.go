package sandbox

import "golang.org/x/sys/unix"

const thisArchitecture = unix.AUDIT_ARCH_RISCV64

func oldOpen() calls { return nil }
func architectureRules() []rule {
	return []rule{calls{unix.SYS_RISCV_FLUSH_ICACHE, unix.SYS_RISCV_HWPROBE}.allow()}
}
