package sandbox

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// What a filter can answer.
const (
	allowed = unix.SECCOMP_RET_ALLOW
	refused = unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)
	absent  = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS) // programs then use an older call
)

// architecture is 0 for a processor that has no table.
func architecture() uint32 {
	return map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "riscv64": unix.AUDIT_ARCH_RISCV64}[runtime.GOARCH]
}

// A rule answers the calls that pass all its tests. In a table, the first rule that fits decides.
type rule struct {
	calls  calls
	tests  []test
	handle handler // if set, the supervisor answers
	answer uint32  // otherwise, or where there can be no supervisor
}

type calls []uint32

// A call that is judged is refused without a supervisor. One that is watched is safe without it.
func (c calls) judge(h handler, tests ...test) rule      { return rule{c, tests, h, refused} }
func (c calls) watch(h handler, tests ...test) rule      { return rule{c, tests, h, allowed} }
func (c calls) allow(tests ...test) rule                 { return rule{c, tests, nil, allowed} }
func (c calls) answer(answer uint32, tests ...test) rule { return rule{c, tests, nil, answer} }

// A test holds if a word of the kernel's seccomp_data, under a mask, has one of the values.
type test struct {
	word, mask uint32
	values     []uint32
}

// The 32-bit words of seccomp_data. Each argument takes two, the low half first.
const numberWord, architectureWord, argumentWords = 0, 1, 4

const all = math.MaxUint32

func is(arg uint32, values ...uint32) test { return masked(arg, all, values...) }
func masked(arg, mask uint32, values ...uint32) test {
	return test{argumentWords + 2*arg, mask, values}
}
func highHalfIsZero(arg uint32) test { return test{argumentWords + 2*arg + 1, all, []uint32{0}} }

// fits is how the supervisor finds the rule that the filter has chosen.
func (r rule) fits(number uint32, args [6]uint64) bool {
	return slices.Contains(r.calls, number) && !slices.ContainsFunc(r.tests, func(t test) bool {
		half := t.word - argumentWords
		return !slices.Contains(t.values, uint32(args[half/2]>>(half%2*32))&t.mask)
	})
}

type code = []unix.SockFilter

func give(answer uint32) code { return code{{Code: unix.BPF_RET, K: answer}} }

// then returns code that runs body if the test holds, and otherwise skips it. A test can have 255 values.
func (t test) then(body code) code {
	check := code{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: 4 * t.word}, {Code: unix.BPF_ALU | unix.BPF_AND, K: t.mask}}
	for i, value := range t.values { // a match jumps over the other values and the skip
		check = append(check, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jt: uint8(len(t.values) - i)})
	}
	return slices.Concat(check, code{{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(body))}}, body)
}

// compile turns a table into a filter that tries the rules in order. The kernel remembers the calls that are
// always allowed, so those cost nothing. The calls of another architecture, such as i386 or x32, are absent.
func compile(table []rule, otherwise uint32, listener bool) code {
	const x32 = 0x40000000
	program := test{numberWord, x32, []uint32{x32}}.then(give(absent))
	for _, r := range table {
		body := give(r.answer)
		if r.handle != nil && listener {
			body = give(unix.SECCOMP_RET_USER_NOTIF)
		}
		for _, t := range r.tests {
			body = t.then(body)
		}
		program = append(program, test{numberWord, all, r.calls}.then(body)...)
	}
	native := test{architectureWord, all, []uint32{architecture()}}
	return append(native.then(append(program, give(otherwise)...)), give(absent)...)
}

// load applies a filter to the calling thread, and returns its listener if one is wanted.
func load(program code, listener bool) (int, error) {
	var flags uintptr
	if listener {
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	header := unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(header))
	if errno == unix.EINVAL { // before Linux 5.19, a signal can interrupt a call that is being answered
		flags &^= unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
		fd, _, errno = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(header))
	}
	if errno != 0 {
		return 0, fmt.Errorf("applying the seccomp filter: %w", errno)
	}
	return int(fd), nil
}
