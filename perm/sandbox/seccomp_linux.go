package sandbox

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in what the kernel shows a filter, on a little-endian machine.
const (
	callNumber    = 0
	architecture  = 4
	firstArgument = 16
)

// filteredArchitecture is 0 where no filter is written: 32-bit systems have more calls for the same things.
func filteredArchitecture() uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	case "riscv64":
		return unix.AUDIT_ARCH_RISCV64
	}
	return 0
}

func canFilter() bool {
	// A kernel with filters gets as far as reading the missing program.
	return filteredArchitecture() != 0 && errors.Is(unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, 0, 0, 0), unix.EFAULT)
}

// filter refuses what Landlock misses: sockets of every protocol, and on old kernels the ways to
// truncate a file without opening it for writing.
func filter(sockets, truncation bool) error {
	if !sockets && !truncation {
		return nil
	}
	const allow, refuse = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)
	const absent = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS) // programs then use an older call
	const x32, amd64Open = 0x40000000, 2

	var program []unix.SockFilter
	emit := func(code uint16, k uint32, ifTrue, ifFalse uint8) {
		program = append(program, unix.SockFilter{Code: code, K: k, Jt: ifTrue, Jf: ifFalse})
	}
	load := func(offset uint32) { emit(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, offset, 0, 0) }
	answer := func(result uint32) { emit(unix.BPF_RET, result, 0, 0) }
	ifEqual := func(k uint32, nextSteps uint8) { emit(unix.BPF_JMP|unix.BPF_JEQ, k, 0, nextSteps) }
	answerIf := func(k, result uint32) { ifEqual(k, 1); answer(result) }
	refuseTruncatingRead := func(call, flagsArgument uint32) {
		ifEqual(call, 5)
		load(firstArgument + 8*flagsArgument)
		emit(unix.BPF_ALU|unix.BPF_AND, unix.O_TRUNC|unix.O_ACCMODE, 0, 0)
		emit(unix.BPF_JMP|unix.BPF_JEQ, unix.O_TRUNC|unix.O_RDONLY, 1, 0)
		ifEqual(unix.O_TRUNC|unix.O_ACCMODE, 1)
		answer(refuse)
		load(callNumber)
	}

	load(architecture)
	emit(unix.BPF_JMP|unix.BPF_JEQ, filteredArchitecture(), 1, 0)
	answer(absent)
	load(callNumber)
	emit(unix.BPF_JMP|unix.BPF_JGE, x32, 0, 1)
	answer(absent)
	answerIf(unix.SYS_IO_URING_SETUP, absent) // its operations pass no filter
	if truncation {
		answerIf(unix.SYS_TRUNCATE, refuse)
		answerIf(unix.SYS_OPENAT2, absent)
		refuseTruncatingRead(unix.SYS_OPENAT, 2)
		if runtime.GOARCH == "amd64" {
			refuseTruncatingRead(amd64Open, 1)
		}
	}
	if sockets {
		ifEqual(unix.SYS_SOCKET, 6)
		load(firstArgument)
		answerIf(unix.AF_UNIX, allow)
		answerIf(unix.AF_NETLINK, allow) // lists the interfaces
		answer(refuse)
	}
	answer(allow)

	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return fmt.Errorf("applying the seccomp filter: %w", errno)
	}
	return nil
}
