//go:build amd64 || arm64 || riscv64

package sandbox

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// interpret runs a filter as the kernel would.
func interpret(t *testing.T, program code, architecture, number uint32, args [6]uint64) uint32 {
	words := []uint32{number, architecture, 0, 0}
	for _, arg := range args {
		words = append(words, uint32(arg), uint32(arg>>32))
	}
	var loaded uint32
	for next := 0; ; next++ {
		step := program[next]
		branch := func(taken bool) {
			if taken {
				next += int(step.Jt)
			} else {
				next += int(step.Jf)
			}
		}
		switch step.Code {
		case unix.BPF_LD | unix.BPF_W | unix.BPF_ABS:
			loaded = words[step.K/4]
		case unix.BPF_ALU | unix.BPF_AND:
			loaded &= step.K
		case unix.BPF_JMP | unix.BPF_JA:
			next += int(step.K)
		case unix.BPF_JMP | unix.BPF_JEQ:
			branch(loaded == step.K)
		case unix.BPF_JMP | unix.BPF_JGE:
			branch(loaded >= step.K)
		case unix.BPF_RET:
			return step.K
		default:
			t.Fatalf("unknown instruction %+v", step)
		}
	}
}

func TestFilterAnswersAsItsTableSays(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, k := range []kernel{{abi: 1, listener: true}, {abi: 1}, {abi: abiScopes, listener: true}, {abi: abiScopes}} {
		for otherwise, table := range map[uint32][]rule{absent: k.strictRules(unix.RLIMIT_LOCKS), allowed: k.looseRules(false)} {
			program, decided := compile(table, otherwise, k.listener), map[int]bool{}
			for number := range uint32(600) {
				var tests []test
				for _, r := range table {
					if slices.Contains(r.calls, number) {
						tests = append(tests, r.tests...)
					}
				}
				for range 1 + 60*len(tests) {
					args := argumentsNear(tests, random)
					want := otherwise
					if i := slices.IndexFunc(table, func(r rule) bool { return r.fits(number, args) }); i >= 0 {
						if want, decided[i] = table[i].answer, true; table[i].handle != nil && k.listener {
							want = unix.SECCOMP_RET_USER_NOTIF
						}
					}
					if got := interpret(t, program, architecture(), number, args); got != want {
						t.Fatalf("%+v: call %d%x gives %x, want %x", k, number, args, got, want)
					}
				}
				const x32 = 0x40000000
				if interpret(t, program, unix.AUDIT_ARCH_I386, number, [6]uint64{}) != absent || interpret(t, program, architecture(), number|x32, [6]uint64{}) != absent {
					t.Fatalf("call %d is there for another architecture", number)
				}
			}
			for i, r := range table {
				if !decided[i] && r.calls != nil {
					t.Errorf("%+v: the rule %+v never decides", k, r)
				}
			}
		}
	}
}

// argumentsNear returns random arguments that pass about half of the tests.
func argumentsNear(tests []test, random *rand.Rand) (args [6]uint64) {
	for i := range args {
		args[i] = random.Uint64()
	}
	for _, i := range random.Perm(len(tests)) {
		if t, shift := tests[i], tests[i].word%2*32; random.IntN(2) == 0 {
			args[t.word/2] = args[t.word/2]&^(uint64(t.mask)<<shift) | uint64(t.values[random.IntN(len(t.values))])<<shift
		}
	}
	return args
}

func FuzzParseAddress(f *testing.F) {
	for family, rest := range map[uint16]string{unix.AF_INET: "\x00\x50\x7f\x00\x00\x01", unix.AF_INET6: strings.Repeat("\x01", 26), unix.AF_UNIX: "/a\x00b"} {
		for end := range len(rest) + 1 {
			f.Add(append(binary.NativeEndian.AppendUint16(nil, family), rest[:end]...))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		ip, path := parseAddress(data)
		if ip.IsValid() && (path != "" || ip.Port() != binary.BigEndian.Uint16(data[2:]) || !strings.Contains(string(data), string(ip.Addr().AsSlice()))) {
			t.Errorf("%q gives %v and %q", data, ip, path)
		}
		if path != "" && path[0] != '@' && (!strings.HasPrefix(string(data[2:]), path) || strings.Contains(path, "\x00")) {
			t.Errorf("%q gives the path %q", data, path)
		}
	})
}
