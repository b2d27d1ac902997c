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

// A test holds if half an argument, under a mask, has one of the values. Word 2n is the low half of argument n.
type test struct {
	word, mask uint32
	values     []uint32
}

func is(arg uint32, values ...uint32) test           { return test{2 * arg, math.MaxUint32, values} }
func masked(arg, mask uint32, values ...uint32) test { return test{2 * arg, mask, values} }
func highHalfIsZero(arg uint32) test                 { return test{2*arg + 1, math.MaxUint32, []uint32{0}} }

// fits is how the supervisor finds the rule that the filter has chosen.
func (r rule) fits(number uint32, args [6]uint64) bool {
	return slices.Contains(r.calls, number) && !slices.ContainsFunc(r.tests, func(t test) bool {
		return !slices.Contains(t.values, uint32(args[t.word/2]>>(t.word%2*32))&t.mask)
	})
}

type code = []unix.SockFilter

func step(operation uint16, k uint32) code { return code{{Code: operation, K: k}} }
func loadWord(offset uint32) code          { return step(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, offset) }
func give(answer uint32) code              { return step(unix.BPF_RET, answer) }

// skipIf jumps over the next n instructions if the loaded word compares so with k.
func skipIf(comparison uint16, k uint32, n int) code {
	if n > math.MaxUint8 {
		return code{{Code: unix.BPF_JMP | comparison, K: k, Jf: 1}, {Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(n)}}
	}
	return code{{Code: unix.BPF_JMP | comparison, K: k, Jt: uint8(n)}}
}

// A span is the code for the calls from one number up to the next span's.
type span struct {
	first uint32
	code  code
}

// compile turns a table into a filter. The calls of another architecture, such as i386 or x32, are absent.
func compile(table []rule, otherwise uint32, listener bool) code {
	const numberOffset, architectureOffset, highestCall, x32 = 0, 4, 512, 0x40000000
	var spans []span
	for number := range uint32(highestCall) {
		body := give(otherwise)
		for _, r := range slices.Backward(table) {
			if slices.Contains(r.calls, number) {
				body = r.before(body, listener)
			}
		}
		if number == 0 || !slices.Equal(body, spans[len(spans)-1].code) {
			spans = append(spans, span{number, body})
		}
	}
	return slices.Concat(loadWord(architectureOffset), skipIf(unix.BPF_JEQ, architecture(), 1), give(absent),
		loadWord(numberOffset), search(append(spans, span{x32, give(absent)})))
}

// before returns the rule's code, which goes on to next if a test fails.
func (r rule) before(next code, listener bool) code {
	const argumentsOffset = 16
	body := give(r.answer)
	if r.handle != nil && listener {
		body = give(unix.SECCOMP_RET_USER_NOTIF)
	}
	if r.tests == nil {
		return body
	}
	for _, t := range r.tests {
		check := step(unix.BPF_JMP|unix.BPF_JA, uint32(len(body)))
		for _, value := range t.values {
			check = append(skipIf(unix.BPF_JEQ, value, len(check)), check...)
		}
		body = slices.Concat(loadWord(argumentsOffset+4*t.word), step(unix.BPF_ALU|unix.BPF_AND, t.mask), check, body)
	}
	return append(body, next...)
}

// search finds the span of the loaded number by halving. One long list would take the kernel five times as long to load.
func search(spans []span) code {
	if len(spans) == 1 {
		return spans[0].code
	}
	middle := len(spans) / 2
	lower := search(spans[:middle])
	return slices.Concat(skipIf(unix.BPF_JGE, spans[middle].first, len(lower)), lower, search(spans[middle:]))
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
